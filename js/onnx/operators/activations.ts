// Activations.
import * as core from 'webgemm';
import type { Tensor } from 'webgemm';
import { type Node, type Operator, operator } from '../graph/node.js';
import { applyBinary, widened } from '../values/arithmetic.js';
import { expm1 } from './formulas.js';

const { add, div, mul, where } = core;

/** Reads a function's parameters, by name or by place, with their defaults. */
type Parameters = (name: 'alpha' | 'beta' | 'gamma', fallback: number) => number;

const plain = (apply: core.Unary) => () => apply;

/** Those that recurrent layers and fused convolutions may name too. */
export const ACTIVATION_FUNCTIONS = {
  Relu: plain(core.relu),
  Tanh: plain(core.tanh),
  Sigmoid: plain(core.sigmoid),
  Softplus: plain(core.softplus),
  HardSwish: plain(core.hardSwish),
  Softsign: plain((x) => div(x, add(core.abs(x), 1))),
  Mish: plain((x) => mul(x, core.tanh(core.softplus(x)))),
  LeakyRelu(parameter) {
    const alpha = parameter('alpha', 0.01);
    return (x) => core.leakyRelu(x, { alpha });
  },
  ThresholdedRelu(parameter) {
    const alpha = parameter('alpha', 1);
    return (x) => where(core.greater(x, alpha), x, 0);
  },
  HardSigmoid(parameter) {
    const options = { alpha: parameter('alpha', 0.2), beta: parameter('beta', 0.5) };
    return (x) => core.hardSigmoid(x, options);
  },
  Elu(parameter) {
    const alpha = parameter('alpha', 1);
    return (x) => core.elu(x, { alpha });
  },
  Celu(parameter) {
    const alpha = parameter('alpha', 1);
    return (x) => add(core.relu(x), core.minimum(mul(expm1(div(x, alpha)), alpha), 0));
  },
  Selu(parameter) {
    const [alpha, gamma] = [parameter('alpha', 1.6732632), parameter('gamma', 1.050701)];
    return (x) => mul(core.elu(x, { alpha }), gamma);
  },
  Swish: (parameter) => swish(parameter('alpha', 1)),
} satisfies Record<string, (parameter: Parameters) => core.Unary>;

export const swish = (alpha: number): core.Unary =>
  alpha === 1 ? core.silu : (x) => mul(x, core.sigmoid(mul(x, alpha)));

function geluOf(node: Node): core.Unary {
  const approximate = node.choice('approximate', { none: 'none', tanh: 'tanh' });
  return (x) => core.gelu(x, { approximate });
}

/** An operator of one input, whose function `read` makes from its attributes. */
export const ofTensor = (read: (node: Node) => core.Unary): Operator =>
  operator(1, (node) => {
    const apply = read(node);
    return (x) => apply(x.tensor);
  });

const gated = (read: (node: Node) => core.Unary): Operator =>
  operator(2, (node) => {
    const apply = read(node);
    return (gate, x) => mul(apply(widened(gate)), x.tensor);
  });

function shrinkOf(node: Node): core.Unary {
  const [bias, lambda] = [node.float('bias', 0), node.float('lambd', 0.5)];
  return (input) => {
    const x = core.cast(input, 'f32');
    return where(core.greater(core.abs(x), lambda), core.sub(x, mul(core.sign(x), bias)), 0);
  };
}

const prelu = (x: Tensor | number, slope: Tensor | number) => add(core.maximum(x, 0), mul(core.minimum(x, 0), slope));

export const ACTIVATIONS: Record<string, Operator> = {
  ...Object.fromEntries(
    Object.entries(ACTIVATION_FUNCTIONS).map(([name, read]) => [
      name,
      ofTensor((node) => read((attribute, fallback) => node.float(attribute, fallback))),
    ]),
  ),
  Gelu: ofTensor(geluOf),
  Shrink: ofTensor(shrinkOf),
  PRelu: operator(2, () => (x, slope) => applyBinary(prelu, x.onDevice(x.tensor), slope)),
  GeGLU: gated(geluOf),
  SwiGLU: gated((node) => swish(node.float('alpha', 1))),
};
