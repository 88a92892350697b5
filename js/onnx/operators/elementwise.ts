// Arithmetic, comparisons, logic and casts. The host can compute those that shapes are made with.
import * as core from 'webgemm';
import type { Tensor } from 'webgemm';
import { type Node, type Operator, operator } from '../graph/node.js';
import { applyBinary, beside, cast, type HostFunction, onHost, widened } from '../values/arithmetic.js';
import { type ElementType, isFloat, isNibble } from '../values/elements.js';
import type { Value } from '../values/value.js';

const { abs, add, div, exp, log, mul, sqrt, sub } = core;

const unary = (apply: core.Unary, host: HostFunction, gives?: ElementType): Operator =>
  operator(1, (node) => {
    const type = gives ?? node.typeOf(0);
    node.gives(type);
    node.runsOnHost('keeps');
    return (x) => onHost(type, [x], host) ?? apply(x.tensor);
  });

/** A function of several operations, which the core fuses. */
const spelled = (apply: core.Unary): Operator => operator(1, () => (x) => apply(widened(x)));

function pairwise(node: Node, apply: core.Binary, host: HostFunction, type = node.typeOf(0)) {
  node.gives(type);
  node.runsOnHost('keeps');
  return (a: Value, b: Value): Value => onHost(type, [a, b], host) ?? a.onDevice(applyBinary(apply, a, b), type);
}

const binary = (apply: core.Binary, host: HostFunction, gives?: ElementType): Operator =>
  operator(2, (node) => pairwise(node, apply, host, gives));

const variadic = (apply: core.Binary, host: HostFunction): Operator =>
  operator([1, Infinity], (node) => {
    const combine = pairwise(node, apply, host);
    return (...inputs) => inputs.reduce((total, input) => combine(total, input));
  });

/** The core raises only floats to a power, and a whole result may come out just short. */
const Pow = operator(2, (node) => {
  const type = node.typeOf(0);
  node.runsOnHost('keeps');
  return (x, exponent) => {
    const known = onHost(type, [x, exponent], Math.pow);
    if (known) return known;
    const [base, power] = [x, exponent].map((input) => (isFloat(input.type) ? input : cast(input, 'float32')));
    const result = applyBinary(core.pow, base!, power!);
    return isFloat(type) ? result : mul(result, 1 + 2 ** -20);
  };
});

const Mod = operator(2, (node) =>
  node.flag('fmod')
    ? pairwise(node, core.fmod, (a, b) => a % b)
    : pairwise(node, core.mod, (a, b) => (a % b && a < 0 !== b < 0 ? (a % b) + b : a % b)),
);

const Where = operator(3, (node) => {
  node.gives(node.typeOf(1));
  node.runsOnHost('keeps');
  return (condition, a, b) => {
    const known = onHost(a.type, [condition, a, b], (holds, first, second) => (holds ? first : second));
    if (known) return known;
    const [first, second] = [beside(condition, a), beside(condition, b)];
    // Two numbers would give f32.
    const isUntyped = typeof first === 'number' && typeof second === 'number' && a.type !== 'float32';
    return core.where(condition.tensor, isUntyped ? a.tensor : first, second);
  };
});

const Clip = operator([1, 3], (node) => {
  const [least, most] = [node.float('min', -Infinity), node.float('max', Infinity)];
  node.runsOnHost('keeps');
  return (x, min?: Value, max?: Value) => {
    const [low, high] = [min ? min.scalar : least, max ? max.scalar : most];
    if (x.numbers && low !== undefined && high !== undefined) {
      return onHost(x.type, [x], (value) => Math.min(Math.max(value, low), high))!;
    }
    if (low === 0 && high === 6) return core.relu6(x.tensor);
    return core.clamp(x.tensor, min?.operand ?? least, max?.operand ?? most);
  };
});

function casting(node: Node, type: ElementType) {
  if (isNibble(type) && type !== node.typeOf(0)) node.refuse(`a result of type ${type}`);
  // These are for 8-bit floats.
  node.ignore('saturate', 'round_mode');
  node.gives(type);
  node.runsOnHost('keeps');
  if (type === node.typeOf(0)) node.givesItsInput();
  return (x: Value) => cast(x, type);
}

const IsInf = operator(1, (node) => {
  const [negative, positive] = [node.flag('detect_negative', true), node.flag('detect_positive', true)];
  node.gives('bool');
  return (x) =>
    core.logicalOr(
      core.logicalAnd(core.equal(x.tensor, -Infinity), Number(negative)),
      core.logicalAnd(core.equal(x.tensor, Infinity), Number(positive)),
    );
});

const roundToEven = (x: number): number => (Math.abs(x % 1) === 0.5 ? 2 * Math.round(x / 2) : Math.round(x));

const asin = (x: Tensor) => mul(core.atan(div(x, add(sqrt(mul(sub(1, x), add(x, 1))), 1))), 2);
const acos = (x: Tensor) => mul(core.atan(sqrt(div(sub(1, x), add(x, 1)))), 2);
const cosh = (x: Tensor) => mul(add(exp(x), exp(core.neg(x))), 0.5);

export const ELEMENTWISE = {
  Abs: unary(abs, Math.abs),
  Neg: unary(core.neg, (x) => -x),
  Sign: unary(core.sign, Math.sign),
  Floor: unary(core.floor, Math.floor),
  Ceil: unary(core.ceil, Math.ceil),
  Round: unary(core.round, roundToEven),
  Reciprocal: unary(core.reciprocal, (x) => 1 / x),
  Sqrt: unary(sqrt, Math.sqrt),
  Exp: unary(exp, Math.exp),
  Log: unary(log, Math.log),
  Sin: unary(core.sin, Math.sin),
  Cos: unary(core.cos, Math.cos),
  Atan: unary(core.atan, Math.atan),
  Erf: operator(1, () => (x) => core.erf(x.tensor)),
  Tan: spelled((x) => div(core.sin(x), core.cos(x))),
  Asin: spelled(asin),
  Acos: spelled(acos),
  Cosh: spelled(cosh),
  // A difference of exponentials would cancel near zero.
  Sinh: spelled((x) => mul(core.tanh(x), cosh(x))),
  Asinh: spelled((x) => mul(core.sign(x), log(add(abs(x), sqrt(add(mul(x, x), 1)))))),
  Acosh: spelled((x) => log(add(x, sqrt(mul(sub(x, 1), add(x, 1)))))),
  Atanh: spelled((x) => mul(log(div(add(x, 1), sub(1, x))), 0.5)),

  Add: binary(add, (a, b) => a + b),
  Sub: binary(sub, (a, b) => a - b),
  Mul: binary(mul, (a, b) => a * b),
  Div: binary(div, (a, b) => a / b),
  Pow,
  Mod,
  Sum: variadic(add, (a, b) => a + b),
  Max: variadic(core.maximum, Math.max),
  Min: variadic(core.minimum, Math.min),
  Mean: operator([1, Infinity], () => (...inputs) => {
    const total = inputs.map(widened).reduce((sum, input) => add(sum, input));
    return div(total, inputs.length);
  }),
  Clip,

  Equal: binary(core.equal, (a, b) => a === b, 'bool'),
  Less: binary(core.less, (a, b) => a < b, 'bool'),
  LessOrEqual: binary(core.lessEqual, (a, b) => a <= b, 'bool'),
  Greater: binary(core.greater, (a, b) => a > b, 'bool'),
  GreaterOrEqual: binary(core.greaterEqual, (a, b) => a >= b, 'bool'),
  And: binary(core.logicalAnd, (a, b) => a && b),
  Or: binary(core.logicalOr, (a, b) => a || b),
  Xor: binary(core.logicalXor, (a, b) => a !== b),
  Not: unary(core.logicalNot, (x) => !x),
  IsNaN: unary((x) => core.notEqual(x, x), Number.isNaN, 'bool'),
  IsInf,
  Where,

  Cast: operator(1, (node) => casting(node, node.required('to', node.type('to')))),
  CastLike: operator(2, (node) => {
    const kernel = casting(node, node.typeOf(1));
    // Only its type counts.
    node.inputs.pop();
    return kernel;
  }),
};
