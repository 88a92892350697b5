// Seeded inputs in the ranges that real text, images and speech have after each model's preprocessing.
import { randomFloats, seededRandom } from '../workloads/random.ts';

export interface Input {
  data: Float32Array | BigInt64Array;
  dims: number[];
}
export type Inputs = Record<string, Input>;

export const integers = (values: number[], dims = [1, values.length]): Input => ({
  data: BigInt64Array.from(values, BigInt),
  dims,
});
export const ones = (...dims: number[]) => integers(Array(dims.reduce((a, b) => a * b)).fill(1), dims);
export const floats = (...values: number[]): Input => ({ data: Float32Array.from(values), dims: [values.length] });

export function noise(bound: number, ...dims: number[]): Input {
  const count = dims.reduce((a, b) => a * b);
  return { data: randomFloats(count, bound, seededRandom(1)), dims };
}

/** Ids that are common words in each of the models' vocabularies. */
export function words(count: number, random: () => number): number[] {
  return Array.from({ length: count }, () => 2000 + Math.floor(random() * 8000));
}

/** For BERT's vocabulary. The last sentence of a batch is padded from its middle on. */
export function sentences(batch: number, length: number): Inputs {
  const random = seededRandom(1);
  const ids = Array.from({ length: batch }, (_, row) => {
    const used = row > 0 && row === batch - 1 ? length / 2 : length;
    return [101, ...words(used - 2, random), 102, ...Array<number>(length - used).fill(0)];
  }).flat();
  const dims = [batch, length];
  const mask = ids.map(Math.sign);
  return {
    input_ids: integers(ids, dims),
    attention_mask: integers(mask, dims),
    token_type_ids: integers(Array(ids.length).fill(0), dims),
  };
}

/** Smooth waves over the last two axes, with some grain: an image, or a spectrogram. */
export function picture(...dims: number[]): Input {
  const [height, width] = dims.slice(-2) as [number, number];
  const grain = noise(0.2, ...dims).data as Float32Array;
  const wave = (i: number) => {
    const [x, y, plane] = [i % width, Math.floor(i / width) % height, Math.floor(i / width / height)];
    return Math.sin(x / 17 + plane) * Math.cos(y / 11 - x / 90);
  };
  return { data: grain.map((value, i) => value + wave(i)), dims };
}
