// Describes a model from GGUF's metadata or from config.json, and refuses what we would not compute rightly.
import type { JsonObject } from '../files/json.js';
import type { GgufValue } from '../types.js';
import { ARCHITECTURES } from './architectures.js';
import { checkFit, type Description, MAX_HEAD_SIZE, MAX_LAYERS, type Sizes } from './description.js';
import { DEFAULT_BASE, rotationOfConfig, rotationOfGguf } from './rotation.js';
import { Settings } from '../files/settings.js';

/** The key of each size. */
type SizeKeys = Record<Exclude<keyof Sizes, 'vocabularySize'>, string>;

const GGUF_KEYS: SizeKeys = {
  layers: 'block_count',
  width: 'embedding_length',
  feedForward: 'feed_forward_length',
  heads: 'attention.head_count',
  kvHeads: 'attention.head_count_kv',
  headSize: 'attention.key_length',
  contextLength: 'context_length',
};

const CONFIG_KEYS: SizeKeys = {
  layers: 'num_hidden_layers',
  width: 'hidden_size',
  feedForward: 'intermediate_size',
  heads: 'num_attention_heads',
  kvHeads: 'num_key_value_heads',
  headSize: 'head_dim',
  contextLength: 'max_position_embeddings',
};

const ACTIVATION_NAMES = { silu: ['silu', 'swish'], 'gelu-tanh': ['gelu_pytorch_tanh', 'gelu_new'] };

function sizesOf(settings: Settings, keys: SizeKeys, vocabularySize: number): Sizes {
  const [width, heads] = [settings.count(keys.width), settings.count(keys.heads)];
  return {
    layers: settings.count(keys.layers, undefined, MAX_LAYERS),
    width,
    feedForward: settings.count(keys.feedForward),
    heads,
    kvHeads: settings.count(keys.kvHeads, heads),
    headSize: settings.count(keys.headSize, Math.floor(width / heads), MAX_HEAD_SIZE),
    vocabularySize,
    contextLength: settings.count(keys.contextLength),
  };
}

export function describeGguf(file: string, metadata: ReadonlyMap<string, GgufValue>): Description {
  const general = Settings.ofGguf(file, metadata);
  const architecture = general.choice('general.architecture', Object.keys(ARCHITECTURES));
  const { traits, isInterleavedInGguf = false, ofGguf } = ARCHITECTURES[architecture]!;
  const settings = Settings.ofGguf(file, metadata, `${architecture}.`);
  settings.refuseIfSet('expert_count', 'a mixture of experts');
  settings.refuseIfSet('attention.max_alibi_bias', 'ALiBi');
  if (!settings.flag('attention.causal', true)) throw settings.refusal('attention.causal', 'true');

  const tokens = metadata.get('tokenizer.ggml.tokens');
  if (!Array.isArray(tokens) || tokens.length === 0) throw general.refusal('tokenizer.ggml.tokens', 'a list of tokens');
  const sizes = sizesOf(settings, GGUF_KEYS, tokens.length);
  if (settings.count('attention.value_length', sizes.headSize) !== sizes.headSize) {
    throw settings.refusal('attention.value_length', `the length of a key, ${sizes.headSize}`);
  }
  const rotation = rotationOfGguf(settings, sizes, isInterleavedInGguf);
  return checkFit(file, {
    architecture,
    ...traits,
    ...sizes,
    epsilon: settings.positive('attention.layer_norm_rms_epsilon'),
    rotation,
    tying: 'unstated',
    ...ofGguf?.(settings, sizes, rotation),
  });
}

/** The settings of the rotation of the layers that see all positions. */
function globalRope(settings: Settings): Settings {
  const rope = settings.section(settings.has('rope_scaling') ? 'rope_scaling' : 'rope_parameters');
  return rope.has('full_attention') ? rope.section('full_attention') : rope;
}

export function describeConfig(file: string, config: JsonObject): Description {
  const outer = Settings.ofJson(file, config);
  const known = Object.entries(ARCHITECTURES);
  const modelType = outer.choice(
    'model_type',
    known.flatMap(([, { modelTypes }]) => Object.keys(modelTypes)),
  );
  const [architecture, { traits, modelTypes, ofConfig }] = known.find(([, each]) => modelType in each.modelTypes)!;
  outer.refuseIfSet('quantization_config', 'folders that are already quantized');

  const settings = (outer.has('text_config') ? outer.section('text_config') : outer).withDefaults(
    modelTypes[modelType]!,
  );
  for (const key of ['num_local_experts', 'num_experts']) settings.refuseIfSet(key, 'a mixture of experts');
  settings.refuseIfSet('rope_interleaved', 'interleaved rotation in a folder');
  const activations = ACTIVATION_NAMES[traits.activation];
  settings.choice(traits.activation === 'silu' ? 'hidden_act' : 'hidden_activation', activations, activations[0]);

  const sizes = sizesOf(settings, CONFIG_KEYS, settings.count('vocab_size'));
  const isTied = outer.flag('tie_word_embeddings', settings.flag('tie_word_embeddings', false));
  return checkFit(file, {
    architecture,
    ...traits,
    ...sizes,
    epsilon: settings.positive('rms_norm_eps', 1e-6),
    rotation: rotationOfConfig(settings, globalRope(settings), sizes, settings.positive('rope_theta', DEFAULT_BASE)),
    tying: isTied ? 'tied' : 'untied',
    ...ofConfig(settings, sizes),
  });
}
