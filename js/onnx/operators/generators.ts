// Operators that make a tensor from little or nothing.
import * as core from 'webgemm';
import type { Context, Shape, Tensor } from 'webgemm';
import { type Node, type Operator, operator } from '../graph/node.js';
import { scoped } from '../run/evaluate.js';
import { cast } from '../values/arithmetic.js';
import { dtypeOf, type ElementType, fitTo } from '../values/elements.js';
import { expand, reshape, take, unsqueeze } from '../values/layout.js';
import { along, axisOf, indicesTo, requireRank } from '../values/shapes.js';
import { countOf, HOST_ELEMENTS, Value } from '../values/value.js';
import { diagonals } from './shapes.js';

const { add, mul } = core;

const Constant = operator(0, (node) => {
  const listed = (type: ElementType, one: number | undefined, many: number[] | undefined) =>
    (one !== undefined || many) && new Value(node.ctx, type, many ? [many.length] : [], { numbers: many ?? [one!] });
  const forms = [
    node.tensor('value'),
    listed('float32', node.float('value_float'), node.list('floats', 'value_floats')),
    listed('int64', node.int('value_int'), node.ints('value_ints')),
  ];
  // In any other form it has an attribute that is refused.
  const value = forms.find(Boolean) || listed('float32', 0, undefined);
  return () => value as Value;
});

const ConstantOfShape = operator(1, (node) => {
  const given = node.tensor('value');
  node.gives(given?.type ?? 'float32');
  node.needsOnHost(0);
  node.runsOnHost('keeps');
  return (shape) => expand(given ? reshape(given, []) : shape.onHost([], [0], 'float32'), shape.list);
});

const Range = operator(3, (node) => {
  node.ignore('stash_type');
  node.needsOnHost(0, 1, 2);
  node.runsOnHost('keeps');
  return (first, limit, delta) => {
    const [start, step, type] = [first.item, delta.item, first.type];
    const count = Math.max(0, Math.ceil((limit.item - start) / step));
    if (!(count <= HOST_ELEMENTS)) return first.ctx.arange(start, limit.item, step, dtypeOf(type));
    return first.onHost(
      [count],
      indicesTo(count).map((i) => fitTo(type)(start + i * step)),
    );
  };
});

const EyeLike = operator(1, (node) => {
  const offset = node.int('k', 0);
  node.gives(node.type('dtype') ?? node.typeOf(0));
  return (x) => {
    requireRank('input', x.dims, 2);
    return core.equal(diagonals(x), offset);
  };
});

const OneHot = operator(3, (node) => {
  const at = node.int('axis', -1);
  node.gives(node.typeOf(2));
  node.needsOnHost(1);
  return (given, depth, values) => {
    const [axis, count] = [axisOf(at, given.rank + 1), Math.trunc(depth.item)];
    const indices = cast(unsqueeze(given, axis), 'int32').tensor;
    const classes = core.reshape(given.ctx.arange(0, count), along(axis, given.rank + 1));
    const isOn = core.logicalOr(core.equal(indices, classes), core.equal(add(indices, count), classes));
    const [off, on] = [0, 1].map((place) => reshape(take(values, 0, place, 1), []).tensor);
    return core.where(isOn, on!, off!);
  };
});

/** A sum of cosines, with these amplitudes and alternating signs. */
const window = (read: (node: Node) => number[]): Operator =>
  operator(1, (node) => {
    const [amplitudes, isPeriodic] = [read(node), node.flag('periodic', true)];
    node.gives(node.type('output_datatype') ?? 'float32');
    node.needsOnHost(0);
    return ({ ctx, item: size }) => {
      const angles = mul(ctx.arange(0, size, 1, 'f32'), (2 * Math.PI) / (isPeriodic ? size : size - 1));
      const terms = amplitudes.map((amplitude, k) => mul(core.cos(mul(angles, k)), k % 2 ? -amplitude : amplitude));
      return terms.reduce((sum, term) => add(sum, term));
    };
  });

/** Gives tensors of numbers between 0 and 1. The host draws the bits, since a recording would freeze them. */
function uniformSource(ctx: Context, seed = Math.random()): (dims: Shape) => Tensor {
  let counter = new Uint32Array(Float32Array.of(seed).buffer)[0]!;
  const draw = () => {
    let word = (counter = (counter + 0x9e3779b9) | 0);
    word = Math.imul(word ^ (word >>> 16), 0x21f0aaad);
    word = Math.imul(word ^ (word >>> 15), 0x735a2d97);
    return (word ^ (word >>> 15)) >>> 9;
  };
  return (dims) => {
    // This refuses a shape that is too large, before the host makes room for it.
    core.broadcastTo(ctx.full([], 0), dims);
    const bits = ctx.tensor(new Int32Array(countOf(dims)).map(draw), dims);
    return mul(add(core.cast(bits, 'f32'), 0.5), 2 ** -23);
  };
}

type Distribution = (node: Node) => (uniform: () => Tensor) => Tensor;

const uniformDistribution: Distribution = (node) => {
  const [low, high] = [node.float('low', 0), node.float('high', 1)];
  return (uniform) => add(mul(uniform(), high - low), low);
};

/** By the Box-Muller transform. */
const normalDistribution: Distribution = (node) => {
  const [mean, scale] = [node.float('mean', 0), node.float('scale', 1)];
  return (uniform) => {
    const radius = core.sqrt(mul(core.log(uniform()), -2 * scale ** 2));
    return add(mul(radius, core.cos(mul(uniform(), 2 * Math.PI))), mean);
  };
};

const random = (inputs: 0 | 1, distribution: Distribution): Operator =>
  operator(inputs, (node) => {
    const [{ ctx }, type] = [node, node.type('dtype') ?? node.typeOf(0)];
    const [uniform, sample] = [uniformSource(ctx, node.float('seed')), distribution(node)];
    const shape = inputs ? [] : node.required('shape', node.ints('shape'));
    node.gives(type);
    const draw = (dims: Shape) => {
      const tensor = core.cast(
        sample(() => uniform(dims)),
        dtypeOf(type),
      );
      return [new Value(ctx, type, dims, { tensor })];
    };
    return { waiting: (like?: Value) => scoped(ctx, () => draw(like?.dims ?? shape)) };
  });

export const GENERATORS = {
  Constant,
  ConstantOfShape,
  Range,
  EyeLike,
  OneHot,
  HannWindow: window(() => [0.5, 0.5]),
  HammingWindow: window((node) => {
    const [alpha, beta] = node.opset < 29 ? [25 / 46, 21 / 46] : [0.54, 0.46];
    return [node.float('alpha', alpha), node.float('beta', beta)];
  }),
  BlackmanWindow: window(() => [0.42, 0.5, 0.08]),
  RandomUniform: random(0, uniformDistribution),
  RandomUniformLike: random(1, uniformDistribution),
  RandomNormal: random(0, normalDistribution),
  RandomNormalLike: random(1, normalDistribution),
};
