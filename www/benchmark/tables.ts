// The benchmark's results in words and tables.
import type { Outcome } from '../../bench/measure/compare.ts';
import { LIBRARY_NAMES, LIBRARY_TITLES } from '../../bench/libraries/library.ts';
import { fallBacks, geometricMean, msOf, ratio, RATIO_CAP } from '../../bench/results/summary.ts';
import { noteList } from '../shared/backends.ts';
import { byId, element, tableRow } from '../shared/dom.ts';
import { formatCount, formatRatio, formatTime, formatWorkload } from '../shared/format.ts';
import type { TunedRow } from '../shared/measure.ts';
import type { Comparison } from './results.ts';

function timeCell(outcome: Outcome | undefined, bestMs?: number): HTMLTableCellElement {
  if (!outcome) return element('td', { title: 'The library lacks this operation' }, '–');
  if ('failure' in outcome) return element('td', { className: 'wrong', title: outcome.failure }, 'failed');
  if (outcome.fellBack) return element('td', { title: outcome.fellBack }, `${formatTime(outcome.ms)} (CPU)`);
  return element('td', { className: outcome.ms === bestMs ? 'best' : '' }, formatTime(outcome.ms));
}

const ratioText = (value?: number) => (value ? formatRatio(value) : '–');

function showHeadline({ rows }: Comparison): void {
  const ratios = rows.flatMap((row) => ratio(row) ?? []);
  const mean = geometricMean(ratios.map((value) => Math.min(value, RATIO_CAP)));
  byId('headline').textContent = ratios.length ? `${formatRatio(mean)} the speed of the fastest other library` : '';
  byId('headline-detail').textContent =
    `The geometric mean of ${formatCount(ratios.length, 'workload')}, counting none above ${RATIO_CAP}×.`;
}

function remarks({ rows, libraries, unavailable }: Comparison): string[] {
  return LIBRARY_NAMES.flatMap((name) => {
    const title = LIBRARY_TITLES[name];
    if (name in unavailable) return `${title} did not start: ${unavailable[name]}`;
    if (!(name in libraries)) return [];
    return rows.flatMap(({ workload, outcomes: { [name]: outcome } }) => {
      if (!outcome) return `${title} has no operation for ${formatWorkload(workload)}.`;
      if ('failure' in outcome) return `${title} failed ${formatWorkload(workload)}: ${outcome.failure}`;
      if (!outcome.fellBack) return [];
      return `${title} fell back to the CPU on ${formatWorkload(workload)} (${outcome.fellBack}), so that row is in neither the mean nor the charts.`;
    });
  });
}

export function showComparison(comparison: Comparison): void {
  const names = LIBRARY_NAMES.filter((name) => name in comparison.libraries);
  const titles = ['Workload', ...names.map((name) => LIBRARY_TITLES[name]), 'Ratio'];
  const rows = comparison.rows.map((row) => {
    const fellBack = fallBacks(row).length > 0;
    const bestMs = fellBack ? undefined : Math.min(...names.map((name) => msOf(row.outcomes[name]) ?? Infinity));
    const times = names.map((name) => timeCell(row.outcomes[name], bestMs));
    return tableRow(formatWorkload(row.workload), ...times, fellBack ? 'fell back' : ratioText(ratio(row)));
  });
  showHeadline(comparison);
  byId('columns').replaceChildren(element('tr', {}, ...titles.map((title) => element('th', {}, title))));
  byId('rows').replaceChildren(...rows);
  byId('row-notes').replaceChildren(noteList(remarks(comparison)));
  byId('comparison').hidden = rows.length === 0;
}

export function showSeed(id: string, seed: number | undefined): void {
  byId(id).textContent = seed === undefined ? '' : `The random shapes are of seed ${seed}.`;
  byId(id).hidden = seed === undefined;
}

export function showTuning(tunedRows: readonly TunedRow[]): void {
  const rows = tunedRows.map(({ workload, before, after }) => {
    const gain = (msOf(before) ?? NaN) / (msOf(after) ?? NaN);
    return tableRow(formatWorkload(workload), timeCell(before), timeCell(after), ratioText(gain));
  });
  byId('tuned-rows').replaceChildren(...rows);
  byId('tuning').hidden = rows.length === 0;
}
