// Seeded random numbers, the same in every host, and quick enough to fill tens of millions of values.

/** A seed that is short enough to type. */
export const newSeed = () => Math.floor(Math.random() * 1e6);

/** Uniform in [0, 1), with 24 bits, so that each value is exact in f32. It is Marsaglia's xorshift32. */
export function seededRandom(seed: number): () => number {
  const state = Int32Array.of(Math.imul(seed, 0x9e3779b1) || 1);
  return () => {
    let x = state[0]!;
    x ^= x << 13;
    x ^= x >>> 17;
    x ^= x << 5;
    state[0] = x;
    return (x >>> 8) / 2 ** 24;
  };
}

/** Draws a whole number from `low` to `high`. */
export type DrawExtent = (low: number, high: number) => number;

/** Extents are drawn evenly on a logarithmic scale. */
export function seededExtents(seed: number): DrawExtent {
  const random = seededRandom(seed);
  return (low, high) => Math.floor(low * ((high + 1) / low) ** random());
}

/** Uniform between -bound and bound. */
export function randomFloats(count: number, bound: number, random: () => number): Float32Array<ArrayBuffer> {
  const values = new Float32Array(count);
  for (let i = 0; i < count; i++) values[i] = (2 * random() - 1) * bound;
  return values;
}

export function randomBytes(count: number, random: () => number): Uint8Array<ArrayBuffer> {
  const values = new Uint8Array(count);
  for (let i = 0; i < count; i++) values[i] = 256 * random();
  return values;
}
