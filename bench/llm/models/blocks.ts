// Matrices in GGUF's blocks of 32 values: an f16 scale, and then the codes.

export const BLOCK = 32;
export const TYPES = {
  Q4_0: { id: 2, bits: 4, blockBytes: 18 },
  Q8_0: { id: 8, bits: 8, blockBytes: 34 },
} as const;
export type BlockType = keyof typeof TYPES;

/** n rows of k values. */
export interface Matrix {
  type: BlockType;
  n: number;
  k: number;
  data: Uint8Array;
}

export const bytesOf = (view: ArrayBufferView) => new Uint8Array(view.buffer, view.byteOffset, view.byteLength);
export const rowBytes = (type: BlockType, k: number) => (k / BLOCK) * TYPES[type].blockBytes;

/** The bits of the nearest f16, for a value within its range. */
export function toHalf(value: number): number {
  const exponent = Math.max(-14, Math.floor(Math.log2(Math.abs(value))));
  return (value < 0 ? 0x8000 : 0) + (exponent + 14) * 1024 + Math.round(Math.abs(value) * 2 ** (10 - exponent));
}

export function fromHalf(bits: number): number {
  const [exponent, fraction] = [(bits >> 10) & 31, bits & 1023];
  return (bits >> 15 ? -1 : 1) * (exponent ? 1024 + fraction : 2 * fraction) * 2 ** (exponent - 25);
}

/** Rounds to the nearest codes, with the scales that llama.cpp's quantizer takes. */
export function quantize(values: Float32Array, k: number, type: BlockType): Matrix {
  const n = values.length / k;
  const data = Buffer.alloc(n * rowBytes(type, k));
  for (let from = 0, at = 0; from < values.length; from += BLOCK, at += TYPES[type].blockBytes) {
    let peak = 0;
    for (let i = from; i < from + BLOCK; i++) if (Math.abs(values[i]!) > Math.abs(peak)) peak = values[i]!;
    const scale = type === 'Q4_0' ? peak / -8 : Math.abs(peak) / 127;
    data.writeUInt16LE(toHalf(scale), at);
    for (let i = 0; i < BLOCK; i++) {
      const code = scale && Math.round(values[from + i]! / scale);
      if (type === 'Q8_0') data[at + 2 + i] = code;
      else data[at + 2 + (i % 16)]! |= Math.min(code + 8, 15) << (i < 16 ? 0 : 4);
    }
  }
  return { type, n, k, data };
}

/** The same numbers as MatMulNBits holds them: unsigned codes in order, and the scales' bits apart. */
export function splitBlocks({ type, data }: Matrix): { codes: Uint8Array; scales: Uint16Array } {
  const { blockBytes } = TYPES[type];
  const scales = new Uint16Array(data.length / blockBytes);
  const codes = new Uint8Array(data.length - scales.byteLength);
  for (let block = 0; block < scales.length; block++) {
    const [from, to] = [block * blockBytes + 2, block * (blockBytes - 2)];
    scales[block] = data[from - 2]! | (data[from - 1]! << 8);
    if (type === 'Q8_0') {
      for (let i = 0; i < BLOCK; i++) codes[to + i] = data[from + i]! ^ 128;
      continue;
    }
    for (let i = 0; i < 8; i++) {
      const even = data[from + 2 * i]!;
      const odd = data[from + 2 * i + 1]!;
      codes[to + i] = (even & 15) | (odd << 4);
      codes[to + 8 + i] = (even >> 4) | (odd & 240);
    }
  }
  return { codes, scales };
}

export function dequantize(matrix: Matrix): Float32Array {
  const { codes, scales } = splitBlocks(matrix);
  const steps = Float32Array.from(scales, fromHalf);
  const values = new Float32Array(matrix.n * matrix.k);
  for (let i = 0; i < values.length; i++) {
    const code = matrix.type === 'Q8_0' ? codes[i]! - 128 : ((codes[i >> 1]! >> (4 * (i & 1))) & 15) - 8;
    values[i] = code * steps[i >> 5]!;
  }
  return values;
}
