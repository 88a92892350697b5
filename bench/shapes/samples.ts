// Which outputs of a large case are checked, so that the reference takes little time.
import { sampleIndices } from '../reference/reference.ts';
import { outputSize } from '../workloads/cost.ts';
import { lanesOf } from '../workloads/extents.ts';
import type { SingleWorkload } from '../workloads/workloads.ts';

const MAX_LANES = 16;
const SAMPLES_PER_LANE = 8;
/** The reference reads each sampled lane whole, and takes no further one once it has read this many values. */
const READ_BUDGET = 2 ** 22;

/** Up to `wanted` positions out of `count`, evenly spaced from the last to the first. */
function spread(count: number, wanted: number): number[] {
  const taken = Math.min(count, wanted);
  return Array.from({ length: taken }, (_, i) => Math.round((count - 1) * (1 - i / Math.max(1, taken - 1))));
}

export function cheapSamples(w: SingleWorkload): number[] {
  if (!('axis' in w) || w.op === 'concat' || w.op === 'gather') return sampleIndices(w);
  const { count, length, stride, startOf } = lanesOf(w.shape, w.axis);
  const lanes = spread(count, Math.min(MAX_LANES, Math.ceil(READ_BUDGET / length)));
  if (outputSize(w) === count) return lanes;
  return lanes.flatMap((lane) => spread(length, SAMPLES_PER_LANE).map((at) => startOf(lane) + at * stride));
}
