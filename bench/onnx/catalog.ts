// The real models that `--onnx` times, and that tests/onnx/real compares with native ONNX Runtime.
import type { Backend } from '../libraries/library.ts';
import { floats, integers, noise, picture, sentences, type Inputs } from './inputs.ts';

export interface RealModel {
  title: string;
  repo: string;
  path: string;
  /** Whether the repository has the ONNX file. The others are exported. */
  published?: true;
  /** For a decoder, those that are the same at each step. */
  inputs(): Inputs;
  /** The values of the graph's named extents, where they are the same in every call. */
  extents?: Record<string, number>;
  /** A decoder's: the tokens of its first call, and the caches of each layer. */
  decoder?: { prompt: number; layers: number; caches: string[] };
  /** The greatest error that passes, as a share of an output's greatest magnitude. */
  bound: number;
  /** A value that jumps with the last bit of its inputs. It is still computed, but zeros go on in its place. */
  unsteady?: string;
  /** Its rounding changes how long each phoneme lasts, so only the sound's length can be compared. */
  byLength?: true;
  /** examples/minilm.ts is the same model. */
  handWritten?: true;
}

const FLOAT_BOUND = 1e-4;
/** A last bit decides how an activation rounds to 8 bits, and each layer spreads the difference. */
const INT8_BOUND = 0.1;

const text = (batch: number, length: number) => ({
  inputs: () => sentences(batch, length),
  extents: { batch_size: batch, sequence_length: length },
});

const image = (height: number, width: number, extents = {}) => ({
  inputs: () => ({ pixel_values: picture(1, 3, height, width) }),
  extents: { batch_size: 1, num_channels: 3, height, width, ...extents },
});

const PLAIN = { path: 'onnx/model.onnx', bound: FLOAT_BOUND };
const QUANTIZED = { path: 'onnx/model_quantized.onnx', bound: INT8_BOUND };
const MINILM = { ...PLAIN, repo: 'Xenova/all-MiniLM-L6-v2', published: true } as const;
const WHISPER = { repo: 'openai/whisper-tiny', bound: FLOAT_BOUND };

/** The phonemes of "Hello world." */
const KOKORO_PHONEMES = [50, 83, 54, 156, 57, 135, 16, 65, 156, 87, 158, 54, 46, 4];
const KOKORO = {
  repo: 'onnx-community/Kokoro-82M-v1.0-ONNX',
  published: true,
  inputs: () => ({ input_ids: integers([0, ...KOKORO_PHONEMES, 0]), style: noise(0.2, 1, 256), speed: floats(1) }),
  // The angles of a Fourier transform, many of whose bins are next to nothing.
  unsteady: '/decoder/decoder/generator/Where_1_output_0',
} as const;

/** The phonemes of "The quick brown fox jumps." */
const PIPER_PHONEMES = [
  41, 59, 3, 23, 35, 120, 74, 23, 3, 15, 88, 120, 14, 100, 26, 3, 19, 120, 51, 122, 23, 31, 3, 17, 108, 120, 102, 25,
  28, 31, 10,
];

function piperInputs(): Inputs {
  const ids = [...[1, ...PIPER_PHONEMES].flatMap((id) => [id, 0]), 2];
  // The first and last scales are those of its noise.
  return { input: integers(ids), input_lengths: integers([ids.length], [1]), scales: floats(0, 1, 0) };
}

const KNOWN = {
  minilm: { title: 'MiniLM, 1x16', ...MINILM, ...text(1, 16), handWritten: true },
  'minilm-batch': { title: 'MiniLM, 8x128', ...MINILM, ...text(8, 128), handWritten: true },
  'minilm-8bit': { title: 'MiniLM 8-bit, 2x64', ...MINILM, ...QUANTIZED, ...text(2, 64) },
  distilbert: {
    title: 'DistilBERT, 2x64',
    repo: 'distilbert/distilbert-base-uncased-finetuned-sst-2-english',
    ...PLAIN,
    ...text(2, 64),
  },
  resnet: { title: 'ResNet-50, 224x224', repo: 'microsoft/resnet-50', ...PLAIN, ...image(224, 224) },
  vit: { title: 'ViT-B/16, 224x224', repo: 'google/vit-base-patch16-224', ...PLAIN, ...image(224, 224) },
  detr: {
    title: 'DETR, 384x512',
    repo: 'facebook/detr-resnet-50',
    ...PLAIN,
    ...image(384, 512, { num_queries: 100 }),
    bound: 1e-3,
  },
  'whisper-encoder': {
    title: 'Whisper-tiny encoder, 30 s',
    ...WHISPER,
    path: 'onnx/encoder_model.onnx',
    inputs: () => ({ input_features: picture(1, 80, 3000) }),
    extents: { batch_size: 1 },
  },
  'whisper-decoder': {
    title: 'Whisper-tiny decoder, a token',
    ...WHISPER,
    path: 'onnx/decoder_model_merged.onnx',
    inputs: () => ({ encoder_hidden_states: noise(2, 1, 1500, 384) }),
    decoder: { prompt: 4, layers: 4, caches: ['decoder.key', 'decoder.value', 'encoder.key', 'encoder.value'] },
  },
  smollm2: {
    title: 'SmolLM2-135M, a token',
    repo: 'HuggingFaceTB/SmolLM2-135M-Instruct',
    ...PLAIN,
    inputs: () => ({}),
    decoder: { prompt: 32, layers: 30, caches: ['key', 'value'] },
  },
  piper: {
    title: 'Piper, 5 words',
    repo: 'rhasspy/piper-voices',
    path: 'en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx',
    published: true,
    inputs: piperInputs,
    bound: 1e-3,
  },
  kokoro: { title: 'Kokoro, 2 words', ...KOKORO, ...PLAIN, bound: 0.02 },
  'kokoro-8bit': { title: 'Kokoro 8-bit, 2 words', ...KOKORO, ...QUANTIZED, byLength: true },
} satisfies Record<string, RealModel>;

export type RealName = keyof typeof KNOWN;
export const REAL_MODELS: Record<RealName, RealModel> = KNOWN;
export const REAL_NAMES = Object.keys(KNOWN) as RealName[];

const ON_BOTH: RealName[] = [
  'minilm',
  'minilm-batch',
  'resnet',
  'vit',
  'detr',
  'whisper-encoder',
  'whisper-decoder',
  'smollm2',
];
export const DEFAULT_REAL_MODELS: Record<Backend, RealName[]> = {
  wasm: [...ON_BOTH, 'minilm-8bit', 'piper', 'kokoro'],
  webgpu: ON_BOTH,
};
