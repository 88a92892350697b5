// The reference integer product, with its output stages in BigInt.
import { tieSlack } from './elementwise.js';
import { spread } from './layout.js';
import { clamp, EPSILON, Plain, PlainWeights, RANGES, roundToEven } from './plain.js';
import { pairUp } from './products.js';

const wrap = (value) => BigInt.asIntN(32, value);
const saturate = (value) => BigInt(clamp(Number(value), ...RANGES.i32));

/** value / 2^shift, to nearest, ties away from zero. */
function divideByPowerOfTwo(value, shift) {
  if (value < 0n) return -divideByPowerOfTwo(-value, shift);
  return (2n * value + (1n << shift)) >> (shift + 1n);
}

/** Each stage takes a sum and that output's parameters, and gives a value and its slack. */
const STAGES = {
  'fixed-point'(sum, { multiplier, exponent, zeroPoint = 0 }) {
    const raised = saturate(BigInt(sum) << BigInt(Math.max(exponent, 0)));
    const high = saturate((raised * BigInt(multiplier) + (1n << 30n)) >> 31n);
    return [Number(wrap(divideByPowerOfTwo(high, BigInt(Math.max(-exponent, 0))) + BigInt(zeroPoint))), 0];
  },
  integer(sum, { offset, multiplier, shift }) {
    return [Number(divideByPowerOfTwo(wrap((BigInt(sum) + BigInt(offset)) * BigInt(multiplier)), BigInt(shift))), 0];
  },
  float(sum, { scale, zeroPoint = 0 }, dtype) {
    const scaled = sum * Math.fround(scale);
    if (dtype === 'f32') return [scaled + zeroPoint, 4 * EPSILON * (Math.abs(scaled) + Math.abs(zeroPoint))];
    return [roundToEven(scaled) + zeroPoint, tieSlack(scaled, scale)];
  },
};

export function matmulInteger(a, b, options = {}) {
  const { aZeroPoint = 0, bZeroPoint = 0, bias = 0, requantize, dtype = 'i32' } = options;
  const { shape, mapOutputs } = pairUp(a, b instanceof PlainWeights ? b.unscaled : b);
  const [aZeros, bZeros, biases] = [aZeroPoint, bZeroPoint, bias].map((x) => spread(x, shape));
  const sums = mapOutputs((row, column, i) => {
    let sum = biases[i] | 0;
    for (let k = 0; k < row.length; k++) sum = (sum + Math.imul(row[k] - aZeros[i], column[k] - bZeros[i])) | 0;
    return sum;
  });
  const { mode, ...parameters } = requantize ?? {};
  const given = Object.entries(parameters)
    .filter(([, x]) => x !== undefined)
    .map(([name, x]) => [name, spread(x, shape)]);
  const slack = new Float64Array(sums.length);
  const data = sums.map((sum, i) => {
    let value = sum;
    if (mode) [value, slack[i]] = STAGES[mode](sum, Object.fromEntries(given.map(([name, x]) => [name, x[i]])), dtype);
    if (options.clamp) value = clamp(value, ...options.clamp);
    return dtype === 'f32' ? value : clamp(value, ...RANGES[dtype]);
  });
  return new Plain(shape, dtype, data, slack);
}
