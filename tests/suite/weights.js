// Builds weights of any size in the formats that are simple to write, with values that f32 multiplies exactly.
import { concat, transpose } from './reference/layout.js';
import { ARRAYS, plain, PlainWeights } from './reference/plain.js';

const SCALES = [0.25, 0.5, -0.5, 1];
const inLayout = (matrix, layout) => new ARRAYS[matrix.dtype]((layout === 'nk' ? transpose(matrix) : matrix).data);

export function denseWeights(matrix, layout, quantize) {
  const [k, n] = matrix.shape;
  return new PlainWeights({ format: 'dense', k, n, layout, data: inLayout(matrix, layout), quantize }, matrix);
}

/** `each` is 'tensor' or 'column', for what one scale and zero point serve; without it there are none. */
export function int8Weights(random, codes, { layout = 'kn', each } = {}) {
  const { shape, dtype } = codes;
  const [k, n] = shape;
  const count = each === 'column' ? n : 1;
  const scales = each ? Float32Array.from(random.among([count], 'f32', SCALES).data) : [1];
  const zeros = each ? new ARRAYS[dtype](random.values([count], dtype).data) : [0];
  const given = (values) => each && (each === 'column' ? values : values[0]);
  const source = {
    format: 'int8',
    k,
    n,
    layout,
    data: inLayout(codes, layout),
    scales: given(scales),
    zeroPoints: given(zeros),
  };
  const unscaled = plain(shape, 'i32', (i) => codes.data[i] - zeros[i % count]);
  return new PlainWeights(
    source,
    plain(shape, 'f32', (i) => unscaled.data[i] * scales[i % count]),
    unscaled,
  );
}

/** `zeros` is 'absent', 'number', 'packed' or 'float'. The padding of the last block is random too. */
export function nbitsWeights(random, k, n, { bits = 4, blockSize = 32, zeros = 'absent' } = {}) {
  const blocks = Math.ceil(k / blockSize);
  const [rowBytes, zeroBytes] = [blocks * blockSize, blocks].map((count) => Math.ceil((count * bits) / 8));
  const unpack = (bytes, start, index) =>
    (bytes[start + ((index * bits) >> 3)] >> ((index * bits) & 7)) & ((1 << bits) - 1);
  const data = random.bytes(n * rowBytes);
  const scales = Float32Array.from(random.among([n, blocks], 'f32', SCALES).data);
  const zeroPoints = {
    absent: () => undefined,
    number: () => random.int(0, 2 ** bits - 1),
    packed: () => random.bytes(n * zeroBytes),
    float: () => scales.map(() => random.int(0, 2 ** bits) / 2),
  }[zeros]();
  const zeroAt = (column, block) => {
    if (zeros === 'packed') return unpack(zeroPoints, column * zeroBytes, block);
    return zeros === 'float' ? zeroPoints[column * blocks + block] : (zeroPoints ?? 1 << (bits - 1));
  };
  const matrix = plain([k, n], 'f32', (i) => {
    const [row, column] = [Math.floor(i / n), i % n];
    const block = Math.floor(row / blockSize);
    return (unpack(data, column * rowBytes, row) - zeroAt(column, block)) * scales[column * blocks + block];
  });
  return new PlainWeights({ format: 'matmul-nbits', k, n, data, bits, blockSize, scales, zeroPoints }, matrix);
}

/** Weights of one k, side by side. */
export const joinedWeights = (parts) =>
  new PlainWeights(
    parts.map(({ source }) => source),
    concat(
      parts.map(({ matrix }) => matrix),
      { axis: 1 },
    ),
  );

/** Each kind builds [k, n] weights. */
export const QUANTIZED = {
  q4: (random, k, n) => nbitsWeights(random, k, n),
  int8: (random, k, n) => int8Weights(random, random.values([k, n], 'i8')),
  'q4 with zero points': (random, k, n) => nbitsWeights(random, k, n, { blockSize: 16, zeros: 'packed' }),
  'q8 with zero points': (random, k, n) => nbitsWeights(random, k, n, { bits: 8, blockSize: 64, zeros: 'float' }),
  'uint8 by column': (random, k, n) =>
    int8Weights(random, random.values([k, n], 'u8'), { layout: 'nk', each: 'column' }),
  q2: (random, k, n) => nbitsWeights(random, k, n, { bits: 2, blockSize: 128, zeros: 'number' }),
};
