// Matrix products.
import { SEMIRINGS } from '#codes';
import { Call } from '../call.js';
import * as check from '../check.js';
import type { Activation, PerChannel, Tensor, Weights } from '../types.js';
import { activationCode, integerResultType } from './epilogue.js';

const EPILOGUE_OPTIONS = ['alpha', 'beta', 'c', 'bias', 'activation'] as const;
const MATMUL_OPTIONS = ['transposeA', 'transposeB', ...EPILOGUE_OPTIONS, 'compute', 'semiring'] as const;
const computeType = check.oneOf('f32', 'int8');
const semiringName = check.oneOf('sum-product', 'min-sum', 'max-sum');

/** Only the usual semiring has an epilogue. */
function semiringCode(given: Partial<Record<(typeof MATMUL_OPTIONS)[number], unknown>>): number {
  const semiring = check.optional(semiringName, 'semiring', given.semiring) ?? 'sum-product';
  const refused = semiring !== 'sum-product' && EPILOGUE_OPTIONS.find((name) => given[name] !== undefined);
  if (refused) check.absent(refused, given[refused], `semiring is '${semiring}'`);
  return SEMIRINGS[semiring];
}

/**
 * activation(alpha * a @ b + beta * c + bias), in one kernel. Batches and 1-D operands are as in NumPy.
 * f32 and f16 may be mixed, and the result has a's dtype.
 */
export function matmul(
  a: Tensor,
  b: Tensor | Weights,
  options?: {
    transposeA?: boolean;
    /** Weights refuse it. */
    transposeB?: boolean;
    /** 1 by default. */
    alpha?: number;
    /** 1 by default. With 0, `c` is never read. */
    beta?: number;
    /** Broadcasts to the result. */
    c?: Tensor;
    /** Broadcasts to the result. */
    bias?: Tensor;
    activation?: Activation;
    /** 'int8' allows rounding `a` to 8 bits where that is faster, which takes quantized weights. 'f32' by default. */
    compute?: 'f32' | 'int8';
    /**
     * 'min-sum' gives the least of a[i, k] + b[k, j] over k, and 'max-sum' the greatest. They honour infinities, and give
     * one if k is 0. They refuse Weights, `alpha`, `beta`, `c`, `bias` and `activation`. 'sum-product' by default.
     */
    semiring?: 'sum-product' | 'min-sum' | 'max-sum';
  },
): Tensor {
  const [call, given] = [new Call('matmul', 'a', a), check.options(options, MATMUL_OPTIONS)];
  return call.make(
    'matmul',
    call.tensor('a', a),
    call.tensorOrWeights('b', b),
    check.optional(check.boolean, 'transposeA', given.transposeA) ?? false,
    check.optional(check.boolean, 'transposeB', given.transposeB) ?? false,
    check.optional(check.finite, 'alpha', given.alpha) ?? 1,
    check.optional(check.finite, 'beta', given.beta) ?? 1,
    call.optional('c', given.c),
    call.optional('bias', given.bias),
    activationCode(given.activation),
    check.optional(computeType, 'compute', given.compute) === 'int8',
    semiringCode(given),
  );
}

/** For each mode, the options that may be tensors, and the one integer. */
const REQUANTIZE_OPTIONS = {
  'fixed-point': { perChannel: ['multiplier', 'exponent'], integer: 'zeroPoint' },
  integer: { perChannel: ['multiplier', 'offset'], integer: 'shift' },
  float: { perChannel: ['scale'], integer: 'zeroPoint' },
} as const;
const requantizeMode = check.oneOf('fixed-point', 'integer', 'float');

/** The option with its own fields, checked. */
function readRequantize(call: Call, value: unknown): { mode: string } {
  const mode = requantizeMode('requantize.mode', check.record('requantize', value).mode);
  const { perChannel, integer } = REQUANTIZE_OPTIONS[mode];
  const given = check.options(value, ['mode', ...perChannel, integer], 'requantize');
  const pairs = perChannel.map((key) => [key, call.pair(`requantize.${key}`, given[key])] as const);
  const { [integer]: number = integer === 'zeroPoint' ? 0 : undefined } = given;
  return { mode, ...Object.fromEntries(pairs), [integer]: check.integer(`requantize.${integer}`, number) };
}

function readTanh(name: string, value: unknown): Float64Array {
  const { zeroPoint = 0, amplitude } = check.options(value, ['amplitude', 'zeroPoint'], name);
  return Float64Array.of(check.integer(`${name}.zeroPoint`, zeroPoint), check.integer(`${name}.amplitude`, amplitude));
}

/**
 * (a - aZeroPoint) @ (b - bZeroPoint), exact in i32, for u8 or i8 on either side. Then, in this order and in the same
 * kernel: bias, requantize, tanh, clamp, and a saturating cast to `dtype`. Batches and 1-D operands are as in `matmul`.
 * 'int8' Weights bring their own zero points, and their scales are not applied.
 */
export function matmulInteger(
  a: Tensor,
  b: Tensor | Weights,
  options?: {
    /** Of any integer dtype. It may lie outside the range of the operand. */
    aZeroPoint?: PerChannel;
    bZeroPoint?: PerChannel;
    /** Integers that broadcast to the result. */
    bias?: Tensor;
    /**
     * 'fixed-point' is x * multiplier * 2^(exponent - 31) + zeroPoint, and 'integer' is
     * (x + offset) * multiplier / 2^shift; both equal gemmlowp bit for bit. 'float' is ONNX QLinearMatMul's
     * x * scale + zeroPoint, which is rounded with ties to even unless `dtype` is 'f32'.
     */
    requantize?:
      | { mode: 'fixed-point'; multiplier: PerChannel; exponent: PerChannel; zeroPoint?: number }
      | { mode: 'integer'; offset: PerChannel; multiplier: PerChannel; shift: number }
      | { mode: 'float'; scale: PerChannel; zeroPoint?: number };
    /**
     * gemmlowp's stage, bit for bit: about zeroPoint + amplitude * tanh((x - zeroPoint) / amplitude), of an integer x.
     * `zeroPoint` is 0 by default.
     */
    tanh?: { amplitude: number; zeroPoint?: number };
    clamp?: readonly [min: number, max: number];
    /** 'i32' by default. */
    dtype?: 'i32' | 'i16' | 'i8' | 'u8' | 'f32';
  },
): Tensor {
  const call = new Call('matmulInteger', 'a', a);
  const given = check.options(options, ['aZeroPoint', 'bZeroPoint', 'bias', 'requantize', 'tanh', 'clamp', 'dtype']);
  const { aZeroPoint = 0, bZeroPoint, requantize, clamp = [-Infinity, Infinity] } = given;
  const bounds = check.list('clamp', clamp, check.number, '[min, max]');
  if (bounds.length !== 2) throw check.invalid('clamp', clamp, '[min, max]');
  return call.make(
    'matmulInteger',
    call.tensor('a', a),
    call.tensorOrWeights('b', b),
    call.pair('aZeroPoint', aZeroPoint),
    bZeroPoint === undefined ? undefined : call.pair('bZeroPoint', bZeroPoint),
    call.optional('bias', given.bias),
    requantize === undefined ? undefined : readRequantize(call, requantize),
    check.optional(readTanh, 'tanh', given.tanh),
    bounds[0]!,
    bounds[1]!,
    check.optional(integerResultType, 'dtype', given.dtype) ?? 'i32',
  );
}
