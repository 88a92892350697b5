// The reference's tensors and number formats: plain row-major float64, sharing nothing with the package.

export const ARRAYS = {
  f32: Float32Array,
  f16: Float32Array,
  i32: Int32Array,
  u32: Uint32Array,
  i16: Int16Array,
  i8: Int8Array,
  u8: Uint8Array,
};
export const RANGES = {
  i32: [-(2 ** 31), 2 ** 31 - 1],
  u32: [0, 2 ** 32 - 1],
  i16: [-32768, 32767],
  i8: [-128, 127],
  u8: [0, 255],
};
export const DTYPES = Object.keys(ARRAYS);
export const INTEGERS = Object.keys(RANGES);
/** The relative error of one rounding to f32. */
export const EPSILON = 2 ** -24;

export const isFloat = (dtype) => !(dtype in RANGES);
export const sizeOf = (shape) => shape.reduce((size, extent) => size * extent, 1);
export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
export const range = (length) => Array.from({ length }, (_, index) => index);

/** The largest magnitude. */
export function largest(values) {
  let most = 0;
  for (let i = 0; i < values.length; i++) most = Math.max(most, Math.abs(values[i]));
  return most;
}

export function roundToEven(value) {
  const nearest = Math.round(value);
  return nearest - value === 0.5 && nearest % 2 !== 0 ? nearest - 1 : nearest;
}

export function roundToHalf(value) {
  if (value === 0 || !Number.isFinite(value)) return value;
  if (Math.abs(value) >= 65520) return value * Infinity;
  const step = 2 ** (Math.max(Math.floor(Math.log2(Math.abs(value))), -14) - 10);
  return roundToEven(value / step) * step;
}

/** The value of 16 bits of IEEE half precision. */
export function halfFromBits(bits) {
  const [sign, exponent, fraction] = [bits >> 15 ? -1 : 1, (bits >> 10) & 31, bits & 1023];
  if (exponent === 31) return fraction ? NaN : sign * Infinity;
  return sign * (exponent ? (1024 + fraction) * 2 ** (exponent - 25) : fraction * 2 ** -24);
}

/** What each dtype keeps of a value: floats round and integers wrap. */
export const STORE = {
  f32: Math.fround,
  f16: (value) => roundToHalf(Math.fround(value)),
  i32: (value) => value | 0,
  u32: (value) => value >>> 0,
  i16: (value) => (value << 16) >> 16,
  i8: (value) => (value << 24) >> 24,
  u8: (value) => value & 255,
};

export class Plain {
  /**
   * The `data` of a float result is not yet rounded to its dtype. `slack` gives, for each element, how far the
   * package's f32 arithmetic may stray before that rounding; without it the result must be exact.
   */
  constructor(shape, dtype, data, slack) {
    Object.assign(this, { shape, dtype, data, slack });
    /** Set on views: `{ op, base, argument }`, so that the package can be made to take the same view. */
    this.view = undefined;
  }
}

/** An input: `values` is a list, or a function of the flat index. */
export function plain(shape, dtype, values) {
  const data = new Float64Array(sizeOf(shape));
  if (typeof values === 'function') for (let i = 0; i < data.length; i++) data[i] = values(i);
  else data.set(values);
  data.set(dtype === 'f16' ? data.map(STORE.f16) : new ARRAYS[dtype](data));
  return new Plain(shape, dtype, data);
}

export const filled = (shape, value, dtype = 'f32') => plain(shape, dtype, () => value);
export const vector = (values, dtype = 'f32') => plain([values.length], dtype, values);

/** Weights as the package gets them, with the [k, n] matrix they stand for and, for 'int8', its unscaled form. */
export class PlainWeights {
  constructor(source, matrix, unscaled) {
    Object.assign(this, { source, matrix, unscaled });
  }
}

/** The largest power of two, at most 1, that divides every value; 0 if that is too fine to be of use. */
export function grainOf(values) {
  let grain = 1;
  for (let i = 0; i < values.length; i++) {
    while (!Number.isInteger(values[i] / grain)) {
      grain /= 2;
      if (grain < 2 ** -10) return 0;
    }
  }
  return grain;
}

/** Whether f32 adds multiples of `grain` exactly, in any order, when their magnitudes total `magnitude`. */
export const addsExactly = (magnitude, grain) => magnitude < grain * 2 ** 24;

/** The error allowed in an f32 sum of `count` terms, relative to the total of their magnitudes. */
export const sumError = (count) => Math.min(count + 3, 8 + 4 * Math.sqrt(count)) * EPSILON;
