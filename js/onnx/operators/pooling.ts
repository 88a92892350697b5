// Pooling.
import * as core from 'webgemm';
import type { Tensor } from 'webgemm';
import { type Node, type Operator, operator } from '../graph/node.js';
import { widened } from '../values/arithmetic.js';
import { isFloat } from '../values/elements.js';
import { indicesTo } from '../values/shapes.js';
import { countOf, type Value } from '../values/value.js';
import { Motion, overImage, type Slide, STILL } from './windows.js';

type Pool2d = (x: Tensor, options: Parameters<typeof core.maxPool2d>[1]) => Tensor;

/** A line is an image of one row. A volume is pooled plane by plane, and then along its depth. */
function pooling(node: Node, pool2d: Pool2d): (x: Tensor) => Tensor {
  const [motion, ceil] = [new Motion(node), node.flag('ceil_mode')];
  const sizes = node.required('kernel_shape', motion.kernelShape);
  const pool = (x: Tensor, shape: number[], y: Slide, across: Slide) =>
    pool2d(core.reshape(x, shape), { ...overImage(y, across), window: [y.size, across.size], ceil });
  return (x) => {
    const slides = motion.slides(x.shape, sizes);
    const [n, c, ...extents] = x.shape as [number, number, ...number[]];
    if (slides.length === 2) return pool(x, [...x.shape], slides[0]!, slides[1]!);
    if (slides.length === 1) {
      const row = pool(x, [n, c, 1, ...extents], STILL, slides[0]!);
      return core.reshape(row, row.shape.toSpliced(2, 1));
    }
    const planes = pool(x, [n, c * extents[0]!, ...extents.slice(1)], slides[1]!, slides[2]!);
    const plane = planes.shape.slice(2);
    const volume = pool(planes, [n, c, extents[0]!, countOf(plane)], slides[0]!, STILL);
    return core.reshape(volume, [...volume.shape.slice(0, 3), ...plane]);
  };
}

const MaxPool = operator(1, (node) => {
  // It is the order of the indices, which are refused.
  node.ignore('storage_order');
  const pool = pooling(node, core.maxPool2d);
  return (x) => pool(isFloat(x.type) ? x.tensor : widened(x));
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

const ofTensor = (read: (node: Node) => core.Unary): Operator =>
  operator(1, (node) => {
    const apply = read(node);
    return (x) => apply(x.tensor);
  });

export const POOLING = {
  MaxPool,
  AveragePool: ofTensor(averagePoolOf),
  LpPool,
  GlobalAveragePool: ofTensor(() => overSpace(core.mean)),
  GlobalMaxPool: ofTensor(() => overSpace(core.max)),
  GlobalLpPool: operator(1, (node) => norm(node, overSpace(core.sum))),
};
