// Seeded random numbers and tensors. A case's name is its seed, so it sees the same data alone and in a full run.
import { isFloat, plain, RANGES } from './reference/plain.js';

export class Random {
  #state = 0;

  constructor(seed) {
    for (const letter of seed) this.#state = (Math.imul(this.#state, 131) + letter.codePointAt(0)) | 0;
  }

  /** Uniform in [low, high): a counter, hashed. */
  real(low = 0, high = 1) {
    let bits = (this.#state = (this.#state + 0x9e3779b9) | 0);
    bits = Math.imul(bits ^ (bits >>> 16), 0x85ebca6b);
    bits = Math.imul(bits ^ (bits >>> 13), 0xc2b2ae35);
    return low + (((bits ^ (bits >>> 16)) >>> 0) / 2 ** 32) * (high - low);
  }

  /** Both ends are included. */
  int(low, high) {
    return Math.floor(this.real(low, high + 1));
  }

  chance(probability = 0.5) {
    return this.real() < probability;
  }

  pick(list) {
    return list[this.int(0, list.length - 1)];
  }

  shuffled(list) {
    return list
      .map((item) => [this.real(), item])
      .toSorted((a, b) => a[0] - b[0])
      .map(([, item]) => item);
  }

  bytes(length) {
    return new Uint8Array(length).map(() => this.int(0, 255));
  }

  /** Small whole numbers, whose sums and products f32 holds exactly. */
  integers(shape, dtype = 'f32', low = -3, high = 3) {
    const lowest = Math.max(low, RANGES[dtype]?.[0] ?? low);
    return plain(shape, dtype, () => this.int(lowest, high));
  }

  reals(shape, dtype = 'f32', low = -2, high = 2) {
    return plain(shape, dtype, () => this.real(low, high));
  }

  /** Reals, or integers from the dtype's whole range of which a quarter lie at its ends. */
  values(shape, dtype = 'f32') {
    if (isFloat(dtype)) return this.reals(shape, dtype);
    return plain(shape, dtype, () => (this.chance(0.25) ? this.pick(RANGES[dtype]) : this.int(...RANGES[dtype])));
  }

  among(shape, dtype, choices) {
    return plain(shape, dtype, () => this.pick(choices));
  }
}
