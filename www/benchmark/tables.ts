// Puts the benchmark's results on the page, in words and tables.
import type { Outcome, Row } from '../../bench/measure/compare.ts';
import { LIBRARY_NAMES, LIBRARY_TITLES, type LibraryName } from '../../bench/libraries/library.ts';
import { fallBacks, msOf, ratio } from '../../bench/results/summary.ts';
import type { Workload } from '../../bench/workloads/workloads.ts';
import { noteList } from '../shared/backends.ts';
import { byId, element, tableRow } from '../shared/dom.ts';
import { formatCount, formatTime } from '../shared/format.ts';
import type { TunedRow } from '../shared/measure.ts';
import { headline, provenance, remarks, speedChange } from './comparison-words.ts';
import { workloadLabel } from './label.ts';
import { unmeasured, type Comparison, type Run, type TuningRun } from './results.ts';
import { describeTuning, effectOf, isUntouched } from './tuning-words.ts';

/** Without a text, the element is hidden. */
function showText(id: string, text: string | false | undefined): void {
  Object.assign(byId(id), { textContent: text || '', hidden: !text });
}

function showSeed(id: string, { seed }: Run<Row | TunedRow>): void {
  showText(id, seed !== undefined && `The random shapes are of seed ${seed}.`);
}

function showIfPartial(id: string, run: Run<Row | TunedRow>): void {
  const share = `${run.rows.length} of ${formatCount(run.planned.length, 'workload')}`;
  showText(id, unmeasured(run).length > 0 && `Partial results: ${share} measured.`);
}

function timeCell(outcome: Outcome | undefined, bestMs?: number): HTMLTableCellElement {
  if (!outcome) return element('td', { title: 'Not run on this library' }, '–');
  if ('failure' in outcome) return element('td', { className: 'wrong', title: outcome.failure }, 'failed');
  if (outcome.fellBack) return element('td', { title: outcome.fellBack }, `${formatTime(outcome.ms)} (CPU)`);
  return element('td', { className: outcome.ms === bestMs ? 'best' : '' }, formatTime(outcome.ms));
}

function workloadRow(workload: Workload, ...cells: (HTMLTableCellElement | string)[]): HTMLTableRowElement {
  const row = tableRow('', ...cells);
  row.cells[0]!.append(workloadLabel(workload));
  return row;
}

function verdict(row: Row): string {
  if (fallBacks(row).length) return 'fell back';
  const timesAsFast = ratio(row);
  return timesAsFast ? speedChange(timesAsFast) : '–';
}

function comparedRow(row: Row, names: LibraryName[]): HTMLTableRowElement {
  const bestMs = Math.min(...names.map((name) => msOf(row.outcomes[name]) ?? Infinity));
  const times = names.map((name) => timeCell(row.outcomes[name], fallBacks(row).length ? undefined : bestMs));
  return workloadRow(row.workload, ...times, ...(names.length > 1 ? [verdict(row)] : []));
}

function columnTitles(names: LibraryName[]): string[] {
  const titles = names.map((name) => LIBRARY_TITLES[name]);
  const rival = names.length === 2 ? titles[1] : 'the fastest other';
  return ['Workload', ...titles, ...(names.length > 1 ? [`webgemm against ${rival}`] : [])];
}

export function showComparison(comparison: Comparison): void {
  const names = LIBRARY_NAMES.filter((name) => name in comparison.libraries);
  const words = headline(comparison);
  showText('headline', words?.title);
  showText('headline-detail', words?.detail);
  showIfPartial('partial', comparison);
  byId('columns').replaceChildren(element('tr', {}, ...columnTitles(names).map((title) => element('th', {}, title))));
  byId('rows').replaceChildren(...comparison.rows.map((row) => comparedRow(row, names)));
  showSeed('seed', comparison);
  byId('row-notes').replaceChildren(noteList(remarks(comparison)));
  showText('versions', provenance(comparison));
  byId('comparison').hidden = comparison.rows.length === 0;
}

function tunedRow(row: TunedRow): HTMLTableRowElement {
  // Two times of the same code would differ by noise alone.
  const shown = isUntouched(row) ? [row.before] : [row.before, row.after];
  const times = shown.map((outcome) => (msOf(outcome) ? formatTime(msOf(outcome)!).replace(' ', '\u00a0') : 'failed'));
  return workloadRow(row.workload, times.join(' → '), effectOf(row));
}

export function showTuning(run: TuningRun | undefined): void {
  byId('tuning').hidden = !run;
  if (!run) return;
  const { title, choices } = describeTuning(run.tuning!);
  showText('tuning-headline', title);
  showIfPartial('tuning-partial', run);
  byId('tuning-choices').replaceChildren(noteList(choices));
  byId('tuned-rows').replaceChildren(...run.rows.map(tunedRow));
  showSeed('tuned-seed', run);
}
