// Rounds the BF16 matrices of a GGUF file to Q8_0 or Q4_0, so that llama.cpp and the tests can have the same bytes.
import { encodeFloats } from '../noise.js';

const BLOCK = 32;

/** `scaleOf` takes a block's value of the greatest magnitude. `pack` gives a byte of codes, from values over that scale. */
const TYPES = {
  Q8_0: {
    codeBytes: 32,
    scaleOf: (extreme) => Math.abs(extreme) / 127,
    pack: (steps, i) => Math.round(steps[i]),
  },
  Q4_0: {
    codeBytes: 16,
    scaleOf: (extreme) => extreme / -8,
    pack: (steps, i) => nibble(steps[i]) | (nibble(steps[i + 16]) << 4),
  },
};

const nibble = (step) => Math.min(15, Math.round(step) + 8);

export function rounded(tensor, type) {
  const { codeBytes, scaleOf, pack } = TYPES[type];
  const halves = new Uint16Array(tensor.data.buffer);
  const scales = new Float32Array(halves.length / BLOCK);
  const data = new Uint8Array(scales.length * (2 + codeBytes));
  const values = new Float32Array(BLOCK);
  const bits = new Uint32Array(values.buffer);
  for (let block = 0; block < scales.length; block++) {
    let extreme = 0;
    for (let i = 0; i < BLOCK; i++) {
      bits[i] = halves[block * BLOCK + i] << 16;
      if (Math.abs(values[i]) > Math.abs(extreme)) extreme = values[i];
    }
    scales[block] = scaleOf(extreme);
    for (let i = 0; i < BLOCK; i++) values[i] /= scales[block] || 1;
    for (let i = 0; i < codeBytes; i++) data[block * (2 + codeBytes) + 2 + i] = pack(values, i);
  }
  const stored = encodeFloats('F16', scales);
  for (let i = 0; i < stored.length; i++) data[(i >> 1) * (2 + codeBytes) + (i & 1)] = stored[i];
  return { ...tensor, type, data };
}
