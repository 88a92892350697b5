// Makes seeded inputs that a model is likely to accept, going by their names and types.
import type { Tensor } from 'webgemm/onnx';
import { seededRandom } from '../../bench/workloads/random.ts';
import type { Port } from './extents.ts';

export interface SizedInput extends Port {
  readonly dims: readonly number[];
}

/** All that a worker needs to make the same inputs as any other. */
export interface InputPlan {
  readonly inputs: readonly SizedInput[];
  readonly extents: Readonly<Record<string, number>>;
  /** How many tokens a decoder has seen, and how many it is given. */
  readonly past: number;
  readonly tokens: number;
}

interface Filling {
  readonly title: string;
  valueAt(place: { index: number; dims: readonly number[]; plan: InputPlan; random: () => number }): number;
}

const constant = (title: string, value: number): Filling => ({ title, valueAt: () => value });
const between = (low: number, high: number): Filling => ({
  title: `random values from ${low} to ${high}`,
  valueAt: ({ random }) => low + Math.floor(random() * (high - low + 1)),
});

const noise = (bound: number): Filling => ({
  title: `random values from -${bound} to ${bound}`,
  valueAt: ({ random }) => bound * (2 * random() - 1),
});

const ONES = constant('ones', 1);
/** Within even a toy's vocabulary, and never the 0 that often pads. */
const SMALL_IDS = between(1, 9);

/** The settings of models that speak. Piper's first and last scales are those of its noise. */
const FLOATS_BY_NAME: [RegExp, Filling][] = [
  [/^(speed|scale|temperature)$/i, ONES],
  [/^scales$/, { title: '0, 1, 0', valueAt: ({ index }) => index % 2 }],
  [/^style$/, noise(0.2)],
];

/** The first that matches counts. */
const INTEGERS_BY_NAME: [RegExp, Filling][] = [
  [/token_type|segment|speaker|^sid$/i, constant('zeros', 0)],
  [
    /position/i,
    { title: 'positions in order', valueAt: ({ index, dims, plan }) => plan.past + (index % (dims.at(-1) ?? 1)) },
  ],
  [/^sr$|sampl\w+_rate/i, constant('16,000', 16_000)],
  [/len(gth)?s?$/i, { title: 'the number of tokens', valueAt: ({ plan }) => plan.past + plan.tokens }],
];

export function fillingOf({ name, type, shape }: Port): Filling {
  const byName = (fillings: [RegExp, Filling][]) => fillings.find(([pattern]) => pattern.test(name))?.[1];
  if (name === 'use_cache_branch')
    return { title: 'true if there is a past', valueAt: ({ plan }) => Math.sign(plan.past) };
  if (/mask/i.test(name)) return ONES;
  if (type === 'bool') return between(0, 1);
  if (type.startsWith('float')) return byName(FLOATS_BY_NAME) ?? noise(1);
  if (type === 'uint8') return between(0, 255);
  if (type === 'int8') return between(-128, 127);
  // A lone integer is more often a count or a switch than an id.
  const unknown = shape.length === 0 ? ONES : SMALL_IDS;
  return byName(INTEGERS_BY_NAME) ?? unknown;
}

const countOf = (dims: readonly number[]) => dims.reduce((count, extent) => count * extent, 1);

/** Every type's name but bool's ends in its bits. */
export const bytesOf = ({ type, dims }: SizedInput) => (countOf(dims) * Number(/\d+$/.exec(type)?.[0] ?? 8)) / 8;

const ARRAYS = {
  float32: Float32Array,
  float16: globalThis.Float16Array,
  int64: BigInt64Array,
  uint64: BigUint64Array,
  int32: Int32Array,
  uint32: Uint32Array,
  int16: Int16Array,
  uint16: Uint16Array,
  int8: Int8Array,
  uint8: Uint8Array,
  bool: Uint8Array,
};

function dataOf(input: SizedInput, plan: InputPlan, random: () => number): Tensor.DataType {
  const { type, dims } = input;
  const { valueAt } = fillingOf(input);
  const convert = type.endsWith('int64') ? BigInt : Number;
  const data = new ARRAYS[type as keyof typeof ARRAYS](countOf(dims));
  for (let index = 0; index < data.length; index++) data[index] = convert(valueAt({ index, dims, plan, random }));
  return data as Tensor.DataType;
}

/** `LibraryTensor` is the class of the library that will be fed. */
export function makeFeeds(LibraryTensor: typeof Tensor, plan: InputPlan): Record<string, Tensor> {
  const random = seededRandom(1);
  const tensorOf = (input: SizedInput) => new LibraryTensor(input.type, dataOf(input, plan, random), input.dims);
  return Object.fromEntries(plan.inputs.map((input) => [input.name, tensorOf(input)]));
}
