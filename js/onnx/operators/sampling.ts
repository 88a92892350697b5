// Grids of points, and reading an image at them.
import * as core from 'webgemm';
import type { Tensor } from 'webgemm';
import { show } from '../../check.js';
import { type Node, operator } from '../graph/node.js';
import { total, widened } from '../values/arithmetic.js';
import { entry, reshape } from '../values/layout.js';
import { along, mismatch, rowMajor } from '../values/shapes.js';
import { countOf } from '../values/value.js';
import { joined, type Tap, TAPS } from './taps.js';

const { add, div, mul, sub } = core;

function reflected(at: Tensor, least: number, most: number): Tensor {
  const range = most - least;
  return range === 0 ? mul(at, 0) : sub(most, core.abs(sub(core.mod(sub(at, least), 2 * range), range)));
}

/** How far the ends of an axis, -1 and 1 in a grid, lie beyond the centres of its outer pixels. */
const marginOf = (node: Node): number => (node.flag('align_corners') ? 0 : 0.5);

const GridSample = operator(2, (node) => {
  const tapsAt = node.choice('mode', { ...TAPS, bilinear: TAPS.linear, bicubic: TAPS.cubic });
  const padding = node.choice('padding_mode', { zeros: 'zeros', border: 'border', reflection: 'reflection' });
  const margin = marginOf(node);

  /** Their places are within the axis. */
  function tapsAlong(coordinate: Tensor, extent: number): Tap[] {
    const [least, most] = [-margin, extent - 1 + margin];
    const inside = (at: Tensor) =>
      core.clamp(padding === 'reflection' ? reflected(at, least, most) : at, 0, extent - 1);
    const at = add(mul(add(coordinate, 1), (most - least) / 2), least);
    return tapsAt(padding === 'zeros' || tapsAt === TAPS.cubic ? at : inside(at)).map((tap) => {
      const place = inside(tap.place);
      return {
        place,
        weight: padding === 'zeros' ? core.where(core.equal(place, tap.place), tap.weight, 0) : tap.weight,
      };
    });
  }

  return (x, grid) => {
    const [planes, extents, sampled] = [x.dims.slice(0, 2), x.dims.slice(2), grid.dims.slice(1, -1)];
    if (grid.rank !== x.rank || grid.dims.at(-1) !== extents.length) {
      throw mismatch(`grid has shape ${show(grid.dims)}, but the input has ${show(x.dims)}`);
    }
    const points = reshape(grid, [x.dims[0]!, 1, countOf(sampled), extents.length]);
    // A point lists its coordinates from the last axis to the first.
    const axes = extents.map((extent, axis) => tapsAlong(widened(entry(points, 3, extents.length - 1 - axis)), extent));
    const pixels = reshape(x, [...planes, countOf(extents)]).tensor;
    const terms = joined(axes, rowMajor(extents)).map(({ place, weight }) => {
      const read = core.gatherElements(pixels, core.broadcastTo(place, [...planes, countOf(sampled)]), { axis: 2 });
      return mul(core.cast(read, 'f32'), weight);
    });
    return core.reshape(total(terms), [...planes, ...sampled]);
  };
});

const AffineGrid = operator(2, (node) => {
  const [{ ctx }, margin] = [node, marginOf(node)];
  node.needsOnHost(1);
  return (theta, size) => {
    const extents = size.list.slice(2);
    const coordinates = extents.map((extent, axis) => {
      const centres = sub(div(add(ctx.arange(0, extent, 1, 'f32'), margin), (extent - 1) / 2 + margin || 1), 1);
      return core.reshape(centres, along(axis, extents.length + 1));
    });
    const columns = [...coordinates.toReversed(), ctx.full([], 1)].map((each) =>
      core.broadcastTo(each, [...extents, 1]),
    );
    const points = core.reshape(core.concat(columns, { axis: -1 }), [countOf(extents), columns.length]);
    const moved = core.matmul(points, widened(theta), { transposeB: true });
    return core.reshape(moved, [size.list[0]!, ...extents, extents.length]);
  };
});

export const SAMPLING = { GridSample, AffineGrid };
