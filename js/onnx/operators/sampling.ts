// Operators that read an image between its pixels.
import * as core from 'webgemm';
import type { Shape, Tensor } from 'webgemm';
import { show } from '../../check.js';
import { operator } from '../graph/node.js';
import { widened } from '../values/arithmetic.js';
import { isFloat } from '../values/elements.js';
import { reshape, take } from '../values/layout.js';
import { axisOf, indicesTo, mismatch, ones, rowMajor } from '../values/shapes.js';
import { countOf, type Value } from '../values/value.js';

const { add, mul, sub } = core;

/** The new shape, and the scale of each axis. `fit` picks one scale for all, to keep the aspect ratio. */
function resized(dims: Shape, axes: number[], scales?: Value, sizes?: Value, fit?: (...ratios: number[]) => number) {
  const given = sizes?.count ? sizes : scales;
  if (given?.count !== axes.length) throw mismatch(`neither scales nor sizes has ${axes.length} values`);
  const result = { shape: [...dims], scales: ones(dims.length) };
  const ratios = given === sizes ? given.list.map((size, i) => size / dims[axes[i]!]!) : given.list;
  for (const [i, axis] of axes.entries()) {
    const scale = given === sizes && fit ? fit(...ratios) : ratios[i]!;
    const extent = scale * dims[axis]!;
    result.scales[axis] = scale;
    result.shape[axis] = given === sizes ? Math.round(extent) : Math.floor(Math.fround(extent));
  }
  return result;
}

const Resize = operator([1, 4], (node) => {
  if (node.opset < 11) node.refuse(`opset ${node.opset}`);
  const mode = node.choice('mode', { nearest: 'nearest', linear: 'linear', cubic: 'cubic' });
  const coordinates = node.choice('coordinate_transformation_mode', {
    half_pixel: 'half-pixel',
    half_pixel_symmetric: 'half-pixel-symmetric',
    pytorch_half_pixel: 'pytorch-half-pixel',
    align_corners: 'align-corners',
    asymmetric: 'asymmetric',
  });
  const rounding = node.choice('nearest_mode', {
    round_prefer_floor: 'half-down',
    round_prefer_ceil: 'half-up',
    floor: 'floor',
    ceil: 'ceil',
  });
  const smooth = { antialias: node.flag('antialias'), excludeOutside: node.flag('exclude_outside') };
  const ofMode = {
    nearest: { rounding },
    linear: smooth,
    cubic: { ...smooth, cubicA: node.float('cubic_coeff_a', -0.75) },
  };
  const fit = node.choice('keep_aspect_ratio_policy', {
    stretch: undefined,
    not_larger: Math.min,
    not_smaller: Math.max,
  });
  const listed = node.ints('axes');
  // This and the input roi are for cropping, which is refused.
  node.ignore('extrapolation_value');
  node.needsOnHost(2, 3);
  return (x, _roi, givenScales?: Value, sizes?: Value) => {
    const axes = listed?.map((axis) => axisOf(axis, x.rank)) ?? indicesTo(x.rank);
    const { shape, scales } = resized(x.dims, axes, givenScales, sizes, fit);
    const result = core.resize(x.tensor, shape, { mode, coordinates, scales, ...ofMode[mode] });
    return isFloat(x.type) || mode === 'nearest' ? result : core.round(result);
  };
});

/** One of the pixels that a sample reads along an axis. */
interface Tap {
  place: Tensor;
  weight: Tensor | number;
}

/** Keys's cubic, with a = -0.75, at distances up to 1 and from 1 to 2. */
const nearCubic = (t: Tensor) => add(mul(mul(sub(mul(t, 1.25), 2.25), t), t), 1);
const farCubic = (t: Tensor) => add(mul(sub(mul(add(mul(t, -0.75), 3.75), t), 6), t), 3);

const TAPS = {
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

function reflected(at: Tensor, least: number, most: number): Tensor {
  const range = most - least;
  return range === 0 ? mul(at, 0) : sub(most, core.abs(sub(core.mod(sub(at, least), 2 * range), range)));
}

const GridSample = operator(2, (node) => {
  const tapsOf = node.choice('mode', { ...TAPS, bilinear: TAPS.linear, bicubic: TAPS.cubic });
  const padding = node.choice('padding_mode', { zeros: 'zeros', border: 'border', reflection: 'reflection' });
  const margin = node.flag('align_corners') ? 0 : 0.5;

  /** Their places are whole, within the axis, and times its stride. */
  function tapsAlong(coordinate: Tensor, extent: number, stride: number): Tap[] {
    const [least, most] = [-margin, extent - 1 + margin];
    const inside = (at: Tensor) =>
      core.clamp(padding === 'reflection' ? reflected(at, least, most) : at, 0, extent - 1);
    const at = add(mul(add(coordinate, 1), (most - least) / 2), least);
    return tapsOf(padding === 'zeros' || tapsOf === TAPS.cubic ? at : inside(at)).map(({ place, weight }) => {
      const within = inside(place);
      const kept = padding === 'zeros' ? core.where(core.equal(within, place), weight, 0) : weight;
      return { place: mul(core.cast(within, 'i32'), stride), weight: kept };
    });
  }

  return (x, grid) => {
    const [n, c, ...extents] = x.dims as [number, number, ...number[]];
    if (grid.rank !== x.rank || grid.dims.at(-1) !== extents.length) {
      throw mismatch(`grid has shape ${show(grid.dims)}, but the input has ${show(x.dims)}`);
    }
    const [sampled, strides] = [grid.dims.slice(1, -1), rowMajor(extents)];
    const points = reshape(grid, [n, 1, countOf(sampled), extents.length]);
    // A point lists its coordinates from the last axis to the first.
    const coordinate = (axis: number) =>
      widened(reshape(take(points, 3, extents.length - 1 - axis, 1), points.dims.slice(0, 3)));
    const combine = (a: Tap, b: Tap): Tap => ({
      place: add(a.place, b.place),
      weight: typeof a.weight === 'number' ? b.weight : mul(a.weight, b.weight),
    });
    const taps = extents
      .map((extent, axis) => tapsAlong(coordinate(axis), extent, strides[axis]!))
      .reduce((all, next) => all.flatMap((a) => next.map((b) => combine(a, b))));
    const planes = reshape(x, [n, c, countOf(extents)]).tensor;
    const read = ({ place, weight }: Tap) => {
      const pixels = core.gatherElements(planes, core.broadcastTo(place, [n, c, countOf(sampled)]), { axis: 2 });
      return mul(core.cast(pixels, 'f32'), weight);
    };
    return core.reshape(
      taps.map(read).reduce((sum, term) => add(sum, term)),
      [n, c, ...sampled],
    );
  };
});

export const SAMPLING = { Resize, GridSample };
