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

const unary =
  (name: keyof typeof FUNCTIONS): Unary =>
  (x) => {
    const call = new Call(name, 'x', x);
    return call.make('unary', FUNCTIONS[name], call.tensor('x', x));
  };

/** a + b. Integers wrap. */
export const add: Binary = binary('add');
/** a - b. Integers wrap. */
export const sub: Binary = binary('sub');
/** a * b. Integers wrap. */
export const mul: Binary = binary('mul');
/** a / b, for floats. */
export const div: Binary = binary('div');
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
