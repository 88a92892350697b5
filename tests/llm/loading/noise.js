// Seeded tensors of any stored type. Quantized ones are random codes under a fitting scale, so no quantizer is needed.
import { Random } from '../../suite/random.js';

const scratch = new DataView(new ArrayBuffer(4));

function floatBits(value) {
  scratch.setFloat32(0, value);
  return scratch.getUint32(0);
}

/** It rounds toward zero. */
function halfBits(value) {
  const sign = value < 0 ? 0x8000 : 0;
  if (Math.abs(value) < 2 ** -14) return sign | (Math.abs(value) * 2 ** 24);
  return sign | (((floatBits(value) & 0x7fffffff) >>> 13) - ((127 - 15) << 10));
}

const FLOATS = {
  F32: (values) => Float32Array.from(values),
  F16: (values) => Uint16Array.from(values, halfBits),
  BF16: (values) => Uint16Array.from(values, (value) => floatBits(value) >>> 16),
};

export const encodeFloats = (type, values) => new Uint8Array(FLOATS[type](values).buffer);

/** `spread` is that of random codes under a scale of 1. The f16 after the scale, times `centre`, centres them. */
const BLOCKS = {
  Q4_0: { values: 32, bytes: 18, scaleAt: 0, spread: 4.6 },
  Q5_0: { values: 32, bytes: 22, scaleAt: 0, spread: 9.2 },
  Q8_0: { values: 32, bytes: 34, scaleAt: 0, spread: 74 },
  Q2_K: { values: 256, bytes: 84, scaleAt: 80, spread: 14, centre: 1.5 },
  Q3_K: { values: 256, bytes: 110, scaleAt: 108, spread: 43 },
  Q4_K: { values: 256, bytes: 144, scaleAt: 0, spread: 260, centre: 7.5 },
  Q5_K: { values: 256, bytes: 176, scaleAt: 0, spread: 520, centre: 15.5 },
  Q6_K: { values: 256, bytes: 210, scaleAt: 208, spread: 1370 },
  IQ4_XS: { values: 256, bytes: 136, scaleAt: 0, spread: 1240 },
};

function randomBlocks(random, type, count, deviation) {
  const { values, bytes, scaleAt, spread, centre } = BLOCKS[type];
  const length = (count / values) * bytes;
  const words = new Uint32Array(Math.ceil(length / 4));
  for (let i = 0; i < words.length; i++) words[i] = random.real(0, 2 ** 32);
  const view = new DataView(words.buffer);
  for (let block = 0; block < length; block += bytes) {
    const scale = ((random.chance() ? 1 : -1) * random.real(0.5, 1.5) * deviation) / spread;
    view.setUint16(block + scaleAt, halfBits(scale), true);
    if (centre) view.setUint16(block + scaleAt + 2, halfBits(scale * centre), true);
  }
  return new Uint8Array(words.buffer, 0, length);
}

/** Floats that lose nothing as 4 bits: each 32 are multiples of one step, from -8 steps, which is the first, to 7. */
export function fourBitNoise(seed, type, count) {
  const random = new Random(seed);
  const values = new Float32Array(count).map((_, i) => (i % 32 === 0 ? -8 : random.int(-7, 7)) / 32);
  return encodeFloats(type, values);
}

/** The bytes of `count` values. Only floats can have a `mean`. */
export function noise(seed, type, count, deviation, mean = 0) {
  const random = new Random(seed);
  if (!FLOATS[type]) return randomBlocks(random, type, count, deviation);
  const reach = deviation * Math.sqrt(3);
  return encodeFloats(
    type,
    new Float32Array(count).map(() => mean + random.real(-reach, reach)),
  );
}
