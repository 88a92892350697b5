// Random numbers. They differ from run to run, so they are never recorded.
import * as core from 'webgemm';
import type { Context, Shape, Tensor } from 'webgemm';
import { type Node, type Operator, operator } from '../graph/node.js';
import { scoped } from '../run/evaluate.js';
import { dtypeOf } from '../values/elements.js';
import { countOf, Value } from '../values/value.js';

const { add, mul } = core;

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
      const drawn = sample(() => uniform(dims));
      return [new Value(ctx, type, dims, { tensor: core.cast(drawn, dtypeOf(type)) })];
    };
    return { waiting: (like?: Value) => scoped(ctx, () => draw(like?.dims ?? shape)) };
  });

export const RANDOM = {
  RandomUniform: random(0, uniformDistribution),
  RandomUniformLike: random(1, uniformDistribution),
  RandomNormal: random(0, normalDistribution),
  RandomNormalLike: random(1, normalDistribution),
};
