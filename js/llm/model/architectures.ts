// The architectures: how each differs from the plainest decoder, in GGUF's terms and in config.json's.
import type { JsonObject } from '../files/json.js';
import type { Particulars, Rotation, Sizes, Traits } from './description.js';
import { rotationOfConfig } from './rotation.js';
import type { Settings } from '../files/settings.js';

export interface Architecture {
  traits: Traits;
  /** Its GGUF files reorder the rows of queries and keys, so that neighbours turn together. */
  isInterleavedInGguf?: boolean;
  ofGguf?(settings: Settings, sizes: Sizes, rotation: Rotation): Particulars;
  ofConfig(settings: Settings, sizes: Sizes): Particulars;
  /** Each `model_type` of config.json, with what Transformers assumes there for a key that is left out. */
  modelTypes: Record<string, JsonObject>;
}

/** Gives `window` to the layers that `isLocal` picks, which is all by default. */
const windowsOf = ({ layers }: Sizes, window: number | undefined, isLocal = (_layer: number) => true) =>
  Array.from({ length: layers }, (_, layer) => (isLocal(layer) ? window : undefined));

/** Newer configs list each layer's kind. Older ones have a rule. */
function localLayers(settings: Settings, { layers }: Sizes, byRule: (layer: number) => boolean) {
  if (!settings.has('layer_types')) return byRule;
  const kinds: unknown[] = ['sliding_attention', 'full_attention'];
  const listed = settings.list('layer_types', layers, `of ${kinds.join(' or ')}`, (kind) => kinds.includes(kind));
  return (layer: number) => listed[layer] === kinds[0];
}

function mistralWindows(settings: Settings, sizes: Sizes): Particulars {
  const isLocal = localLayers(settings, sizes, () => true);
  return { windows: windowsOf(sizes, settings.unlessOff('sliding_window', 'count'), isLocal) };
}

function qwenWindows(settings: Settings, sizes: Sizes): Particulars {
  if (!settings.flag('use_sliding_window', false)) return {};
  const isLocal = localLayers(settings, sizes, (l) => l >= (settings.unlessOff('max_window_layers', 'count') ?? 0));
  return { windows: windowsOf(sizes, settings.unlessOff('sliding_window', 'count'), isLocal) };
}

const QWEN = { max_position_embeddings: 32_768, sliding_window: 4096, max_window_layers: 28 };

const GEMMA = {
  vocab_size: 262_208,
  hidden_size: 2304,
  intermediate_size: 9216,
  num_hidden_layers: 26,
  num_attention_heads: 8,
  num_key_value_heads: 4,
  head_dim: 256,
  max_position_embeddings: 131_072,
  rope_theta: 1e6,
  sliding_window: 4096,
  tie_word_embeddings: true,
};
/** Of this many layers, the last is global. */
const GEMMA_PERIOD = 6;
const GEMMA_LOCAL_BASE = 10_000;
/** GGUF has no key for the scale of attention. Like llama.cpp, we know the one size where it differs by its depth. */
const GEMMA_27B_LAYERS = 62;

const allButEvery = (period: number) => (layer: number) => (layer + 1) % period !== 0;

function gemmaOfGguf(settings: Settings, sizes: Sizes, rotation: Rotation): Particulars {
  const key = 'attention.sliding_window_pattern';
  const isBoolean = (item: unknown) => typeof item === 'boolean';
  const listed = Array.isArray(settings.get(key)) && settings.list<boolean>(key, sizes.layers, 'booleans', isBoolean);
  const isLocal = listed ? (layer: number) => listed[layer]! : allButEvery(settings.count(key, GEMMA_PERIOD));
  return {
    windows: windowsOf(sizes, settings.unlessOff('attention.sliding_window', 'count'), isLocal),
    localRotation: { ...rotation, base: settings.positive('rope.freq_base_swa', GEMMA_LOCAL_BASE), stretch: 1 },
    attentionScale: sizes.layers === GEMMA_27B_LAYERS ? (sizes.width / sizes.heads) ** -0.5 : undefined,
    scoreCap: settings.unlessOff('final_logit_softcapping', 'positive'),
  };
}

function gemmaOfConfig(settings: Settings, sizes: Sizes): Particulars {
  settings.refuseIfSet('use_bidirectional_attention', 'attention that is not causal');
  settings.refuseIfSet('attn_logit_softcapping', 'capped attention');
  const isLocal = localLayers(settings, sizes, allButEvery(settings.count('sliding_window_pattern', GEMMA_PERIOD)));
  const localRope = settings.section('rope_parameters').section('sliding_attention');
  const localBase = settings.positive('rope_local_base_freq', GEMMA_LOCAL_BASE);
  return {
    windows: windowsOf(sizes, settings.count('sliding_window'), isLocal),
    localRotation: rotationOfConfig(settings, localRope, sizes, localBase),
    attentionScale: settings.positive('query_pre_attn_scalar', 256) ** -0.5,
    scoreCap: settings.unlessOff('final_logit_softcapping', 'positive'),
    hasCentredNorms: true,
  };
}

/** Under their names in GGUF. */
export const ARCHITECTURES: Record<string, Architecture> = {
  llama: {
    traits: { activation: 'silu' },
    isInterleavedInGguf: true,
    ofConfig: (settings, sizes) => (settings.get('model_type') === 'mistral' ? mistralWindows(settings, sizes) : {}),
    modelTypes: {
      llama: { max_position_embeddings: 2048 },
      mistral: { max_position_embeddings: 131_072, num_key_value_heads: 8, sliding_window: 4096 },
    },
  },
  qwen2: {
    traits: { activation: 'silu', needsQkvBias: true },
    ofConfig: qwenWindows,
    modelTypes: { qwen2: QWEN },
  },
  qwen3: {
    traits: { activation: 'silu', hasHeadNorms: true },
    ofConfig: qwenWindows,
    modelTypes: { qwen3: { ...QWEN, head_dim: 128 } },
  },
  phi3: {
    traits: { activation: 'silu', hasFusedGate: true },
    // Like llama.cpp, we ignore the window of a GGUF file, since converters wrote wrong ones.
    ofConfig: (settings, sizes) => ({ windows: windowsOf(sizes, settings.unlessOff('sliding_window', 'count')) }),
    modelTypes: { phi3: { max_position_embeddings: 4096, original_max_position_embeddings: 4096, rms_norm_eps: 1e-5 } },
  },
  gemma3: {
    traits: { activation: 'gelu-tanh', hasHeadNorms: true, hasPostNorms: true, scalesEmbeddings: true },
    ofGguf: gemmaOfGguf,
    ofConfig: gemmaOfConfig,
    modelTypes: { gemma3_text: GEMMA, gemma3: GEMMA },
  },
};
