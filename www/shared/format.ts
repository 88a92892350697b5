// Numbers, workloads and errors as a visitor reads them.
import { plainName } from '../../bench/workloads/plain-names.ts';
import type { Workload } from '../../bench/workloads/workloads.ts';

const threeDigits = new Intl.NumberFormat('en', { maximumSignificantDigits: 3 });

export const formatNumber = threeDigits.format;

export function formatTime(ms: number): string {
  return ms < 1000 ? `${formatNumber(ms)} ms` : `${formatNumber(ms / 1000)} s`;
}

export function formatMegabytes(bytes: number): string {
  return `${(bytes / 1e6).toFixed(1)} MB`;
}

export function formatCount(count: number, noun: string): string {
  return `${count.toLocaleString('en')} ${noun}${count === 1 ? '' : 's'}`;
}

export function formatRatio(ratio: number): string {
  return `${ratio < 10 ? ratio.toFixed(2) : formatNumber(ratio)}×`;
}

export function formatPlainName(workload: Workload): string {
  return plainName(workload).join(', ');
}

/** Such as "a, b and c". */
export const formatList = (items: readonly string[]) => new Intl.ListFormat('en-GB').format(items);

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
