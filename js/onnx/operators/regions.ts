// RoiAlign: pools each region of an image to a fixed size, from samples between its pixels.
import * as core from 'webgemm';
import type { Context, Tensor } from 'webgemm';
import { operator } from '../graph/node.js';
import { scoped } from '../run/evaluate.js';
import { readScoped, total, widened } from '../values/arithmetic.js';
import { dtypeOf } from '../values/elements.js';
import { entry, entryOf, reshape, transpose } from '../values/layout.js';
import { along, extentsOf, rowMajor } from '../values/shapes.js';
import { countOf, type Value } from '../values/value.js';
import { joined, TAPS } from './taps.js';

const { add, div, mul, sub } = core;

/** How the regions are cut into bins along one axis. The tensors are [regions, 1, 1]. */
interface Bins {
  start: Tensor;
  width: Tensor;
  count: number;
  /** Those of each bin. */
  samples: Tensor;
}

/** From [regions, bins, most] for one axis to a shape that broadcasts to [regions, rows, most, columns, most, channels]. */
const laidOut = (x: Tensor, axis: number): Tensor =>
  core.reshape(x, axis === 0 ? [...x.shape, 1, 1, 1] : [...x.shape.toSpliced(1, 0, 1, 1), 1]);

const greatestOf = (terms: Tensor[]): Tensor => terms.reduce((a, b) => core.maximum(a, b));

/** The taps of each bin's samples along one axis. A sample that a bin lacks repeats its last, with no share. */
function samplesOf(ctx: Context, { start, width, count, samples }: Bins, most: number, axis: number, extent: number) {
  const [bins, all] = [core.reshape(ctx.arange(0, count, 1, 'f32'), [-1, 1]), ctx.arange(0, most, 1, 'f32')];
  const divisor = core.maximum(samples, 1);
  const at = add(add(start, mul(bins, width)), div(mul(add(core.minimum(all, sub(divisor, 1)), 0.5), width), divisor));
  const isSeen = core.logicalAnd(core.equal(core.clamp(at, -1, extent), at), core.greater(samples, 0));
  const taps = TAPS.linear(core.clamp(at, 0, extent - 1)).map(({ place, weight }) => ({
    place: laidOut(core.minimum(place, extent - 1), axis),
    weight: laidOut(core.where(isSeen, weight, 0), axis),
  }));
  return { taps, shares: laidOut(core.where(core.less(all, samples), core.reciprocal(divisor), 0), axis) };
}

export const RoiAlign = operator(3, (node) => {
  const [{ ctx }, counts] = [node, [node.int('output_height', 1), node.int('output_width', 1)]];
  const [ratio, scale] = [node.int('sampling_ratio', 0), node.float('spatial_scale', 1)];
  const takesMaximum = node.choice('mode', { avg: false, max: true });
  const isCentred =
    node.opset >= 16 && node.choice('coordinate_transformation_mode', { half_pixel: true, output_half_pixel: false });

  /** Down, and then across. A region lists its corners with x first. */
  const binsOf = (regions: Value): Bins[] =>
    counts.map((count, axis) => {
      const edge = (corner: number) =>
        mul(widened(reshape(entry(regions, 1, 2 * corner + 1 - axis), [-1, 1, 1])), scale);
      const length = sub(edge(1), edge(0));
      const width = div(isCentred ? length : core.maximum(length, 1), count);
      const samples = ratio > 0 ? ctx.full(width.shape, ratio) : core.ceil(width);
      return { start: sub(edge(0), isCentred ? 0.5 : 0), width, count, samples };
    });

  /** No bin has over `most` samples along an axis. */
  function align(x: Value, regions: Value, images: Value, most: number): Tensor {
    const [n, channels, ...extents] = extentsOf('the input', x.dims, 4);
    const axes = binsOf(regions).map((bins, axis) => samplesOf(ctx, bins, most, axis, extents[axis]!));
    const taps = axes.map((each) => each.taps);
    const pixels = widened(reshape(transpose(x, [0, 2, 3, 1]), [n * countOf(extents), channels]));
    const origins = mul(reshape(images, along(0, 6)).tensor, countOf(extents));
    const terms = joined(taps, rowMajor(extents)).map(({ place, weight }) =>
      mul(core.gather(pixels, entryOf(add(origins, place), 5, 0)), weight),
    );
    const overSamples = { axis: [2, 4] };
    // ONNX's maximum is over the weighted pixels, and not over the samples that they add up to.
    const pooled = takesMaximum
      ? core.max(greatestOf(terms), overSamples)
      : core.sum(mul(total(terms), mul(axes[0]!.shares, axes[1]!.shares)), overSamples);
    return core.cast(core.transpose(pooled, [0, 3, 1, 2]), dtypeOf(x.type));
  }

  if (ratio > 0) return (x, regions, images) => align(x, regions, images, ratio);
  async function waiting(x: Value, regions: Value, images: Value): Promise<Value[]> {
    const samples = () => core.concat(binsOf(regions).map((bins) => bins.samples));
    const most = Math.max((await readScoped(ctx, () => core.max(samples())))[0]!, 1);
    return scoped(ctx, () => [x.onDevice(align(x, regions, images, most))]);
  }
  return { waiting };
});
