// Reductions, and the other operators that work along an axis.
import * as core from 'webgemm';
import type { Tensor } from 'webgemm';
import { type Node, type Operator, operator } from '../graph/node.js';
import { widened } from '../values/arithmetic.js';
import { fitTo, isFloat } from '../values/elements.js';
import { expand, reshape, shifted, take } from '../values/layout.js';
import { along, axisOf, indicesTo } from '../values/shapes.js';
import { countOf, type Value } from '../values/value.js';
import { flatten } from './shapes.js';

/** How the host reduces, in the arithmetic of shapes. Without `empty`, it leaves an empty input to the core. */
interface Fold {
  combine(a: number, b: number): number;
  empty?: number;
}

function reduceOnHost(x: Value, listed: readonly number[], keepDims: boolean, { combine, empty }: Fold) {
  if (!x.numbers || (x.count === 0 && empty === undefined)) return undefined;
  const axes = listed.map((axis) => axisOf(axis, x.rank));
  const fit = fitTo(x.type);
  const reduceAxis = (value: Value, axis: number): Value => {
    const dims = value.dims.with(axis, 1);
    if (value.count === 0) return expand(x.onHost([], [empty!]), dims);
    const slices = indicesTo(value.dims[axis]!).map((i) => take(value, axis, i, 1).list);
    const numbers = slices.reduce((result, slice) => result.map((item, i) => fit(combine(item, slice[i]!))));
    return x.onHost(dims, numbers);
  };
  const [kept, others] = [axes.reduce(reduceAxis, x), x.dims.filter((_, axis) => !axes.includes(axis))];
  return keepDims ? kept : reshape(kept, others);
}

const reduction = (apply: core.Reduction, fold?: Fold): Operator =>
  operator([1, 2], (node) => {
    const [fixed, keepDims] = [node.ints('axes'), node.flag('keepdims', true)];
    const leavesAsIs = node.flag('noop_with_empty_axes');
    node.needsOnHost(1);
    if (fold) node.runsOnHost('shrinks');
    return (x, given?: Value) => {
      const listed = given?.list ?? fixed ?? [];
      const axis = listed.length > 0 || leavesAsIs ? listed : indicesTo(x.rank);
      return (fold && reduceOnHost(x, axis, keepDims, fold)) ?? apply(x.tensor, { axis, keepDims });
    };
  });

/** That of integers is truncated, and a float would round it first. */
const mean: core.Reduction = (x, options) => {
  if (x.dtype === 'f32' || x.dtype === 'f16') return core.mean(x, options);
  const sums = core.sum(x, options);
  return core.div(sums, countOf(x.shape) / countOf(sums.shape) || 1);
};

const ofFloats =
  (apply: core.Reduction): core.Reduction =>
  (x, options) =>
    apply(x.dtype === 'f16' ? x : core.cast(x, 'f32'), options);

const extreme = (find: typeof core.argmax): Operator =>
  operator(1, (node) => {
    const [at, keepDims, isLast] = [node.int('axis', 0), node.flag('keepdims', true), node.flag('select_last_index')];
    node.gives('int64');
    return (x) => {
      const axis = axisOf(at, x.rank);
      if (!isLast) return find(x.tensor, { axis, keepDims });
      return core.sub(x.dims[axis]! - 1, find(core.slice(x.tensor, { axis, step: -1 }), { axis, keepDims }));
    };
  });

const TopK = operator([1, 2], (node) => {
  const options = { axis: node.int('axis', -1), largest: node.flag('largest', true) };
  const fixed = node.has(1) ? 0 : node.requiredInt('k');
  // The results are sorted in any case.
  node.ignore('sorted');
  node.gives(node.typeOf(0), 'int64');
  node.needsOnHost(1);
  return (x, k?: Value) => {
    const { values, indices } = core.topK(x.tensor, k?.item ?? fixed, options);
    return [values, indices];
  };
});

const CumSum = operator(2, (node) => {
  const options = { exclusive: node.flag('exclusive'), reverse: node.flag('reverse') };
  node.needsOnHost(1);
  return (x, axis) => core.cumsum(x.tensor, { ...options, axis: axis.item });
});

/** Each pass doubles how far back an entry has its factors from. */
function runningProduct(x: Tensor, axis: number): Tensor {
  let result = x;
  for (let reach = 1; reach < x.shape[axis]!; reach *= 2) result = core.mul(result, shifted(result, axis, reach, 1));
  return result;
}

const CumProd = operator(2, (node) => {
  const [isExclusive, isReversed] = [node.flag('exclusive'), node.flag('reverse')];
  node.needsOnHost(1);
  return (x, given) => {
    const axis = axisOf(given.item, x.rank);
    const ordered = (each: Tensor) => (isReversed ? core.slice(each, { axis, step: -1 }) : each);
    const factors = ordered(isFloat(x.type) ? widened(x) : x.tensor);
    return ordered(runningProduct(isExclusive ? shifted(factors, axis, 1, 1) : factors, axis));
  };
});

/** Before opset 13, these took all the axes from `axis` on as one. */
const alongAxis = (apply: (x: Value, axis: number) => Tensor): Operator =>
  operator(1, (node: Node) => {
    const isOld = node.opset < 13;
    const axis = node.int('axis', isOld ? 1 : -1);
    return (x) => {
      if (!isOld || axisOf(axis, x.rank) === x.rank - 1) return apply(x, axis);
      return core.reshape(apply(flatten(x, axis), 1), x.dims);
    };
  });

function hardmax(x: Value, axis: number): Tensor {
  const places = core.reshape(x.ctx.arange(0, x.dims.at(axis)!), along(axis, x.rank));
  return core.equal(core.argmax(x.tensor, { axis, keepDims: true }), places);
}

export const REDUCTIONS = {
  ReduceSum: reduction(core.sum, { combine: (a, b) => a + b, empty: 0 }),
  ReduceProd: reduction(core.prod, { combine: (a, b) => a * b, empty: 1 }),
  ReduceMax: reduction(core.max, { combine: Math.max }),
  ReduceMin: reduction(core.min, { combine: Math.min }),
  ReduceMean: reduction(mean),
  ReduceL1: reduction(core.l1),
  ReduceL2: reduction(ofFloats(core.l2)),
  ReduceSumSquare: reduction(core.sumSquare),
  ReduceLogSumExp: reduction(ofFloats(core.logSumExp)),
  ReduceLogSum: reduction((x, options) => core.log(core.sum(core.cast(x, 'f32'), options))),
  ArgMax: extreme(core.argmax),
  ArgMin: extreme(core.argmin),
  TopK,
  CumSum,
  CumProd,
  Softmax: alongAxis((x, axis) => core.softmax(x.tensor, { axis })),
  LogSoftmax: alongAxis((x, axis) => core.logSoftmax(x.tensor, { axis })),
  Hardmax: alongAxis(hardmax),
};
