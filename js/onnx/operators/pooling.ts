// Pooling.
import * as core from 'webgemm';
import type { Shape, Tensor } from 'webgemm';
import { type Node, operator } from '../graph/node.js';
import { widened } from '../values/arithmetic.js';
import { isFloat } from '../values/elements.js';
import { entryOf } from '../values/layout.js';
import { extentsOf, indicesTo } from '../values/shapes.js';
import { countOf, type Value } from '../values/value.js';
import { ofTensor } from './activations.js';
import { Motion, overImage, type Slide, STILL, tapsOf } from './windows.js';

type Pool2d = (x: Tensor, options: Parameters<typeof core.maxPool2d>[1]) => Tensor;

/** A line is an image of one row. A volume is pooled plane by plane, and then along its depth. */
function pooling(node: Node, pool2d: Pool2d): (x: Tensor) => Tensor {
  const [motion, ceil] = [new Motion(node), node.flag('ceil_mode')];
  const sizes = node.required('kernel_shape', motion.kernelShape);
  const pool = (x: Tensor, shape: Shape, y: Slide, across: Slide) =>
    pool2d(core.reshape(x, shape), { ...overImage(y, across), window: [y.size, across.size], ceil });
  return (x) => {
    const slides = motion.slides(x.shape, sizes);
    if (slides.length === 2) return pool(x, x.shape, slides[0]!, slides[1]!);
    if (slides.length === 1) return entryOf(pool(x, x.shape.toSpliced(2, 0, 1), STILL, slides[0]!), 2, 0);
    const [n, c, depth, height, width] = extentsOf('the input', x.shape, 5);
    const planes = pool(x, [n, c * depth, height, width], slides[1]!, slides[2]!);
    const plane = planes.shape.slice(2);
    const volume = pool(planes, [n, c, depth, countOf(plane)], slides[0]!, STILL);
    return core.reshape(volume, [...volume.shape.slice(0, 3), ...plane]);
  };
}

/** Each element's place in the whole tensor, with the axes of its plane in either order. */
function placesOf({ ctx, dims, count, rank }: Value, isColumnMajor: boolean): Tensor {
  const order = isColumnMajor ? [0, 1, ...indicesTo(rank, 2).toReversed()] : indicesTo(rank);
  const stored = order.map((axis) => dims[axis]!);
  return core.transpose(core.reshape(ctx.arange(0, count), stored), order);
}

/** The place of the first element in each window that is its maximum. */
function placesOfMaxima(x: Tensor, places: Tensor, maxima: Tensor, slides: Slide[]): Tensor {
  const counts = maxima.shape.slice(2);
  const values = tapsOf(x, slides, counts);
  return tapsOf(places, slides, counts, -1).reduceRight((found, place, i) => {
    const isPassed = core.logicalOr(core.less(place, 0), core.less(values[i]!, maxima));
    return core.where(isPassed, found, place);
  });
}

const MaxPool = operator(1, (node) => {
  const [pool, motion] = [pooling(node, core.maxPool2d), new Motion(node)];
  const [isColumnMajor, givesPlaces] = [node.flag('storage_order'), Boolean(node.outputs[1])];
  node.gives(node.typeOf(0), 'int64');
  return (x) => {
    const floats = isFloat(x.type) ? x.tensor : widened(x);
    const maxima = pool(floats);
    if (!givesPlaces) return maxima;
    const slides = motion.slides(x.dims, motion.kernelShape!);
    return [maxima, placesOfMaxima(floats, placesOf(x, isColumnMajor), maxima, slides)];
  };
});

export function averagePoolOf(node: Node): core.Unary {
  const countPadding = node.flag('count_include_pad');
  return pooling(node, (x, options) => core.avgPool2d(x, { ...options, countPadding }));
}

/** The p-norm, from the sum of powers that `sum` finds. */
function norm(node: Node, sum: core.Unary) {
  const p = node.int('p', 2);
  return (x: Value) => core.pow(sum(core.pow(core.abs(widened(x)), p)), 1 / p);
}

const LpPool = operator(1, (node) => {
  // A last window that overhangs would be averaged over fewer places.
  node.only('ceil_mode', 0);
  const mean = pooling(node, (x, options) => core.avgPool2d(x, { ...options, countPadding: true }));
  const places = countOf(node.ints('kernel_shape')!);
  return norm(node, (x) => core.mul(mean(x), places));
});

export const overSpace = (reduce: core.Reduction) => (x: Tensor) =>
  reduce(x, { axis: indicesTo(x.shape.length, 2), keepDims: true });

export const POOLING = {
  MaxPool,
  AveragePool: ofTensor(averagePoolOf),
  LpPool,
  GlobalAveragePool: ofTensor(() => overSpace(core.mean)),
  GlobalMaxPool: ofTensor(() => overSpace(core.max)),
  GlobalLpPool: operator(1, (node) => norm(node, overSpace(core.sum))),
};
