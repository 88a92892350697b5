// What each row must give, by plain loops in f64, at a sample of its outputs.
import type { Environment } from '../libraries/library.ts';
import { makeOperands, makeTokens, type Operand } from '../workloads/operands.ts';
import { seededRandom } from '../workloads/random.ts';
import { gelu, layerNorm, softmax, sumOver } from './math.ts';
import { referenceEmbedding } from './minilm.ts';
import { EMBEDDING_WIDTH, LAYER_NORM_EPSILON, outputSize, Q4_BLOCK, type Workload } from '../workloads/workloads.ts';

const SAMPLES = 128;

/** The outputs that are checked: the first, the last and some between; for a model, its last embedding. */
export function sampleIndices(w: Workload): number[] {
  const size = outputSize(w);
  const last = (count: number) => Array.from({ length: count }, (_, i) => size - count + i);
  if (w.op === 'minilm') return last(EMBEDDING_WIDTH);
  if (size <= SAMPLES) return last(size);
  const random = seededRandom(size);
  return [0, ...Array.from({ length: SAMPLES - 2 }, () => Math.floor(random() * size)), size - 1];
}

/** The right values at `sampleIndices`. */
export async function expectedSamples(w: Workload, readModel: Environment['readModel']): Promise<number[]> {
  if (w.op !== 'minilm') return sampleIndices(w).map(outputAt(w, makeOperands(w)));
  if (!readModel) throw new Error(`${w.id} needs the model's files`);
  return referenceEmbedding(await readModel('minilm.safetensors'), makeTokens(w).at(-1)!);
}

/** The largest error allowed, as a share of the expected values' root mean square. */
function tolerance(w: Workload): number {
  if (w.op === 'int8' || w.op === 'argmax' || w.op === 'topK') return 0;
  // Both libraries round the activations to 8 bits in these two.
  if (w.op === 'q4') return 0.03;
  if (w.op === 'minilm' && w.bits) return 0.75;
  return w.op === 'matmul' && w.f16 ? 4e-3 : 1e-3;
}

/** Throws unless `actual` is close enough. Returns the largest error, on the scale of the tolerance. */
export function check(w: Workload, actual: number[], expected: number[]): number {
  const scale = Math.hypot(...expected) / Math.sqrt(expected.length);
  const errors = expected.map((value, i) => Math.abs(actual[i]! - value) / scale);
  const wrong = errors.findIndex((error) => !(error <= tolerance(w)));
  if (wrong < 0) return Math.max(...errors);
  throw new Error(`wrong result: output ${sampleIndices(w)[wrong]} is ${actual[wrong]}, not ${expected[wrong]}`);
}

function outputAt(w: Exclude<Workload, { op: 'minilm' }>, operands: Operand[]): (index: number) => number {
  const [a, b, c] = operands.map(({ data }) => data) as [Operand['data'], Operand['data'], Operand['data']];
  const split = (index: number, extent: number) => [Math.floor(index / extent), index % extent] as const;
  const rowOf = (row: number, columns: number) => Array.from(a.subarray(row * columns, (row + 1) * columns));
  const alongRows = (columns: number, apply: (row: number[]) => number[]) => (index: number) => {
    const [row, column] = split(index, columns);
    return apply(rowOf(row, columns))[column]!;
  };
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
      if (w.axes.length === 2) return () => sumOver(a.length, (i) => a[i]!);
      if (w.axes[0] === 0) return (column) => sumOver(w.rows, (row) => a[row * w.columns + column]!);
      return (row) => sumOver(w.columns, (column) => a[row * w.columns + column]!);
    case 'argmax':
    case 'topK': {
      const best = Array.from({ length: w.rows }, (_, row) => {
        const values = a.subarray(row * w.columns, (row + 1) * w.columns);
        const largest = Float32Array.from(values)
          .sort()
          .subarray(w.op === 'topK' ? -w.k : -1);
        return Array.from(largest.reverse(), (value) => values.indexOf(value));
      }).flat();
      return (index) => best[index]!;
    }
    case 'softmax':
      return alongRows(w.columns, softmax);
    case 'layerNorm':
      return alongRows(w.columns, (row) => layerNorm(row, b, c, LAYER_NORM_EPSILON));
    case 'gelu':
      return (index) => gelu(a[index]!);
    case 'add':
      return (index) => a[index]! + b[index % w.columns]!;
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
