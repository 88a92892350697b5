// Reductions, top-k and the normalizations.
import { NORMALIZATIONS, REDUCTIONS } from '#codes';
import { Call } from '../call.js';
import * as check from '../check.js';
import type { Reduction, Tensor } from '../types.js';

const REDUCTION_OPTIONS = ['axis', 'keepDims'] as const;
const oneAxis: typeof check.axes = (name, value) => Float64Array.of(check.integer(name, value));

const reduction =
  (name: keyof typeof REDUCTIONS, axes = check.axes): Reduction =>
  (x, options) => {
    const [call, { axis, keepDims }] = [new Call(name, 'x', x), check.options(options, REDUCTION_OPTIONS)];
    const keep = check.optional(check.boolean, 'keepDims', keepDims) ?? false;
    return call.make('reduce', REDUCTIONS[name], call.tensor('x', x), check.optional(axes, 'axis', axis), keep);
  };

/** The sum. i8, u8 and i16 give i32, here and in `prod`, `l1`, `sumSquare` and `maxAbs`. */
export const sum: Reduction = reduction('sum');
/** The product. */
export const prod: Reduction = reduction('prod');
/** The mean, for floats. */
export const mean: Reduction = reduction('mean');
/** The greatest value. NaN wins. */
export const max: Reduction = reduction('max');
/** The least value. NaN wins. */
export const min: Reduction = reduction('min');
/** The greatest magnitude. NaN wins. */
export const maxAbs: Reduction = reduction('maxAbs');
/** The sum of magnitudes. */
export const l1: Reduction = reduction('l1');
/** The square root of the sum of squares, for floats. */
export const l2: Reduction = reduction('l2');
/** The sum of squares. */
export const sumSquare: Reduction = reduction('sumSquare');
/** log(sum(exp(x))), without overflow, for floats. */
export const logSumExp: Reduction = reduction('logSumExp');
/** Whether any value is not zero, as u8: 0 or 1. NaN is not zero. */
export const any: Reduction = reduction('any');
/** Whether no value is zero, as u8: 0 or 1. NaN is not zero. */
export const all: Reduction = reduction('all');

/** The i32 index of the first greatest value; NaN wins. Without `axis`, it indexes the flattened tensor. */
export function argmax(x: Tensor, options?: { axis?: number; keepDims?: boolean }): Tensor {
  return reduction('argmax', oneAxis)(x, options);
}

/** The i32 index of the first least value; NaN wins. Without `axis`, it indexes the flattened tensor. */
export function argmin(x: Tensor, options?: { axis?: number; keepDims?: boolean }): Tensor {
  return reduction('argmin', oneAxis)(x, options);
}

/**
 * The running sum along an axis, the last by default, with the dtype of `sum`. `exclusive` leaves each element out of its
 * own sum, and `reverse` starts from the end.
 */
export function cumsum(x: Tensor, options?: { axis?: number; exclusive?: boolean; reverse?: boolean }): Tensor {
  const call = new Call('cumsum', 'x', x);
  const { axis = -1, exclusive = false, reverse = false } = check.options(options, ['axis', 'exclusive', 'reverse']);
  return call.make(
    'cumsum',
    call.tensor('x', x),
    check.integer('axis', axis),
    check.boolean('exclusive', exclusive),
    check.boolean('reverse', reverse),
  );
}

/** The `k` largest values (or least) along an axis, the last by default: best first, with their i32 indices. */
export function topK(
  x: Tensor,
  k: number,
  options?: { axis?: number; largest?: boolean },
): { values: Tensor; indices: Tensor } {
  const [call, { axis = -1, largest = true }] = [new Call('topK', 'x', x), check.options(options, ['axis', 'largest'])];
  const args = [
    call.tensor('x', x),
    check.integer('k', k),
    check.integer('axis', axis),
    check.boolean('largest', largest),
  ] as const;
  const [values, indices] = call.confirm().call('topK', ...args);
  return { values: call.result(values!), indices: call.result(indices!) };
}

/** softmax(scale * x + mask) along an axis, the last by default. The mask broadcasts; a row of -Infinity gives zeros. */
export function softmax(x: Tensor, options?: { axis?: number; scale?: number; mask?: Tensor }): Tensor {
  const [call, { axis = -1, scale = 1, mask }] = [
    new Call('softmax', 'x', x),
    check.options(options, ['axis', 'scale', 'mask']),
  ];
  return call.make(
    'normalize',
    NORMALIZATIONS.softmax,
    call.tensor('x', x),
    oneAxis('axis', axis),
    undefined,
    check.finite('scale', scale),
    call.optional('mask', mask),
    0,
  );
}

/** log(softmax(x)) along an axis, the last by default. A large offset costs it no accuracy. */
export function logSoftmax(x: Tensor, options?: { axis?: number }): Tensor {
  const [call, { axis = -1 }] = [new Call('logSoftmax', 'x', x), check.options(options, ['axis'])];
  return call.make('logSoftmax', call.tensor('x', x), check.integer('axis', axis));
}

/** x / max(norm, epsilon), over the last axis by default. The norm is L2 unless `p` is 1, and `epsilon` defaults to 1e-12. */
export function normalize(
  x: Tensor,
  options?: { axis?: number | readonly number[]; p?: 1 | 2; epsilon?: number },
): Tensor {
  const call = new Call('normalize', 'x', x);
  const { axis = -1, p = 2, epsilon = 1e-12 } = check.options(options, ['axis', 'p', 'epsilon']);
  if (p !== 1 && p !== 2) throw check.invalid('p', p, '1 or 2');
  const id = call.tensor('x', x);
  return call.make('unitLength', id, check.axes('axis', axis), REDUCTIONS[`l${p}`], check.finite('epsilon', epsilon));
}

function norm(
  name: keyof typeof NORMALIZATIONS,
  x: Tensor,
  given: Partial<Record<'axis' | 'scale' | 'bias' | 'epsilon', unknown>>,
): Tensor {
  const [call, { axis = -1, scale, bias, epsilon = 1e-5 }] = [new Call(name, 'x', x), given];
  return call.make(
    'normalize',
    NORMALIZATIONS[name],
    call.tensor('x', x),
    check.axes('axis', axis),
    call.optional('scale', scale),
    1,
    call.optional('bias', bias),
    check.finite('epsilon', epsilon),
  );
}

/**
 * (x - mean) / sqrt(variance + epsilon) * scale + bias, over the last axis by default.
 * `scale` and `bias` broadcast against x, and `epsilon` defaults to 1e-5.
 */
export function layerNorm(
  x: Tensor,
  options?: { axis?: number | readonly number[]; scale?: Tensor; bias?: Tensor; epsilon?: number },
): Tensor {
  return norm('layerNorm', x, check.options(options, ['axis', 'scale', 'bias', 'epsilon']));
}

/** x / sqrt(mean(x²) + epsilon) * scale, with the defaults of `layerNorm`. */
export function rmsNorm(
  x: Tensor,
  options?: { axis?: number | readonly number[]; scale?: Tensor; epsilon?: number },
): Tensor {
  return norm('rmsNorm', x, check.options(options, ['axis', 'scale', 'epsilon']));
}
