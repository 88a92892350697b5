// How a window moves, as Rust takes it. Along a signal, it moves as it would along an image of one row.
import * as check from '../check.js';

/** The axes that a window moves along. */
export type Axes = 1 | 2;

/** An option's values for y and x. `still` is that for y, if there is none. */
export const perAxis = (axes: Axes, name: string, value: unknown, still: number): number[] =>
  axes === 2 ? check.tuple(name, value, 2) : [still, check.integer(name, value)];

export function motionOf(
  axes: Axes,
  given: { padding?: unknown; strides?: unknown; dilations?: unknown },
): Float64Array {
  const { padding = 0, strides = 1, dilations = 1 } = given;
  const margins = axes === 2 ? check.tuple('padding', padding, 4) : [0, 0, ...check.tuple('padding', padding, 2)];
  const steps = [...perAxis(axes, 'strides', strides, 1), ...perAxis(axes, 'dilations', dilations, 1)];
  return Float64Array.of(axes, ...margins, ...steps);
}
