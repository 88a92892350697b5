// Elementwise operations.
import { FUNCTIONS } from '#codes';
import { Call } from '../call.js';
import * as check from '../check.js';
import { dtypeName } from '../dtypes.js';
import type { Binary, DType, PerChannel, Tensor, Unary } from '../types.js';

const binary =
  (name: keyof typeof FUNCTIONS): Binary =>
  (a, b) => {
    if (typeof a === 'number' && typeof b === 'number')
      throw check.invalid('b', b, `a Tensor, since a is the number ${a}`);
    const call = typeof a === 'number' ? new Call(name, 'b', b) : new Call(name, 'a', a, 'a number or a Tensor');
    return call.make('binary', FUNCTIONS[name], ...call.value('a', a), ...call.value('b', b));
  };

function apply(name: keyof typeof FUNCTIONS, x: Tensor, alpha = 0, beta = 0): Tensor {
  const call = new Call(name, 'x', x);
  return call.make('unary', FUNCTIONS[name], call.tensor('x', x), alpha, beta);
}

const unary =
  (name: keyof typeof FUNCTIONS): Unary =>
  (x) =>
    apply(name, x);

/** a + b. Integers wrap. */
export const add: Binary = binary('add');
/** a - b. Integers wrap. */
export const sub: Binary = binary('sub');
/** a * b. Integers wrap. */
export const mul: Binary = binary('mul');
/** a / b. A quotient of integers is truncated toward zero, and is 0 if b is. */
export const div: Binary = binary('div');
/** The remainder with the sign of b, as in Python. If b is 0, it is NaN for floats and 0 for integers. */
export const mod: Binary = binary('mod');
/** The remainder with the sign of a, as in C. If b is 0, it is NaN for floats and 0 for integers. */
export const fmod: Binary = binary('fmod');
/** The greater of a and b. */
export const maximum: Binary = binary('maximum');
/** The lesser of a and b. */
export const minimum: Binary = binary('minimum');
/** a to the power of b, for floats. */
export const pow: Binary = binary('pow');

/** a == b, as u8: 0 or 1, as all comparisons give. NaN equals nothing. */
export const equal: Binary = binary('equal');
/** a != b. It is the only comparison that holds for NaN. */
export const notEqual: Binary = binary('notEqual');
/** a < b. */
export const less: Binary = binary('less');
/** a <= b. */
export const lessEqual: Binary = binary('lessEqual');
/** a > b. */
export const greater: Binary = binary('greater');
/** a >= b. */
export const greaterEqual: Binary = binary('greaterEqual');

/** Whether both are true, as u8: 0 or 1. Any value but zero is true, here and in the other logic. */
export const logicalAnd: Binary = binary('logicalAnd');
/** Whether either is true. */
export const logicalOr: Binary = binary('logicalOr');
/** Whether just one is true. */
export const logicalXor: Binary = binary('logicalXor');

/** Whether x is zero, as u8: 0 or 1. */
export function logicalNot(x: Tensor): Tensor {
  const call = new Call('logicalNot', 'x', x);
  return call.make('binary', FUNCTIONS.equal, call.tensor('x', x), 0, ...call.value('zero', 0));
}

/**
 * a where `condition`, of any integer dtype, is not zero, and else b. All three broadcast. The result has the dtype that
 * a and b would have in `add`, or f32 if both are numbers.
 */
export function where(condition: Tensor, a: Tensor | number, b: Tensor | number): Tensor {
  const call = new Call('where', 'condition', condition);
  return call.make('select', call.tensor('condition', condition), call.pair('a', a), call.pair('b', b));
}

/** -x. Integers wrap. */
export const neg: Unary = unary('neg');
/** |x|. Integers wrap. */
export const abs: Unary = unary('abs');
/** e to the power of x, for floats. */
export const exp: Unary = unary('exp');
/** The natural logarithm, for floats. */
export const log: Unary = unary('log');
/** The square root, for floats. */
export const sqrt: Unary = unary('sqrt');
/** 1 / x, for floats. */
export const reciprocal: Unary = unary('reciprocal');
/** The error function, for floats. */
export const erf: Unary = unary('erf');
/** The sine of any number of radians, for floats. */
export const sin: Unary = unary('sin');
/** The cosine of any number of radians, for floats. */
export const cos: Unary = unary('cos');
/** The arctangent in radians, for floats. */
export const atan: Unary = unary('atan');
/** The greatest whole number that is not above x. */
export const floor: Unary = unary('floor');
/** The least whole number that is not below x. */
export const ceil: Unary = unary('ceil');
/** The nearest whole number, with ties to even. */
export const round: Unary = unary('round');
/** -1 or 1, as x is below or above zero. A zero or a NaN stays as it is. */
export const sign: Unary = unary('sign');

const bound = check.checker<number | Tensor>('a Tensor, or any number but NaN', (value) => !Number.isNaN(value));

/** min(max(x, min), max), in x's dtype. Each bound broadcasts to x, and may be infinite for any dtype. NaN stays NaN. */
export function clamp(x: Tensor, min: Tensor | number, max: Tensor | number): Tensor {
  const call = new Call('clamp', 'x', x);
  const id = call.tensor('x', x);
  const bounds = [...call.value('min', bound('min', min)), ...call.value('max', bound('max', max))];
  return call.make('clamp', id, Float64Array.from(bounds));
}

/** max(x, 0). */
export const relu: Unary = unary('relu');
/** min(max(x, 0), 6). */
export const relu6: Unary = unary('relu6');
/** 1 / (1 + exp(-x)), for floats. */
export const sigmoid: Unary = unary('sigmoid');
/** x * sigmoid(x), for floats. */
export const silu: Unary = unary('silu');
/** The hyperbolic tangent, for floats. */
export const tanh: Unary = unary('tanh');
/** x * min(max(x / 6 + 1 / 2, 0), 1), for floats. */
export const hardSwish: Unary = unary('hard-swish');
/** log(1 + exp(x)), without overflow, for floats. */
export const softplus: Unary = unary('softplus');

/** x, or alpha * x where it is negative, for floats. `alpha` is 0.01 by default. */
export function leakyRelu(x: Tensor, options?: { alpha?: number }): Tensor {
  const { alpha = 0.01 } = check.options(options, ['alpha']);
  return apply('leakyRelu', x, check.single('alpha', alpha));
}

/** x, or alpha * (exp(x) - 1) where it is negative, for floats. `alpha` is 1 by default. */
export function elu(x: Tensor, options?: { alpha?: number }): Tensor {
  const { alpha = 1 } = check.options(options, ['alpha']);
  return apply('elu', x, check.single('alpha', alpha));
}

/** min(max(alpha * x + beta, 0), 1), for floats. The defaults are PyTorch's, 1 / 6 and 1 / 2. */
export function hardSigmoid(x: Tensor, options?: { alpha?: number; beta?: number }): Tensor {
  const { alpha = 1 / 6, beta = 0.5 } = check.options(options, ['alpha', 'beta']);
  return apply('hardSigmoid', x, check.single('alpha', alpha), check.single('beta', beta));
}

/** x times the normal distribution's cumulative function, or the tanh approximation of that. For floats. */
export function gelu(x: Tensor, options?: { approximate?: 'none' | 'tanh' }): Tensor {
  const { approximate } = check.options(options, ['approximate']);
  return unary(
    check.optional(check.oneOf('none', 'tanh'), 'approximate', approximate) === 'tanh' ? 'gelu-tanh' : 'gelu',
  )(x);
}

/** A float becomes an integer by truncating and saturating, with NaN as 0. An integer that does not fit wraps. */
export function cast(x: Tensor, dtype: DType): Tensor {
  const call = new Call('cast', 'x', x);
  return call.make('cast', call.tensor('x', x), dtypeName('dtype', dtype));
}

/** Without `dtype`, it dequantizes. */
function affine(x: Tensor, { scale, zeroPoint = 0 }: { scale?: unknown; zeroPoint?: unknown }, dtype?: string): Tensor {
  const call = new Call(dtype ? 'quantize' : 'dequantize', 'x', x);
  return call.make(
    'quantize',
    call.tensor('x', x),
    call.pair('scale', scale),
    call.pair('zeroPoint', zeroPoint),
    dtype,
  );
}

const quantizedType = check.resultType('i8', 'u8');

/** ONNX QuantizeLinear: x / scale, rounded with ties to even, plus zeroPoint, saturated. */
export function quantize(
  x: Tensor,
  options: { scale: PerChannel; zeroPoint?: PerChannel; dtype: 'i8' | 'u8' },
): Tensor {
  const given = check.options(options, ['scale', 'zeroPoint', 'dtype']);
  return affine(x, given, quantizedType('dtype', given.dtype));
}

/** ONNX DequantizeLinear: (x - zeroPoint) * scale, as f32. */
export function dequantize(x: Tensor, options: { scale: PerChannel; zeroPoint?: PerChannel }): Tensor {
  return affine(x, check.options(options, ['scale', 'zeroPoint']));
}
