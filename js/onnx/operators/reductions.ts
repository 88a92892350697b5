// Reductions, and the other operators that work along an axis.
import * as core from 'webgemm';
import type { Tensor } from 'webgemm';
import { type Node, type Operator, operator } from '../graph/node.js';
import { fitTo } from '../values/elements.js';
import { reshape, take } from '../values/layout.js';
import { along, axisOf, indicesTo } from '../values/shapes.js';
import type { Value } from '../values/value.js';
import { flatten } from './shapes.js';

/** With `host`, it may be part of the arithmetic of shapes. */
const reduction = (apply: core.Reduction, host?: (a: number, b: number) => number): Operator =>
  operator([1, 2], (node) => {
    const [fixed, keepDims] = [node.ints('axes'), node.flag('keepdims', true)];
    const leavesAsIs = node.flag('noop_with_empty_axes');
    node.needsOnHost(1);
    if (host) node.runsOnHost('shrinks');
    return (x, given?: Value) => {
      const listed = given?.list ?? fixed ?? [];
      const axis = listed.length > 0 || leavesAsIs ? listed : indicesTo(x.rank);
      return (
        (host && x.numbers?.length && reduceOnHost(x, axis, keepDims, host)) || apply(x.tensor, { axis, keepDims })
      );
    };
  });

function reduceOnHost(x: Value, listed: readonly number[], keepDims: boolean, host: (a: number, b: number) => number) {
  const axes = listed.map((axis) => axisOf(axis, x.rank));
  const fit = fitTo(x.type);
  const reduceAxis = (value: Value, axis: number): Value => {
    const slices = indicesTo(value.dims[axis]!).map((i) => take(value, axis, i, 1).list);
    const numbers = slices.reduce((total, slice) => total.map((item, i) => fit(host(item, slice[i]!))));
    return x.onHost(value.dims.with(axis, 1), numbers);
  };
  const kept = axes.reduce(reduceAxis, x);
  return keepDims
    ? kept
    : reshape(
        kept,
        x.dims.filter((_, axis) => !axes.includes(axis)),
      );
}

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
  ReduceSum: reduction(core.sum, (a, b) => a + b),
  ReduceProd: reduction(core.prod, (a, b) => a * b),
  ReduceMax: reduction(core.max, Math.max),
  ReduceMin: reduction(core.min, Math.min),
  ReduceMean: reduction(ofFloats(core.mean)),
  ReduceL1: reduction(core.l1),
  ReduceL2: reduction(ofFloats(core.l2)),
  ReduceSumSquare: reduction(core.sumSquare),
  ReduceLogSumExp: reduction(ofFloats(core.logSumExp)),
  ReduceLogSum: reduction((x, options) => core.log(core.sum(core.cast(x, 'f32'), options))),
  ArgMax: extreme(core.argmax),
  ArgMin: extreme(core.argmin),
  TopK,
  CumSum,
  Softmax: alongAxis((x, axis) => core.softmax(x.tensor, { axis })),
  LogSoftmax: alongAxis((x, axis) => core.logSoftmax(x.tensor, { axis })),
  Hardmax: alongAxis(hardmax),
};
