// Any one output of an operation, by plain loops in f64.
import { coordinatesOf, indexOf, lanesOf, sizeOf } from '../workloads/extents.ts';
import type { Operand } from '../workloads/operands.ts';
import { NORM_EPSILON, Q4_BLOCK, type SingleWorkload, type WorkloadOf } from '../workloads/workloads.ts';
import { laneStatistics, type Statistics } from './lanes.ts';
import { gelu, sumOver } from './math.ts';

type Values = Operand['data'];
type Output = (index: number) => number;

const split = (index: number, extent: number) => [Math.floor(index / extent), index % extent] as const;

const REDUCTIONS = {
  sum: ({ sum }) => sum,
  mean: ({ mean }) => mean,
  max: ({ max }) => max,
  argmax: ({ argmax }) => argmax,
  logSumExp: ({ sumOfExp }) => Math.log(sumOfExp),
} satisfies Record<string, (lane: Statistics) => number>;

const NORMALIZATIONS = {
  softmax: (x, { sumOfExp }) => Math.exp(x) / sumOfExp,
  layerNorm: (x, { mean, meanSquare }) => (x - mean) / Math.sqrt(meanSquare - mean ** 2 + NORM_EPSILON),
  rmsNorm: (x, { meanSquare }) => x / Math.sqrt(meanSquare + NORM_EPSILON),
} satisfies Record<string, (x: number, lane: Statistics) => number>;

function normalized(w: WorkloadOf<keyof typeof NORMALIZATIONS>, x: Values, scale?: Values, bias?: Values): Output {
  const lanes = lanesOf(w.shape, w.axis);
  return (index) => {
    const value = NORMALIZATIONS[w.op](x[index]!, laneStatistics(x, lanes, lanes.laneOf(index)));
    const column = index % w.shape.at(-1)!;
    return value * (scale?.[column] ?? 1) + (bias?.[column] ?? 0);
  };
}

function bestIndices({ shape: [, columns], k }: WorkloadOf<'topK'>, x: Values): Output {
  const sortedRows: Values[] = [];
  return (index) => {
    const [row, rank] = split(index, k);
    const values = x.subarray(row * columns, (row + 1) * columns);
    sortedRows[row] ??= values.toSorted();
    return values.indexOf(sortedRows[row].at(-1 - rank)!);
  };
}

function joined({ shape, axis }: WorkloadOf<'concat'>, parts: Operand[]): Output {
  return (index) => {
    const at = coordinatesOf(index, shape);
    let [part, position] = [0, at[axis]!];
    while (position >= parts[part]!.shape[axis]!) position -= parts[part++]!.shape[axis]!;
    return parts[part]!.data[indexOf(at.with(axis, position), parts[part]!.shape)]!;
  };
}

/** Outputs are numbered in row-major order. */
export function outputAt(w: SingleWorkload, operands: Operand[]): Output {
  const [a, b, c] = operands.map(({ data }) => data) as [Values, Values, Values];
  switch (w.op) {
    case 'matmul':
    case 'int8':
      return (index) => {
        const { m, k, n } = w;
        const [batch, within] = split(index, m * n);
        const [i, j] = split(within, n);
        const left = (p: number) => a[batch * m * k + (w.op === 'matmul' && w.transposeA ? p * m + i : i * k + p)]!;
        const right = (p: number) => b[batch * k * n + (w.op === 'matmul' && w.transposeB ? j * k + p : p * n + j)]!;
        return sumOver(k, (p) => left(p) * right(p));
      };
    case 'q4':
      return (index) => {
        const [i, j] = split(index, w.n);
        const weight = (at: number) => (((b[at >> 1]! >> (4 * (at & 1))) & 15) - 8) * c[Math.floor(at / Q4_BLOCK)]!;
        return sumOver(w.k, (p) => a[i * w.k + p]! * weight(j * w.k + p));
      };
    case 'sum':
    case 'mean':
    case 'max':
    case 'argmax':
    case 'logSumExp':
      return (lane) => REDUCTIONS[w.op](laneStatistics(a, lanesOf(w.shape, w.axis), lane));
    case 'softmax':
    case 'layerNorm':
    case 'rmsNorm':
      return normalized(w, a, b, c);
    case 'topK':
      return bestIndices(w, a);
    case 'globalMaxPool':
      return (plane) => laneStatistics(a, lanesOf([w.shape[0] * w.shape[1], sizeOf(w.shape.slice(2))], 1), plane).max;
    case 'gelu':
      return (index) => gelu(a[index]!);
    case 'add':
      return (index) => {
        const trailing = coordinatesOf(index, w.shape).slice(-w.addend.length);
        const broadcast = trailing.map((position, axis) => position % w.addend[axis]!);
        return a[index]! + b[indexOf(broadcast, w.addend)]!;
      };
    case 'transpose':
      return (index) => {
        const permuted = w.permutation.map((axis) => w.shape[axis]!);
        const at = coordinatesOf(index, permuted);
        const source = w.shape.map((_, axis) => at[w.permutation.indexOf(axis)]!);
        return a[indexOf(source, w.shape)]!;
      };
    case 'concat':
      return joined(w, operands);
    case 'gather':
      return (index) => {
        const at = coordinatesOf(index, w.shape.with(w.axis, w.count));
        return a[indexOf(at.with(w.axis, b[at[w.axis]!]!), w.shape)]!;
      };
    case 'conv':
      return (index) => {
        const [output, pixel] = split(index, w.height * w.width);
        const [centreY, centreX] = split(pixel, w.width);
        const taps = 9 * (w.depthwise ? 1 : w.channels);
        return sumOver(taps, (tap) => {
          const [input, offset] = split(tap, 9);
          const [y, x] = [centreY + Math.floor(offset / 3) - 1, centreX + (offset % 3) - 1];
          if (y < 0 || y >= w.height || x < 0 || x >= w.width) return 0;
          return a[((w.depthwise ? output : input) * w.height + y) * w.width + x]! * b[output * taps + tap]!;
        });
      };
  }
}
