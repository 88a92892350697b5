// What a row of the benchmark is, as plain data, and the rows that every run has.

export const SETS = ['core', 'ops', 'random', 'models', 'limits'] as const;
export type SetName = (typeof SETS)[number];

export interface Product {
  m: number;
  k: number;
  n: number;
}

export type Operation =
  /** `weights`: the right side is a constant that a library may pack beforehand. */
  | ({ op: 'matmul'; batch?: number; transposeA?: boolean; transposeB?: boolean; weights?: true; f16?: true } & Product)
  /** u8 times constant i8, into i32; and f32 times constant 4-bit blocks. */
  | ({ op: 'int8' | 'q4' } & Product)
  /** Without an axis, over all of them. */
  | { op: 'sum' | 'mean' | 'max' | 'logSumExp'; shape: number[]; axis?: number }
  | { op: 'argmax'; shape: number[]; axis: number }
  | { op: 'softmax' | 'rmsNorm'; shape: number[]; axis: number }
  /** `affine`: with a scale and a bias, which lie along the last axis. */
  | { op: 'layerNorm'; shape: number[]; axis: number; affine?: true }
  | { op: 'topK'; shape: [rows: number, columns: number]; k: number }
  | { op: 'gelu'; shape: number[] }
  /** `addend` is the shape of the operand that is broadcast. */
  | { op: 'add'; shape: number[]; addend: number[] }
  /** Into a contiguous copy. */
  | { op: 'transpose'; shape: number[]; permutation: number[] }
  /** `shape` is the result's, whose axis the parts share as evenly as they can. */
  | { op: 'concat'; shape: number[]; axis: number; parts: number }
  /** At `count` random indices. */
  | { op: 'gather'; shape: number[]; axis: number; count: number }
  | { op: 'globalMaxPool'; shape: [images: number, channels: number, height: number, width: number] }
  /** One image, a 3x3 filter, padding of 1, and as many channels out as in. */
  | { op: 'conv'; channels: number; height: number; width: number; depthwise?: true }
  /** From token ids to embeddings read back. */
  | { op: 'minilm'; batch: number; tokens: number; bits?: 8 };

export type Workload = Operation & {
  id: string;
  set: SetName;
  gpuOnly?: true;
  /** 'host': only the time to issue a call. 'cold': from importing the library to its first result. */
  timing?: 'host' | 'cold';
  /** Which of a library's `settings` to run it with. */
  setting?: string;
};
export type WorkloadOf<Op extends Operation['op']> = Workload & { op: Op };
/** A row that is one operation, and not a whole model. */
export type SingleWorkload = Exclude<Workload, { op: 'minilm' }>;

export const Q4_BLOCK = 32;
export const NORM_EPSILON = 1e-5;
export const EMBEDDING_WIDTH = 384;
export const MINILM_LAYERS = 6;

const cube = (size: number) => ({ m: size, k: size, n: size });
const SQUARE = [4096, 4096];
const VOCABULARY = 151936;

const CORE: Workload[] = [
  { set: 'core', id: 'f32 64^3', op: 'matmul', ...cube(64) },
  { set: 'core', id: 'f32 256^3', op: 'matmul', ...cube(256) },
  { set: 'core', id: 'f32 1024^3', op: 'matmul', ...cube(1024) },
  { set: 'core', id: 'f32 4096^3', op: 'matmul', ...cube(4096), gpuOnly: true },
  { set: 'core', id: 'f32 128x768x3072', op: 'matmul', m: 128, k: 768, n: 3072, weights: true },
  { set: 'core', id: 'f32 197x771x1001', op: 'matmul', m: 197, k: 771, n: 1001 },
  { set: 'core', id: 'f32 12x(512x64x512)', op: 'matmul', batch: 12, m: 512, k: 64, n: 512 },
  { set: 'core', id: 'f32 1x4096x4096', op: 'matmul', m: 1, k: 4096, n: 4096, weights: true },
  { set: 'core', id: 'int8 1024^3', op: 'int8', ...cube(1024) },
  { set: 'core', id: 'q4 1x4096x11008', op: 'q4', m: 1, k: 4096, n: 11008 },
  { set: 'core', id: 'q4 128x2048x2048', op: 'q4', m: 128, k: 2048, n: 2048 },
  { set: 'core', id: 'sum all 4096^2', op: 'sum', shape: SQUARE },
  { set: 'core', id: 'sum rows 4096^2', op: 'sum', shape: SQUARE, axis: 1 },
  { set: 'core', id: 'sum cols 4096^2', op: 'sum', shape: SQUARE, axis: 0 },
  { set: 'core', id: 'argmax 8x151936', op: 'argmax', shape: [8, VOCABULARY], axis: 1 },
  { set: 'core', id: 'softmax 6144x512', op: 'softmax', shape: [6144, 512], axis: 1 },
];

const OPS: Workload[] = [
  { set: 'ops', id: 'add 2048x1536 + 1536', op: 'add', shape: [2048, 1536], addend: [1536] },
  { set: 'ops', id: 'gelu 2048x1536', op: 'gelu', shape: [2048, 1536] },
  { set: 'ops', id: 'layerNorm 4096x768', op: 'layerNorm', shape: [4096, 768], axis: 1, affine: true },
  { set: 'ops', id: 'top-50 1x151936', op: 'topK', shape: [1, VOCABULARY], k: 50 },
  { set: 'ops', id: 'conv 3x3 64x56x56', op: 'conv', channels: 64, height: 56, width: 56 },
  { set: 'ops', id: 'depthwise 3x3 144x56x56', op: 'conv', channels: 144, height: 56, width: 56, depthwise: true },
  // The peers run this in f32, on the same values: not all have f16, and none has it on every device.
  { set: 'ops', id: 'f16 1024^3', op: 'matmul', ...cube(1024), f16: true },
];

const MODELS: Workload[] = [
  { set: 'models', id: 'MiniLM f32 1x16', op: 'minilm', batch: 1, tokens: 16 },
  { set: 'models', id: 'MiniLM f32 16x128', op: 'minilm', batch: 16, tokens: 128 },
  { set: 'models', id: 'MiniLM 8-bit 1x16', op: 'minilm', batch: 1, tokens: 16, bits: 8 },
  { set: 'models', id: 'MiniLM 8-bit 16x128', op: 'minilm', batch: 16, tokens: 128, bits: 8 },
  { set: 'models', id: 'MiniLM f32 cold start', op: 'minilm', batch: 1, tokens: 16, timing: 'cold' },
  { set: 'models', id: 'MiniLM 8-bit cold start', op: 'minilm', batch: 1, tokens: 16, bits: 8, timing: 'cold' },
];

const HOST_TIME: Workload[] = [
  { set: 'limits', id: 'host time, add 4x16', op: 'add', shape: [4, 16], addend: [16], timing: 'host' },
  { set: 'limits', id: 'host time, f32 8^3', op: 'matmul', ...cube(8), timing: 'host' },
];

/** Every row but those of the random set. */
export const WORKLOADS: readonly Workload[] = [...CORE, ...OPS, ...MODELS, ...HOST_TIME];

/** The product during which the page's longest task is measured. */
export const LONG_PRODUCT: Workload = { set: 'limits', id: 'longest task, f32 2048^3', op: 'matmul', ...cube(2048) };

function tenfold(id: string, larger: Partial<Operation>): [Workload, Workload] {
  const base = WORKLOADS.find((workload) => workload.id === id)!;
  return [base, { ...base, ...larger, set: 'limits', id: `tenfold ${id}` } as Workload];
}

/** Rows beside the same job at ten times the size, to show that time and memory grow no faster. */
export const GROWTH = [
  tenfold('f32 197x771x1001', { m: 1970 }),
  tenfold('q4 128x2048x2048', { m: 1280 }),
  tenfold('softmax 6144x512', { shape: [61440, 512] }),
  tenfold('conv 3x3 64x56x56', { height: 560 }),
];

/** For a quantized product, the f32 product of the same shape. */
export function f32Twin(w: Workload): Workload | undefined {
  if (w.op !== 'int8' && w.op !== 'q4') return undefined;
  return { set: w.set, id: `${w.id} as f32`, op: 'matmul', m: w.m, k: w.k, n: w.n, weights: true };
}
