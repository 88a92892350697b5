// Arithmetic, comparisons, logic and casts. The host can compute those that shapes are made with.
import * as core from 'webgemm';
import { type Node, type Operator, operator } from '../graph/node.js';
import { applyBinary, beside, cast, type HostFunction, onHost, total, widened } from '../values/arithmetic.js';
import { type ElementType, isFloat, isNibble } from '../values/elements.js';
import type { Value } from '../values/value.js';
import * as formulas from './formulas.js';

const { abs, add, div, exp, log, mul, sqrt, sub } = core;

export const unary = (apply: core.Unary, host: HostFunction, gives?: ElementType): Operator =>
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
    return (...inputs) => inputs.reduce((result, input) => combine(result, input));
  });

const Pow = operator(2, (node) => {
  const type = node.typeOf(0);
  node.runsOnHost('keeps');
  const inFloats = (input: Value) => (isFloat(input.type) ? input : cast(input, 'float32'));
  return (x, exponent) => {
    const known = onHost(type, [x, exponent], Math.pow);
    if (known) return known;
    const rounded = () => applyBinary(core.pow, inFloats(x), inFloats(exponent));
    if (isFloat(type)) return rounded();
    // A float would round a whole power.
    const exact = formulas.integerPower(x.tensor, cast(exponent, 'int32').tensor);
    if (!isFloat(exponent.type)) return exact;
    const isWhole = core.equal(core.floor(exponent.tensor), exponent.tensor);
    return core.where(isWhole, exact, core.cast(rounded(), exact.dtype));
  };
});

/** A double cannot hold every product of two 32-bit integers. */
const Mul = operator(2, (node) => pairwise(node, mul, node.typeOf(0).endsWith('int32') ? Math.imul : (a, b) => a * b));

/** On the device, an integer over 0 is 0. */
const Div = operator(2, (node) =>
  pairwise(node, div, isFloat(node.typeOf(0)) ? (a, b) => a / b : (a, b) => b && a / b),
);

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
  Tan: spelled(formulas.tan),
  Asin: spelled(formulas.asin),
  Acos: spelled(formulas.acos),
  Sinh: spelled(formulas.sinh),
  Cosh: spelled(formulas.cosh),
  Asinh: spelled(formulas.asinh),
  Acosh: spelled(formulas.acosh),
  Atanh: spelled(formulas.atanh),
  Expm1: spelled(formulas.expm1),
  Log1p: spelled(formulas.log1p),

  Add: binary(add, (a, b) => a + b),
  Sub: binary(sub, (a, b) => a - b),
  Mul,
  Div,
  Pow,
  Mod,
  Sum: variadic(add, (a, b) => a + b),
  Max: variadic(core.maximum, Math.max),
  Min: variadic(core.minimum, Math.min),
  Mean: operator(
    [1, Infinity],
    () =>
      (...inputs) =>
        div(total(inputs.map(widened)), inputs.length),
  ),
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
