// Resize.
import * as core from 'webgemm';
import type { Shape } from 'webgemm';
import { type Node, operator } from '../graph/node.js';
import { isFloat } from '../values/elements.js';
import { axisOf, indicesTo, mismatch, ones } from '../values/shapes.js';
import type { Value } from '../values/value.js';

/** The new extent of each resized axis, and its scale. */
type Target = { extent: number; scale: number }[];

const byScales = (extents: Shape, scales: readonly number[]): Target =>
  scales.map((scale, i) => ({ scale, extent: Math.floor(Math.fround(scale * extents[i]!)) }));

/** `fit` picks one scale for all, to keep the aspect ratio. */
function bySizes(extents: Shape, sizes: readonly number[], fit?: (...ratios: number[]) => number): Target {
  const ratios = sizes.map((size, i) => (size === extents[i] ? 1 : size / extents[i]!));
  if (!fit) return ratios.map((scale, i) => ({ scale, extent: sizes[i]! }));
  const scale = fit(...ratios);
  return extents.map((extent) => ({ scale, extent: Math.round(scale * extent) }));
}

function interpolationOf(node: Node) {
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
  return { mode, coordinates, ...ofMode[mode] };
}

export const Resize = operator([1, 4], (node) => {
  if (node.opset < 11) node.refuse(`opset ${node.opset}`);
  const options = interpolationOf(node);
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
    const given = sizes?.count ? sizes : givenScales;
    if (given?.count !== axes.length) throw mismatch(`neither scales nor sizes has ${axes.length} values`);
    const extents = axes.map((axis) => x.dims[axis]!);
    const target = given === sizes ? bySizes(extents, given.list, fit) : byScales(extents, given.list);
    const [shape, scales] = [[...x.dims], ones(x.rank)];
    for (const [i, axis] of axes.entries()) ({ extent: shape[axis], scale: scales[axis] } = target[i]!);
    const result = core.resize(x.tensor, shape, { ...options, scales });
    return isFloat(x.type) || options.mode === 'nearest' ? result : core.round(result);
  };
});
