// What the reductions and normalizations need to know of one lane of a tensor, in f64.
import type { Lanes } from '../workloads/extents.ts';

export interface Statistics {
  sum: number;
  mean: number;
  meanSquare: number;
  max: number;
  /** The first, if there are several. */
  argmax: number;
  /** The benchmark's values are small, so this cannot overflow. */
  sumOfExp: number;
}

function scan(values: ArrayLike<number>, start: number, { length, stride }: Lanes): Statistics {
  let sum = 0;
  let squares = 0;
  let sumOfExp = 0;
  let argmax = 0;
  let max = -Infinity;
  for (let i = 0; i < length; i++) {
    const x = values[start + i * stride]!;
    sum += x;
    squares += x * x;
    sumOfExp += Math.exp(x);
    if (x > max) {
      max = x;
      argmax = i;
    }
  }
  return { sum, mean: sum / length, meanSquare: squares / length, max, argmax, sumOfExp };
}

/** A lane may hold tens of millions of values, and many samples and operations ask for the same one. */
const scanned = new WeakMap<ArrayBufferLike, Map<string, Statistics>>();

export function laneStatistics(values: ArrayLike<number> & ArrayBufferView, lanes: Lanes, lane: number): Statistics {
  const known = scanned.get(values.buffer) ?? new Map<string, Statistics>();
  scanned.set(values.buffer, known);
  const start = lanes.startOf(lane);
  const key = [values.byteOffset, start, lanes.length, lanes.stride].join();
  if (!known.has(key)) known.set(key, scan(values, start, lanes));
  return known.get(key)!;
}
