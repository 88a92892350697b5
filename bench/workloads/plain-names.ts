// What a row computes and on what sizes, for a reader who does not know the rows' ids.
import type { Product, Workload, WorkloadOf } from './workloads.ts';

/** Each is short enough for a line of a chart on a phone. */
export type PlainName = [what: string, size: string];

const extents = (shape: number[]) => shape.join('×');
const factors = ({ m, k, n }: Product) => `${m}×${k} by ${k}×${n}`;

const REDUCTIONS = {
  sum: 'Sum',
  mean: 'Mean',
  max: 'Maximum',
  argmax: 'Index of the maximum',
  logSumExp: 'Log-sum-exp',
};
const NORMALIZATIONS = { softmax: 'Softmax', layerNorm: 'Layer normalization', rmsNorm: 'RMS normalization' };

function floatProduct({ m, batch, weights, f16, transposeA, transposeB }: WorkloadOf<'matmul'>): string {
  if (batch) return `Batch of ${batch} matrix products`;
  if (transposeA && transposeB) return 'Product, both sides transposed';
  if (transposeA || transposeB) return `Product, ${transposeA ? 'left' : 'right'} side transposed`;
  if (weights) return `${m === 1 ? 'Vector' : 'Matrix'} times fixed weights`;
  return f16 ? 'Matrix product in 16-bit floats' : 'Matrix product';
}

function lanes({ shape, axis }: { shape: number[]; axis?: number }): string {
  if (axis === undefined) return 'of all values';
  if (shape.length !== 2) return `along axis ${axis}`;
  return axis === 0 ? 'of each column' : 'of each row';
}

export function plainName(w: Workload): PlainName {
  switch (w.op) {
    case 'matmul':
      return [floatProduct(w), factors(w)];
    case 'int8':
      return ['Matrix product in 8-bit integers', factors(w)];
    case 'q4':
      return [`${w.m === 1 ? 'Vector' : 'Matrix'} times 4-bit weights`, factors(w)];
    case 'sum':
    case 'mean':
    case 'max':
    case 'argmax':
    case 'logSumExp':
      return [`${REDUCTIONS[w.op]} ${lanes(w)}`, extents(w.shape)];
    case 'softmax':
    case 'layerNorm':
    case 'rmsNorm':
      return [`${NORMALIZATIONS[w.op]} ${lanes(w)}`, extents(w.shape)];
    case 'topK':
      return [`The ${w.k} largest of each row`, extents(w.shape)];
    case 'gelu':
      return ['GELU activation', extents(w.shape)];
    case 'add':
      return ['Addition', `${extents(w.shape)} plus ${extents(w.addend)}`];
    case 'transpose':
      return ['Transposed copy', extents(w.shape)];
    case 'concat':
      return [`Joining ${w.parts} parts`, `into ${extents(w.shape)}`];
    case 'gather':
      return [`Picking ${w.count} ${w.axis === 0 ? 'rows' : 'columns'}`, `from ${extents(w.shape)}`];
    case 'globalMaxPool':
      return ['Maximum of each channel', extents(w.shape)];
    case 'conv':
      return [`${w.depthwise ? 'Depthwise' : 'Image'} convolution`, `${w.channels} channels of ${w.height}×${w.width}`];
    case 'minilm':
      return [
        `Whole model: MiniLM${w.bits ? ` in ${w.bits} bits` : ''}`,
        w.batch === 1 ? `a text of ${w.tokens} tokens` : `${w.batch} texts of up to ${w.tokens} tokens`,
      ];
  }
}
