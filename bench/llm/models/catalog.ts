// The language models that the benchmark knows.
import type { Backend } from '../../libraries/library.ts';
import type { Llama, Shape } from './llama.ts';
import { seededLlama } from './seeded.ts';

/** Those of SmolLM2-135M, Llama 3.2 1B and Llama 3 8B, and one for testing the benchmark. */
const SHAPES = {
  '135m': { layers: 30, width: 576, hidden: 1536, heads: 9, kvHeads: 3, vocabulary: 49_152 },
  '1b': { layers: 16, width: 2048, hidden: 8192, heads: 32, kvHeads: 8, vocabulary: 128_256 },
  '8b': { layers: 32, width: 4096, hidden: 14_336, heads: 32, kvHeads: 8, vocabulary: 128_256, untied: true },
  tiny: { layers: 2, width: 128, hidden: 256, heads: 2, kvHeads: 1, vocabulary: 512 },
} satisfies Record<string, Shape>;

interface Entry {
  title: string;
  make(): Llama | Promise<Llama>;
  /** Its file is larger than the 4 GiB that the web peers' wasm can address. */
  tooLargeForPeers?: true;
}

const CATALOG = {
  smollm2: { title: 'SmolLM2 Q4_0', make: async () => (await import('./smollm.ts')).smolLm2(SHAPES['135m']) },
  '135m': { title: '135M Q4_0', make: () => seededLlama(SHAPES['135m'], 'Q4_0') },
  '1b': { title: '1B Q4_0', make: () => seededLlama(SHAPES['1b'], 'Q4_0') },
  '1b-q8': { title: '1B Q8_0', make: () => seededLlama(SHAPES['1b'], 'Q8_0') },
  '8b': { title: '8B Q4_0', make: () => seededLlama(SHAPES['8b'], 'Q4_0'), tooLargeForPeers: true },
  tiny: { title: 'Tiny Q4_0', make: () => seededLlama(SHAPES.tiny, 'Q4_0') },
} satisfies Record<string, Entry>;

export type ModelName = keyof typeof CATALOG;
export const MODELS: Record<ModelName, Entry> = CATALOG;
export const MODEL_NAMES = Object.keys(MODELS) as ModelName[];
export const DEFAULT_MODELS: Record<Backend, ModelName[]> = {
  wasm: ['smollm2'],
  webgpu: ['135m', '1b', '1b-q8', '8b'],
};
