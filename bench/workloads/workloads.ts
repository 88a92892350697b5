// The rows of the benchmark, as plain data, and how much work each one is.
import { seededRandom } from './random.ts';

export const SETS = ['core', 'ops', 'random', 'models', 'limits'] as const;
export type SetName = (typeof SETS)[number];

interface Product {
  m: number;
  k: number;
  n: number;
}
interface Matrix {
  rows: number;
  columns: number;
}

export type Operation =
  /** `weights`: the right side is a constant that a library may pack beforehand. */
  | ({ op: 'matmul'; batch?: number; transposeA?: boolean; transposeB?: boolean; weights?: true; f16?: true } & Product)
  /** u8 times constant i8, into i32; and f32 times constant 4-bit blocks. */
  | ({ op: 'int8' | 'q4' } & Product)
  | ({ op: 'sum'; axes: number[] } & Matrix)
  /** These work along each row. `add` broadcasts one row to all. */
  | ({ op: 'argmax' | 'softmax' | 'layerNorm' | 'gelu' | 'add' } & Matrix)
  | ({ op: 'topK'; k: number } & Matrix)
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

export const Q4_BLOCK = 32;
export const LAYER_NORM_EPSILON = 1e-5;
export const EMBEDDING_WIDTH = 384;

const cube = (size: number) => ({ m: size, k: size, n: size });
const SQUARE = { rows: 4096, columns: 4096 };
const VOCABULARY = { rows: 8, columns: 151936 };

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
  { set: 'core', id: 'sum all 4096^2', op: 'sum', ...SQUARE, axes: [0, 1] },
  { set: 'core', id: 'sum rows 4096^2', op: 'sum', ...SQUARE, axes: [1] },
  { set: 'core', id: 'sum cols 4096^2', op: 'sum', ...SQUARE, axes: [0] },
  { set: 'core', id: 'argmax 8x151936', op: 'argmax', ...VOCABULARY },
  { set: 'core', id: 'softmax 6144x512', op: 'softmax', rows: 6144, columns: 512 },
];

const OPS: Workload[] = [
  { set: 'ops', id: 'add 2048x1536 + 1536', op: 'add', rows: 2048, columns: 1536 },
  { set: 'ops', id: 'gelu 2048x1536', op: 'gelu', rows: 2048, columns: 1536 },
  { set: 'ops', id: 'layerNorm 4096x768', op: 'layerNorm', rows: 4096, columns: 768 },
  { set: 'ops', id: 'top-50 1x151936', op: 'topK', ...VOCABULARY, rows: 1, k: 50 },
  { set: 'ops', id: 'conv 3x3 64x56x56', op: 'conv', channels: 64, height: 56, width: 56 },
  { set: 'ops', id: 'depthwise 3x3 144x56x56', op: 'conv', channels: 144, height: 56, width: 56, depthwise: true },
  // The peers run this in f32, on the same values: not all have f16, and none has it on every device.
  { set: 'ops', id: 'f16 1024^3', op: 'matmul', ...cube(1024), f16: true },
];

/** Shapes that nobody tuned for. Extents are drawn evenly on a logarithmic scale. */
function randomProducts(count: number): Workload[] {
  const random = seededRandom(2718);
  const extent = (low: number, high: number) => Math.round(low * (high / low) ** random());
  const sides = (low: number, high: number) => ({ m: extent(low, high), k: extent(low, high), n: extent(low, high) });
  return Array.from({ length: count }, (_, index) => {
    const turn = Math.floor(index / 4) % 3;
    const kinds = [
      () => ({ kind: 'ragged', ...sides(65, 900) }),
      () => ({ kind: 'skinny', ...sides(256, 2048), ['mnk'[turn]!]: extent(1, 16) }),
      () => ({ kind: 'batched', ...sides(12, 200), batch: extent(2, 64) }),
      () => ({ kind: 'transposed', ...sides(65, 900), transposeA: turn !== 0, transposeB: turn !== 1 }),
    ];
    const { kind, ...shape } = kinds[index % 4]!();
    const product: Operation = { op: 'matmul', ...shape };
    const size = `${product.m}x${product.k}x${product.n}`;
    const layout = `${product.transposeA ? ' At' : ''}${product.transposeB ? ' Bt' : ''}`;
    return { ...product, set: 'random', id: `${kind} ${product.batch ? `${product.batch}x(${size})` : size}${layout}` };
  });
}

const MODELS: Workload[] = [
  { set: 'models', id: 'MiniLM f32 1x16', op: 'minilm', batch: 1, tokens: 16 },
  { set: 'models', id: 'MiniLM f32 16x128', op: 'minilm', batch: 16, tokens: 128 },
  { set: 'models', id: 'MiniLM 8-bit 1x16', op: 'minilm', batch: 1, tokens: 16, bits: 8 },
  { set: 'models', id: 'MiniLM 8-bit 16x128', op: 'minilm', batch: 16, tokens: 128, bits: 8 },
  { set: 'models', id: 'MiniLM f32 cold start', op: 'minilm', batch: 1, tokens: 16, timing: 'cold' },
  { set: 'models', id: 'MiniLM 8-bit cold start', op: 'minilm', batch: 1, tokens: 16, bits: 8, timing: 'cold' },
];

const HOST_TIME: Workload[] = [
  { set: 'limits', id: 'host time, add 4x16', op: 'add', rows: 4, columns: 16, timing: 'host' },
  { set: 'limits', id: 'host time, f32 8^3', op: 'matmul', ...cube(8), timing: 'host' },
];

export const WORKLOADS: readonly Workload[] = [...CORE, ...OPS, ...randomProducts(30), ...MODELS, ...HOST_TIME];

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
  tenfold('softmax 6144x512', { rows: 61440 }),
  tenfold('conv 3x3 64x56x56', { height: 560 }),
];

/** For a quantized product, the f32 product of the same shape. */
export function f32Twin(w: Workload): Workload | undefined {
  if (w.op !== 'int8' && w.op !== 'q4') return undefined;
  return { set: w.set, id: `${w.id} as f32`, op: 'matmul', m: w.m, k: w.k, n: w.n, weights: true };
}

/** The bytes of weights that a row streams through, if it is one vector times constant weights. */
export function gemvBytes(w: Workload): number | undefined {
  if (w.op === 'q4' && w.m === 1) return q4Bytes(w);
  return w.op === 'matmul' && w.weights && w.m === 1 ? 4 * w.k * w.n : undefined;
}

/** Several times the last cache of a desktop CPU or of a large GPU. */
const BEYOND_CACHE_BYTES = 160e6;

/** A gemv takes turns over this many copies of its weights, so that they come from memory, as a model's do. */
export function copiesOf(w: Workload): number {
  return Math.ceil(BEYOND_CACHE_BYTES / (gemvBytes(w) ?? BEYOND_CACHE_BYTES));
}

const q4Bytes = ({ k, n }: Product) => k * n * (1 / 2 + 4 / Q4_BLOCK);

export function outputSize(w: Workload): number {
  switch (w.op) {
    case 'matmul':
      return (w.batch ?? 1) * w.m * w.n;
    case 'int8':
    case 'q4':
      return w.m * w.n;
    case 'sum':
      return (w.axes.includes(0) ? 1 : w.rows) * (w.axes.includes(1) ? 1 : w.columns);
    case 'argmax':
      return w.rows;
    case 'topK':
      return w.rows * w.k;
    case 'conv':
      return w.channels * w.height * w.width;
    case 'minilm':
      return w.batch * EMBEDDING_WIDTH;
    default:
      return w.rows * w.columns;
  }
}

/** The multiplications and additions of a row's products, and the bytes of its operands and result. */
export function cost(w: Workload): { flops: number; bytes: number } {
  const outputs = outputSize(w);
  switch (w.op) {
    case 'matmul':
      return { flops: 2 * outputs * w.k, bytes: (w.f16 ? 2 : 4) * ((w.batch ?? 1) * w.k * (w.m + w.n) + outputs) };
    case 'int8':
      return { flops: 2 * outputs * w.k, bytes: w.k * (w.m + w.n) + 4 * outputs };
    case 'q4':
      return { flops: 2 * outputs * w.k, bytes: q4Bytes(w) + 4 * (w.m * w.k + outputs) };
    case 'conv': {
      const taps = 9 * (w.depthwise ? 1 : w.channels);
      return { flops: 2 * outputs * taps, bytes: 4 * (2 * outputs + w.channels * taps) };
    }
    case 'minilm': {
      // Each of the 6 layers has 12 square blocks of weights, and two products in its attention.
      const weights = 6 * 12 * EMBEDDING_WIDTH ** 2;
      const attention = 6 * 2 * EMBEDDING_WIDTH * w.tokens;
      return { flops: 2 * w.batch * w.tokens * (weights + attention), bytes: weights * (w.bits ? 1 : 4) };
    }
    default:
      return { flops: 0, bytes: 4 * (w.rows * w.columns + outputs) };
  }
}
