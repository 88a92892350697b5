// ONNX's types of elements: how each is stored in a file, computed on the host, and held on a device.
import type { DType } from 'webgemm';

const TYPES = {
  float32: { code: 1, dtype: 'f32', array: Float32Array },
  uint8: { code: 2, dtype: 'u8', array: Uint8Array },
  int8: { code: 3, dtype: 'i8', array: Int8Array },
  int16: { code: 5, dtype: 'i16', array: Int16Array },
  int32: { code: 6, dtype: 'i32', array: Int32Array },
  int64: { code: 7, dtype: 'i32', array: BigInt64Array },
  bool: { code: 9, dtype: 'u8', array: Uint8Array },
  float16: { code: 10, dtype: 'f16', array: Uint16Array },
  // Only the host computes with it.
  float64: { code: 11, dtype: 'f32', array: Float64Array },
  uint32: { code: 12, dtype: 'u32', array: Uint32Array },
  // These are two to a byte in a file, and one on a device.
  uint4: { code: 21, dtype: 'u8', array: Uint8Array },
  int4: { code: 22, dtype: 'i8', array: Int8Array },
} as const satisfies Record<string, { code: number; dtype: DType; array: unknown }>;

/** The names are onnxruntime-web's. */
export type ElementType = keyof typeof TYPES;

const OTHER_TYPES: Record<number, string | undefined> = {
  4: 'uint16',
  8: 'string',
  13: 'uint64',
  14: 'complex64',
  15: 'complex128',
  16: 'bfloat16',
  17: 'float8e4m3fn',
  18: 'float8e4m3fnuz',
  19: 'float8e5m2',
  20: 'float8e5m2fnuz',
  23: 'float4e2m1',
  24: 'float8e8m0',
  25: 'uint2',
  26: 'int2',
};

const BY_CODE = new Map(Object.entries(TYPES).map(([name, { code }]) => [code as number, name as ElementType]));

export const typeOfCode = (code: number): ElementType | undefined => BY_CODE.get(code);
export const nameOfOtherType = (code: number): string => OTHER_TYPES[code] ?? `number ${code}`;

export const dtypeOf = (type: ElementType): DType => TYPES[type].dtype;
export const isFloat = (type: ElementType): boolean => type.startsWith('float');
export const isNibble = (type: ElementType): boolean => type.endsWith('int4');

export const byteLengthOf = (type: ElementType, count: number): number =>
  isNibble(type) ? Math.ceil(count / 2) : count * TYPES[type].array.BYTES_PER_ELEMENT;

export const [INT32_MIN, INT32_MAX] = [-(2 ** 31), 2 ** 31 - 1];

/** How an int64 is held on a device. */
export const saturate = (value: number): number => Math.min(Math.max(value, INT32_MIN), INT32_MAX);

/** To nearest, with ties to even. */
function roundToHalf(value: number): number {
  const magnitude = Math.abs(value);
  if (magnitude >= 65_520) return value * Infinity;
  // Beside this, a double has just the places that an f16 of this size has.
  const rounder = 2 ** (Math.floor(Math.log2(Math.max(magnitude, 2 ** -14))) + 42);
  return Math.sign(value) * (magnitude + rounder - rounder);
}

/** The value that a type holds in the place of a number. */
export function fitTo(type: ElementType): (value: number) => number {
  if (type === 'bool') return (value) => Number(value !== 0);
  if (type === 'int64') return (value) => Math.min(Math.max(Math.trunc(value) || 0, -(2 ** 63)), 2 ** 63);
  if (type === 'float16') return roundToHalf;
  const cell = new TYPES[type].array(1);
  return (value) => {
    cell[0] = value;
    return cell[0];
  };
}

/** As a device casts: a float saturates, and so does an int64, which it holds as an i32. Other integers wrap. */
export function castTo(from: ElementType, type: ElementType): (value: number) => number {
  const fit = fitTo(type);
  if (isFloat(type) || type === 'bool' || type === 'int64') return fit;
  if (!isFloat(from)) return from === 'int64' && type === 'int32' ? saturate : fit;
  const count = 256 ** byteLengthOf(type, 1);
  const least = type.startsWith('u') ? 0 : -count / 2;
  return (value) => fit(Math.min(Math.max(value, least), least + count - 1));
}

type ArrayOf<T extends ElementType> = InstanceType<(typeof TYPES)[T]['array']>;

/** The elements as they are stored, with f16 as its bits. Bytes that are not aligned are copied. */
export function viewAs<T extends ElementType>(type: T, bytes: Uint8Array): ArrayOf<T> {
  const { array } = TYPES[type];
  const aligned = bytes.byteOffset % array.BYTES_PER_ELEMENT === 0 ? bytes : new Uint8Array(bytes);
  const length = bytes.length / array.BYTES_PER_ELEMENT;
  return new array(aligned.buffer as ArrayBuffer, aligned.byteOffset, length) as ArrayOf<T>;
}

function halfToNumber(bits: number): number {
  const [sign, exponent, fraction] = [bits >> 15 ? -1 : 1, (bits >> 10) & 31, (bits & 1023) / 1024];
  if (exponent === 31) return fraction ? NaN : sign * Infinity;
  return sign * (exponent ? (1 + fraction) * 2 ** (exponent - 15) : fraction * 2 ** -14);
}

/** One byte for each of `count` values of 4 bits, which fill their bytes from the low bits. */
export function unpackNibbles(type: ElementType, bytes: Uint8Array, count: number): Uint8Array {
  const signBit = type === 'int4' ? 8 : 0;
  return new Uint8Array(count).map((_, i) => (((bytes[i >> 1]! >> (4 * (i & 1))) & 15) ^ signBit) - signBit);
}

export function decode(type: ElementType, bytes: Uint8Array, count: number): number[] {
  const stored: ArrayLike<number | bigint> = viewAs(type, isNibble(type) ? unpackNibbles(type, bytes, count) : bytes);
  const numbers = Array.from(stored, Number);
  return type === 'float16' ? numbers.map(halfToNumber) : numbers;
}

/** The greatest int64 is no JavaScript number, and reads as one more. */
const toInt64 = (value: number): bigint => (value >= 2 ** 63 ? 2n ** 63n - 1n : BigInt(value));

/** For all types but f16 and those of 4 bits. */
export function encode(type: ElementType, numbers: readonly number[]): Uint8Array<ArrayBuffer> {
  const array = type === 'int64' ? BigInt64Array.from(numbers, toInt64) : new TYPES[type].array(numbers);
  return new Uint8Array(array.buffer);
}

/** Gives `beyond` of each value that an i32 cannot hold. */
export function narrowInt64(bytes: Uint8Array, beyond: (value: bigint, index: number) => number): Int32Array {
  const halves = viewAs('int32', bytes);
  const narrow = new Int32Array(halves.length / 2);
  for (let i = 0; i < narrow.length; i++) {
    const [low, high] = [halves[2 * i]!, halves[2 * i + 1]!];
    narrow[i] = high === low >> 31 ? low : beyond((BigInt(high) << 32n) + BigInt(low >>> 0), i);
  }
  return narrow;
}
