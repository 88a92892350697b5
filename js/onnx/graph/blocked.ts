// Rearranges a matrix that DequantizeLinear scales in blocks, into the form of MatMulNBits.
import type { WeightsSource } from 'webgemm';
import { decode, isNibble, unpackNibbles } from '../values/elements.js';
import { haveSameItems, type Value } from '../values/value.js';

const BLOCK_SIZES = [16, 32, 64, 128, 256];
const CODE_TYPES = ['int4', 'uint4', 'int8', 'uint8'];

/** One byte for each code. A device holds them so already. */
async function codesOf(value: Value): Promise<Uint8Array> {
  const bytes = await value.bytes();
  return bytes.length < value.count ? unpackNibbles(value.type, bytes, value.count) : bytes;
}

interface Parts {
  codes: Value;
  scale: Value;
  zero: Value | undefined;
}

export async function blockedSource(
  { codes, scale, zero }: Parts,
  layout: string,
  blockSize: number,
): Promise<WeightsSource | undefined> {
  if (codes.rank !== 2 || codes.count === 0 || !CODE_TYPES.includes(codes.type)) return undefined;
  const [k, n] = ['k', 'n'].map((axis) => codes.dims[layout.indexOf(axis)]) as [number, number];
  const blocks = Math.ceil(k / blockSize);
  const isForEachBlock = ({ dims }: Value) => haveSameItems(dims, codes.dims.with(layout.indexOf('k'), blocks));
  if (!BLOCK_SIZES.includes(blockSize) || !isForEachBlock(scale) || (zero && !isForEachBlock(zero))) return undefined;

  const bits = isNibble(codes.type) ? 4 : 8;
  // That form has no signed codes, so they and their zero points move up by half their range.
  const offset = codes.type.startsWith('u') ? 0 : 2 ** (bits - 1);
  const unsigned = (code: number) => (code + offset) & (2 ** bits - 1);
  const placeOf = (row: number, column: number, rows: number) =>
    layout === 'kn' ? row * n + column : column * rows + row;
  const byColumn = (values: ArrayLike<number>) =>
    new Float32Array(n * blocks).map((_, i) => values[placeOf(i % blocks, Math.floor(i / blocks), blocks)]!);

  const [given, data] = [await codesOf(codes), new Uint8Array((n * blocks * blockSize * bits) / 8)];
  for (let row = 0; row < k; row++) {
    for (let column = 0; column < n; column++) {
      const bit = (column * blocks * blockSize + row) * bits;
      data[Math.floor(bit / 8)]! |= unsigned(given[placeOf(row, column, k)]!) << (bit % 8);
    }
  }
  const scales = byColumn(decode(scale.type, await scale.bytes(), scale.count));
  const zeroPoints = zero ? byColumn((await codesOf(zero)).map(unsigned)) : offset;
  return { format: 'matmul-nbits', k, n, bits, blockSize, data, scales, zeroPoints };
}
