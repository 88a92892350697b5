// What each row must give at a sample of its outputs, and how close a library has to come.
import type { Environment } from '../libraries/library.ts';
import { outputSize } from '../workloads/cost.ts';
import { makeOperands, makeTokens } from '../workloads/operands.ts';
import { seededRandom } from '../workloads/random.ts';
import { referenceEmbedding } from './minilm.ts';
import { outputAt } from './outputs.ts';
import { EMBEDDING_WIDTH, type Operation, type Workload } from '../workloads/workloads.ts';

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

const EXACT: Operation['op'][] = ['int8', 'max', 'argmax', 'topK', 'transpose', 'concat', 'gather', 'globalMaxPool'];

/** The largest error allowed, as a share of the expected values' root mean square. */
function tolerance(w: Workload): number {
  if (EXACT.includes(w.op)) return 0;
  // Both libraries round the activations to 8 bits in these two.
  if (w.op === 'q4') return 0.03;
  if (w.op === 'minilm' && w.bits) return 0.75;
  return w.op === 'matmul' && w.f16 ? 4e-3 : 1e-3;
}

/** Throws unless `actual` is close enough. Returns the largest error, on the scale of the tolerance. */
export function check(w: Workload, actual: number[], expected: number[], indices = sampleIndices(w)): number {
  // A few indices of maxima may all be zero.
  const scale = Math.hypot(...expected) / Math.sqrt(expected.length) || 1;
  const errors = expected.map((value, i) => Math.abs(actual[i]! - value) / scale);
  const wrong = errors.findIndex((error) => !(error <= tolerance(w)));
  if (wrong < 0) return Math.max(...errors);
  throw new Error(`wrong result: output ${indices[wrong]} is ${actual[wrong]}, not ${expected[wrong]}`);
}
