// What a tuning changed, in words that do not pass noise off as an effect.
import type { Tuning } from 'webgemm';
import type { Timed } from '../../bench/measure/entry.ts';
import { formatCount } from '../shared/format.ts';
import type { TunedRow } from '../shared/measure.ts';
import { speedChange } from './comparison-words.ts';

/** `tune()` itself takes no smaller difference for real. */
const LEAST_CHANGE = 1.07;

/** It is always among a GPU's choices, and names a kind of GPU and not a kernel. */
const PROFILE = 'device-profile';
/** The other classes of src/tuning.rs. */
const KINDS_OF_WORK: Record<string, string> = {
  'product-row': 'Products of one or two rows',
  'product-skinny': 'Products of up to 32 rows',
  'product-small': 'Small products',
  'product-medium': 'Medium products',
  'product-large': 'Large products',
  'quantized-row': 'One or two rows times quantized weights',
  'quantized-skinny': 'Up to 32 rows times quantized weights',
  'quantized-large': 'Many rows times quantized weights',
  'integer-row': '8-bit products of one or two rows',
  'integer-skinny': '8-bit products of up to 32 rows',
  'integer-large': 'Large 8-bit products',
  'reduce-short': 'Sums and maxima of short rows',
  'reduce-long': 'Sums and maxima of long rows',
  'reduce-across': 'Sums and maxima of columns',
  'splits-reduce': 'Splitting a few long rows',
};

export function describeTuning(tuning: Tuning): { title: string; choices: string[] } {
  const { [PROFILE]: profile, ...kernels } = tuning['choices'] as Record<string, string>;
  const choices = Object.entries(kernels).map(([kind, kernel]) => `${KINDS_OF_WORK[kind] ?? kind}: ${kernel}`);
  const title = choices.length
    ? `Tuning chose a kernel for ${formatCount(choices.length, 'kind')} of work`
    : 'Tuning replaced no kernel: none clearly beat the defaults';
  if (profile) choices.push(`Work is planned for a GPU of the “${profile}” class, by its measured speed.`);
  return { title, choices };
}

export const isUntouched = ({ kernels }: TunedRow) => Boolean(kernels) && `${kernels!.before}` === `${kernels!.after}`;

/** Whether three quarters of one's batches beat even the best of the other's. */
function isClearlyFaster(one: Timed, other: Timed): boolean {
  const wins = one.samples.filter((ms) => ms < Math.min(...other.samples)).length;
  return other.ms / one.ms > LEAST_CHANGE && wins >= 0.75 * one.samples.length;
}

export function effectOf(row: TunedRow): string {
  const { before, after } = row;
  if (!before || !after) return '–';
  if ('failure' in before) return before.failure;
  if ('failure' in after) return after.failure;
  if (isUntouched(row)) return 'Not changed';
  const isClear = isClearlyFaster(after, before) || isClearlyFaster(before, after);
  return isClear ? speedChange(before.ms / after.ms) : 'New kernel, no clear effect';
}
