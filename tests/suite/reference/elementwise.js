// Reference elementwise operations, activations and casts.
import { broadcastShapes, spread } from './layout.js';
import { clamp, EPSILON, isFloat, plain, Plain, RANGES, roundToEven, STORE } from './plain.js';

/** 1 - erf(x), with a small relative error in the tail too. */
function erfc(x) {
  if (x < 0) return 2 - erfc(-x);
  const bell = Math.exp(-x * x) / Math.sqrt(Math.PI);
  if (x > 2) {
    let fraction = x;
    for (let n = 60; n > 0; n--) fraction = x + n / 2 / fraction;
    return bell / fraction;
  }
  let series = 0;
  for (let n = 1, term = x; term > 1e-18 * series; n++) {
    series += term;
    term *= (2 * x * x) / (2 * n + 1);
  }
  return 1 - 2 * bell * series;
}

const logistic = (x) => 1 / (1 + Math.exp(-x));
const ramp = (x, alpha, beta) => clamp(alpha * x + beta, 0, 1);

export const ACTIVATIONS = {
  relu: (x) => Math.max(x, 0),
  relu6: (x) => clamp(x, 0, 6),
  gelu: (x) => 0.5 * x * erfc(-x / Math.SQRT2),
  'gelu-tanh': (x) => x * logistic(2 * Math.sqrt(2 / Math.PI) * (x + 0.044715 * x ** 3)),
  silu: (x) => x * logistic(x),
  sigmoid: logistic,
  tanh: Math.tanh,
  'hard-swish': (x) => x * ramp(x, 1 / 6, 0.5),
};
/** Some take the options of their operation. */
export const FUNCTIONS = {
  ...ACTIVATIONS,
  neg: (x) => -x,
  abs: Math.abs,
  exp: Math.exp,
  log: Math.log,
  sqrt: Math.sqrt,
  reciprocal: (x) => 1 / x,
  erf: (x) => (Math.abs(x) < 1e-6 ? (2 * x) / Math.sqrt(Math.PI) : 1 - erfc(x)),
  sin: Math.sin,
  cos: Math.cos,
  atan: Math.atan,
  floor: Math.floor,
  ceil: Math.ceil,
  round: roundToEven,
  sign: Math.sign,
  softplus: (x) => Math.max(x, 0) + Math.log1p(Math.exp(-Math.abs(x))),
  leakyRelu: (x, { alpha = 0.01 } = {}) => (x < 0 ? alpha * x : x),
  elu: (x, { alpha = 1 } = {}) => (x < 0 ? alpha * Math.expm1(x) : x),
  hardSigmoid: (x, { alpha = 1 / 6, beta = 0.5 } = {}) => ramp(x, alpha, beta),
};
const EXACT = new Set(['neg', 'abs', 'relu', 'relu6', 'floor', 'ceil', 'round', 'sign']);
const RELATIVE = new Set(['exp', 'sqrt', 'reciprocal', 'erf', 'atan', 'softplus', 'leakyRelu', 'elu']);

/** Applies a function to an input, or to an unrounded result. The accuracy cases hold each to tighter bounds. */
export function applyFunction(name, x, options) {
  if (name === undefined) return x;
  const data = x.data.map((value) => FUNCTIONS[name](value, options));
  if (!isFloat(x.dtype)) return plain(x.shape, x.dtype, data);
  const ownError = (value) => (EXACT.has(name) ? 0 : 1e-5 * Math.abs(value) + (RELATIVE.has(name) ? 1e-37 : 2e-6));
  // No activation is steeper than 1.5.
  return new Plain(
    x.shape,
    x.dtype,
    data,
    data.map((value, i) => ownError(value) + 1.5 * (x.slack?.[i] ?? 0)),
  );
}

export const UNARY = Object.fromEntries(
  Object.keys(FUNCTIONS)
    .filter((name) => !name.startsWith('gelu'))
    .map((name) => [name.replace('-swish', 'Swish'), (x, options = {}) => applyFunction(name, x, options)]),
);
export const gelu = (x, options) => applyFunction(options?.approximate === 'tanh' ? 'gelu-tanh' : 'gelu', x);

const oneRounding = (value) => (Math.fround(value) === value ? 0 : 2 * EPSILON * Math.abs(value));

/** The dtype that two tensors or numbers share, and their values, broadcast with each other and with `least`. */
export function operandsOf(a, b, least = []) {
  const dtypes = [a.dtype, b.dtype].filter(Boolean);
  const dtype = dtypes.includes('f32') ? 'f32' : (dtypes[0] ?? 'f32');
  const shape = [a.shape ?? [], b.shape ?? []].reduce((so, own) => broadcastShapes(so, own), least);
  const [left, right] = [a, b].map((x) =>
    spread(typeof x === 'number' ? STORE[isFloat(dtype) ? 'f32' : dtype](x) : x, shape),
  );
  return { shape, dtype, left, right };
}

function binary(real, error = oneRounding, integer = real) {
  return (a, b) => {
    const { shape, dtype, left, right } = operandsOf(a, b);
    if (!isFloat(dtype)) return plain(shape, dtype, (i) => integer(left[i], right[i]));
    const data = left.map((value, i) => real(value, right[i]));
    return new Plain(shape, dtype, data, data.map(error));
  };
}

/** With the sign of b. */
const modulo = (a, b) => (a % b !== 0 && a < 0 !== b < 0 ? (a % b) + b : a % b);
const unlessByZero = (divide) => (a, b) => (b === 0 ? 0 : divide(a, b));

export const BINARY = {
  add: binary((a, b) => a + b),
  sub: binary((a, b) => a - b),
  mul: binary((a, b) => a * b, oneRounding, Math.imul),
  div: binary(
    (a, b) => a / b,
    (value) => 6 * EPSILON * Math.abs(value),
    unlessByZero((a, b) => Math.trunc(a / b)),
  ),
  mod: binary(modulo, oneRounding, unlessByZero(modulo)),
  fmod: binary(
    (a, b) => a % b,
    oneRounding,
    unlessByZero((a, b) => a % b),
  ),
  maximum: binary(Math.max),
  minimum: binary(Math.min),
  pow: binary(Math.pow, (value) => 64 * EPSILON * Math.abs(value)),
};

export function clampBetween(x, min, max) {
  const [least, greatest] = [min, max].map((bound) => spread(bound, x.shape));
  return new Plain(
    x.shape,
    x.dtype,
    x.data.map((value, i) => clamp(value, least[i], greatest[i])),
  );
}

export function cast(x, dtype) {
  const saturates = isFloat(x.dtype) && !isFloat(dtype);
  return plain(
    x.shape,
    dtype,
    saturates ? x.data.map((value) => clamp(Math.trunc(value) || 0, ...RANGES[dtype])) : x.data,
  );
}

/** How far an integer rounded from `scaled` may be off: 1 near a tie, unless `scale` makes the arithmetic exact. */
export function tieSlack(scaled, scale) {
  if (Number.isInteger(Math.log2(scale)) && Math.fround(scaled) === scaled) return 0;
  return Math.abs(scaled - Math.floor(scaled) - 0.5) <= 8 * EPSILON * Math.abs(scaled) ? 1 : 0;
}

export function quantize(x, { scale, zeroPoint = 0, dtype }) {
  const [scales, zeros] = [spread(scale, x.shape).map(Math.fround), spread(zeroPoint, x.shape)];
  const scaled = x.data.map((value, i) => value / scales[i]);
  const data = scaled.map((value, i) => clamp(roundToEven(value) + zeros[i], ...RANGES[dtype]));
  return new Plain(
    x.shape,
    dtype,
    data,
    scaled.map((value, i) => tieSlack(value, scales[i])),
  );
}

export function dequantize(x, { scale, zeroPoint = 0 }) {
  const [scales, zeros] = [spread(scale, x.shape).map(Math.fround), spread(zeroPoint, x.shape)];
  const data = x.data.map((code, i) => (code - zeros[i]) * scales[i]);
  return new Plain(x.shape, 'f32', data, data.map(oneRounding));
}
