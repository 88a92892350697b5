// What the page keeps of a run's outputs, and how far two libraries' outputs lie apart.
import type { Tensor } from 'webgemm/onnx';
import { worstError } from '../../bench/onnx/agreement.ts';

/** Of all outputs together: as many as the page can compare without a pause. */
const MAX_VALUES = 2 ** 21;
/** Sums in another order stay under the first. Activations rounded to 8 or 16 bits stay under the second. */
const [ROUNDING, COARSE_ROUNDING] = [1e-3, 0.1];

export type Outputs = Record<string, Pick<Tensor, 'type' | 'dims' | 'data'>>;

export interface Output {
  readonly name: string;
  readonly type: Tensor.Type;
  readonly dims: readonly number[];
  /** All of them, or else an even spread. */
  readonly values: Float64Array;
  readonly isSampled: boolean;
  readonly isFinite: boolean;
}

/** From best to worst. */
export const AGREEMENTS = ['agree', 'close', 'differ'] as const;

interface Verdict {
  readonly agreement: (typeof AGREEMENTS)[number];
  readonly text: string;
}

export type Difference = Verdict & Pick<Output, 'name' | 'dims'>;

export function keepOutputs(outputs: Outputs): Output[] {
  const entries = Object.entries(outputs);
  return entries.map(([name, { type, dims, data }]) => {
    const numbers = data as Float32Array;
    const length = Math.min(numbers.length, Math.floor(MAX_VALUES / entries.length));
    const values = new Float64Array(length);
    for (let i = 0; i < length; i++) values[i] = Number(numbers[Math.floor((i * numbers.length) / length)]);
    const isFinite = !type.startsWith('float') || numbers.every(Number.isFinite);
    return { name, type, dims, values, isSampled: length < numbers.length, isFinite };
  });
}

export const formatShape = (shape: readonly (number | string)[]) =>
  `[${shape.map((extent) => (extent === '' ? '?' : extent)).join(', ')}]`;

const percent = new Intl.NumberFormat('en', { style: 'percent', maximumSignificantDigits: 2 }).format;

function compareFloats(ours: Float64Array, theirs: Float64Array): Verdict {
  // Where both give the same NaN or infinity, they agree.
  const isShared = (i: number) => !Number.isFinite(ours[i]) && Object.is(ours[i], theirs[i]);
  const finite = (values: Float64Array) => values.map((value, i) => (isShared(i) ? 0 : value));
  const error = worstError([finite(ours)], [finite(theirs)]);
  if (!Number.isFinite(error)) return { agreement: 'differ', text: 'only one is finite, or only one is zero' };
  const agreement = error <= ROUNDING ? 'agree' : error <= COARSE_ROUNDING ? 'close' : 'differ';
  return { agreement, text: percent(error) };
}

function verdictOn(ours: Output, theirs: Output): Verdict {
  const { type, values } = ours;
  const [ourShape, theirShape] = [formatShape(ours.dims), formatShape(theirs.dims)];
  if (ourShape !== theirShape) return { agreement: 'differ', text: `shape ${ourShape} against ${theirShape}` };
  const isUnequal = (value: number, i: number) => value !== theirs.values[i] && !Object.is(value, theirs.values[i]);
  const unequal = values.reduce((count, value, i) => count + Number(isUnequal(value, i)), 0);
  if (unequal === 0) return { agreement: 'agree', text: 'none' };
  if (type.startsWith('float')) return compareFloats(values, theirs.values);
  return { agreement: 'differ', text: `${percent(unequal / values.length)} of the values` };
}

export function compareOutputs(ours: readonly Output[], theirs: readonly Output[]): Difference[] {
  const byName = new Map(theirs.map((output) => [output.name, output]));
  return ours.map((output) => ({
    name: output.name,
    dims: output.dims,
    ...verdictOn(output, byName.get(output.name)!),
  }));
}
