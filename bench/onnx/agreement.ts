// How far one library's outputs lie from another's.
import type { RealModel } from './catalog.ts';

/** What is compared of one of a model's outputs. */
export function comparable({ byLength }: RealModel, output: Float32Array): Float32Array {
  return byLength ? Float32Array.of(output.every(Number.isFinite) ? output.length : NaN) : output;
}

function relativeError(found: ArrayLike<number>, expected: ArrayLike<number>): number {
  if (found.length !== expected.length) return Infinity;
  let [error, magnitude] = [0, 0];
  for (let i = 0; i < found.length; i++) {
    error = Math.max(error, Math.abs(found[i]! - expected[i]!));
    magnitude = Math.max(magnitude, Math.abs(expected[i]!));
  }
  return error / magnitude;
}

/** The greatest error of any output, as a share of that output's greatest magnitude. It is NaN if any value is. */
export function worstError(found: ArrayLike<number>[], expected: ArrayLike<number>[]): number {
  if (found.length !== expected.length) return Infinity;
  return Math.max(...found.map((output, i) => relativeError(output, expected[i]!)));
}
