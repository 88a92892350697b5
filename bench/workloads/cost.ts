// How much work each row is, and how large its result.
import { operandShapes, sizeOf } from './extents.ts';
import { EMBEDDING_WIDTH, MINILM_LAYERS, Q4_BLOCK, type Product, type Workload } from './workloads.ts';

/** The bytes of weights that a row streams through, if it is one vector times constant weights. */
export function gemvBytes(w: Workload): number | undefined {
  if (!('m' in w) || w.m !== 1) return undefined;
  if (w.op === 'matmul') return w.weights && 4 * w.k * w.n;
  return w.op === 'q4' ? q4Bytes(w) : w.k * w.n;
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
    case 'mean':
    case 'max':
    case 'logSumExp':
    case 'argmax':
      return w.axis === undefined ? 1 : sizeOf(w.shape) / w.shape[w.axis]!;
    case 'topK':
      return w.shape[0] * w.k;
    case 'gather':
      return sizeOf(w.shape.with(w.axis, w.count));
    case 'globalMaxPool':
      return w.shape[0] * w.shape[1];
    case 'conv':
      return w.channels * w.height * w.width;
    case 'minilm':
      return w.batch * EMBEDDING_WIDTH;
    default:
      return sizeOf(w.shape);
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
      // Each layer has 12 square blocks of weights, and two products in its attention.
      const weights = MINILM_LAYERS * 12 * EMBEDDING_WIDTH ** 2;
      const attention = MINILM_LAYERS * 2 * EMBEDDING_WIDTH * w.tokens;
      return { flops: 2 * w.batch * w.tokens * (weights + attention), bytes: weights * (w.bits ? 1 : 4) };
    }
    case 'gather':
      // It reads only the values that it takes.
      return { flops: 0, bytes: 4 * (w.count + 2 * outputs) };
    default:
      return { flops: 0, bytes: 4 * operandShapes(w).reduce((total, shape) => total + sizeOf(shape), outputs) };
  }
}
