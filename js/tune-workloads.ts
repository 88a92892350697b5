// The typical job of each class of shape, on values for which every right variant gives the same bits.
import { matmul, matmulInteger } from './ops/products.js';
import { sum } from './ops/reductions.js';
import type { Context, Shape, Tensor } from './types.js';

export interface Workload {
  run(): Tensor;
  operands: { dispose(): void }[];
}

/** Small integers. */
function pattern<T extends Float32Array | Int8Array>(Kind: new (length: number) => T, shape: Shape): T {
  const values = new Kind(shape[0]! * shape[1]!);
  for (let i = 0; i < values.length; i++) values[i] = Math.imul(i, 0x9e3779b1) >> 29;
  return values;
}

export function floatProduct(context: Context, m: number, k: number, n: number): Workload {
  const a = context.tensor(pattern(Float32Array, [m, k]), [m, k]);
  const b = context.weights({ format: 'dense', layout: 'kn', k, n, data: pattern(Float32Array, [k, n]) });
  return { run: () => matmul(a, b), operands: [a, b] };
}

function quantizedProduct(context: Context, m: number, k: number, n: number): Workload {
  // With 127 in every run of sixteen, rounding to bytes changes nothing.
  const values = pattern(Float32Array, [m, k]);
  for (let i = 0; i < values.length; i += 16) values[i] = 127;
  const a = context.tensor(values, [m, k]);
  const [data, scales] = [
    new Uint8Array(pattern(Int8Array, [k / 2, n]).buffer),
    new Float32Array((k * n) / 32).fill(1),
  ];
  const b = context.weights({ format: 'matmul-nbits', bits: 4, blockSize: 32, k, n, data, scales });
  return { run: () => matmul(a, b, { compute: 'int8' }), operands: [a, b] };
}

function integerProduct(context: Context, m: number, k: number, n: number): Workload {
  const a = context.tensor(pattern(Int8Array, [m, k]), [m, k]);
  const b = context.weights({ format: 'int8', layout: 'nk', k, n, data: pattern(Int8Array, [k, n]) });
  return { run: () => matmulInteger(a, b), operands: [a, b] };
}

function reduction(context: Context, shape: Shape, axis: number): Workload {
  const x = context.tensor(pattern(Float32Array, shape), shape);
  return { run: () => sum(x, { axis }), operands: [x] };
}

export function workload(context: Context, shapeClass: string): Workload {
  // A GPU needs more work than a core before the kernel is what takes the time.
  const scale = context.backend === 'webgpu' ? 4 : 1;
  const workloads: Record<string, () => Workload> = {
    'product-row': () => floatProduct(context, 1, 512 * scale, 2048),
    'product-skinny': () => floatProduct(context, 16, 384 * scale, 1536),
    'product-small': () => floatProduct(context, 128, 384 * scale, 512),
    'product-medium': () => floatProduct(context, 384, 256 * scale, 1024),
    'product-large': () => floatProduct(context, 1024, 256 * scale, scale === 1 ? 1024 : 2048),
    'quantized-row': () => quantizedProduct(context, 1, 2048, 8192),
    'quantized-skinny': () => quantizedProduct(context, 16, 2048, 2048),
    'quantized-large': () => quantizedProduct(context, 512, 2048, 2048),
    'integer-row': () => integerProduct(context, 1, 4096, 4096),
    'integer-skinny': () => integerProduct(context, scale === 1 ? 8 : 16, 512 * scale, 2048),
    'integer-large': () => integerProduct(context, 256 * scale, 256 * scale, 1024),
    'reduce-short': () => reduction(context, [32768, 128], 1),
    'reduce-long': () => reduction(context, [1024, 4096], 1),
    'reduce-across': () => reduction(context, [2048, 2048], 0),
    'splits-reduce': () => reduction(context, [8, 1 << 20], 1),
  };
  return workloads[shapeClass]!();
}
