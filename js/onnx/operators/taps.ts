// Interpolation: the pixels that a point between them reads, and their weights.
import * as core from 'webgemm';
import type { Tensor } from 'webgemm';

const { add, mul, sub } = core;

/** One of the pixels that a sample reads along an axis. */
export interface Tap {
  place: Tensor;
  weight: Tensor | number;
}

/** Keys's cubic, with a = -0.75, at distances up to 1 and from 1 to 2. */
const nearCubic = (t: Tensor) => add(mul(mul(sub(mul(t, 1.25), 2.25), t), t), 1);
const farCubic = (t: Tensor) => add(mul(sub(mul(add(mul(t, -0.75), 3.75), t), 6), t), 3);

export const TAPS = {
  linear(at: Tensor): Tap[] {
    const [place, fraction] = [core.floor(at), sub(at, core.floor(at))];
    return [sub(1, fraction), fraction].map((weight, i) => ({ place: add(place, i), weight }));
  },
  nearest: (at: Tensor): Tap[] => [{ place: core.round(at), weight: 1 }],
  cubic(at: Tensor): Tap[] {
    const [place, t] = [core.floor(at), sub(at, core.floor(at))];
    const weights = [farCubic(add(t, 1)), nearCubic(t), nearCubic(sub(1, t)), farCubic(sub(2, t))];
    return weights.map((weight, i) => ({ place: add(place, i - 1), weight }));
  },
};

/** The taps of all axes together, as places in a row-major image. `strides` are those of the axes. */
export function joined(axes: Tap[][], strides: number[]): Tap[] {
  const placed = axes.map((taps, axis) =>
    taps.map(({ place, weight }) => ({ place: mul(core.cast(place, 'i32'), strides[axis]!), weight })),
  );
  const combine = (a: Tap, b: Tap): Tap => ({
    place: add(a.place, b.place),
    weight: typeof a.weight === 'number' ? b.weight : mul(a.weight, b.weight),
  });
  return placed.reduce((all, next) => all.flatMap((a) => next.map((b) => combine(a, b))));
}
