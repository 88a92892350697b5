// A run as Markdown tables, aligned so that they also read well in a terminal.
import { markdownTable } from 'markdown-table';
import type { Row } from '../measure/compare.ts';
import type { Comparison } from '../measure/compiled.ts';
import { LIBRARY_NAMES, LIBRARY_TITLES, type LibraryName } from '../libraries/library.ts';
import { failureIn, fallBacks, msOf, ratio, rowFailures, shareOfLimit, summarize, throughput } from './summary.ts';
import type { Footprint, Run } from './summary.ts';
import { cost, gemvBytes } from '../workloads/cost.ts';
import { LONG_PRODUCT } from '../workloads/workloads.ts';

/** Three significant digits, and no exponent. */
export const figure = (value: number) => value.toLocaleString('en-US', { maximumSignificantDigits: 3 });
export const times = (value?: number) => (value === undefined ? '' : `${figure(value)}x`);
const megabytes = (bytes: number) => figure(bytes / 1e6);

/** The time, in milliseconds unless `scale` says otherwise. */
export function timeCell(
  outcome: { ms: number; fellBack?: string } | { failure: string } | undefined,
  scale = 1,
): string {
  if (!outcome) return '';
  if ('failure' in outcome) return 'fails';
  return `${figure(outcome.ms * scale)}${outcome.fellBack ? ' (CPU)' : ''}`;
}

export const ratioCell = (row: Row) => (fallBacks(row).length ? 'fell back' : times(ratio(row)));

/** In the order of the libraries' columns. */
function dispatchesCell({ outcomes }: Row, names: LibraryName[]): string {
  const counts = names.map((name) => outcomes[name]).map((outcome) => outcome && 'ms' in outcome && outcome.traffic);
  return counts.some(Boolean) ? counts.map((traffic) => (traffic ? traffic.dispatches : '-')).join(' / ') : '';
}

/** Columns with nothing in them are left out. */
export function table(header: string[], body: string[][]): string {
  const filled = (_: string, column: number) => body.some((row) => row[column]);
  const rows = [header, ...body].map((row) => row.filter(filled));
  return body.length ? markdownTable(rows, { align: rows[0]!.map((_, column) => (column ? 'r' : 'l')) }) : '';
}

export function runTitle({ backend, threads }: Pick<Run, 'backend' | 'threads'>): string {
  return backend === 'wasm' ? `wasm, ${threads} thread${threads === 1 ? '' : 's'}` : 'WebGPU';
}

const namesIn = (rows: Row[]) => LIBRARY_NAMES.filter((name) => rows.some(({ outcomes }) => outcomes[name]));
const titles = (names: LibraryName[]) => names.map((name) => LIBRARY_TITLES[name]);

/** One row in a line, to show progress. */
export function progressLine(row: Row): string {
  const cells = namesIn([row]).map((name) => `${name} ${timeCell(row.outcomes[name])}`);
  const reasons = rowFailures(row).map(({ failure }) => failure);
  return [row.workload.id.padEnd(40), ...cells, ratioCell(row), ...reasons].join('  ');
}

function timesTable({ rows: all, machine }: Run): string {
  const rows = all.filter(({ workload }) => workload.timing !== 'host');
  const names = namesIn(rows);
  const body = rows.map((row) => {
    const { workload: w, outcomes } = row;
    const ms = w.timing ? undefined : msOf(outcomes.webgemm);
    const rate = ms && throughput(w, ms);
    const bound = ms && machine && shareOfLimit(w, ms, machine);
    return [
      w.id,
      ...names.map((name) => timeCell(outcomes[name])),
      ratioCell(row),
      dispatchesCell(row, names),
      rate ? `${figure(rate.value)} ${rate.unit}` : '',
      bound ? `${Math.round(100 * bound.share)}% of ${bound.limit}` : '',
    ];
  });
  return table(
    ['Milliseconds a call', ...titles(names), 'Ratio', 'Dispatches', 'Our rate', 'Share of the limit'],
    body,
  );
}

function meansTable({ rows }: Run): string {
  const body = summarize(rows).map(({ title, rated, rows: count, mean, worst }) => {
    return [
      title,
      rated === count ? `${count}` : `${rated} of ${count}`,
      times(mean),
      `${worst.id}: ${times(worst.ratio)}`,
    ];
  });
  return table(['Against the fastest peer', 'Rows', 'Geometric mean', 'Worst row'], body);
}

/** The settings that a peer was tried with, on the rows where they change more than its time on the host. */
function settingsTable({ rows }: Run): string {
  const shown = rows.filter(({ workload: { op } }) => op === 'minilm' || op === 'q4');
  const settings = [...new Set(shown.flatMap(({ trials = [] }) => trials.map(({ setting }) => setting)))];
  const body = shown.flatMap(({ workload, trials = [] }) =>
    [...new Set(trials.map(({ library }) => library))].map((name) => [
      `${LIBRARY_TITLES[name]}, ${workload.id}`,
      ...settings.map((one) =>
        timeCell(trials.find(({ library, setting }) => library === name && setting === one)?.outcome),
      ),
    ]),
  );
  return table(['Milliseconds with each setting', ...settings], body);
}

function gemvTable({ rows: all, machine }: Run): string {
  const rows = all.filter((row) => gemvBytes(row.workload) && !fallBacks(row).length);
  const names = namesIn(rows);
  const body = rows.map(({ workload: w, outcomes }) => {
    const rates = names.map((name) => msOf(outcomes[name])).map((ms) => ms && throughput(w, ms).value);
    return [w.id, ...[...rates, machine?.plainReads[w.id]].map((rate) => (rate ? figure(rate) : ''))];
  });
  return table(['GB/s of weights beyond the cache', ...titles(names), 'A plain read'], body);
}

function quantizedTable({ rows }: Run): string {
  const body = rows
    .filter(({ ownF32 }) => ownF32)
    .map(({ workload, outcomes: { webgemm }, ownF32 }) => {
      const [quantized, f32] = [msOf(webgemm), msOf(ownF32)];
      return [workload.id, timeCell(webgemm), timeCell(ownF32), times(quantized && f32 && f32 / quantized)];
    });
  return table(['Milliseconds, against our own f32', 'Quantized', 'f32', 'Ratio'], body);
}

function hostTimeTable({ rows: all }: Run): string {
  const rows = all.filter(({ workload }) => workload.timing === 'host');
  const names = namesIn(rows);
  const body = rows.map(({ workload, outcomes }) => [
    workload.id,
    ...names.map((name) => timeCell(outcomes[name], 1000)),
  ]);
  return table(['Microseconds to issue a call', ...titles(names)], body);
}

function longestTaskTable({ longestTasks }: Run): string {
  const body = longestTasks.map(({ isolated, outcome }) => [isolated ? 'Isolated' : 'Not isolated', timeCell(outcome)]);
  return table([`The page's ${LONG_PRODUCT.id}`, 'Milliseconds, at most'], body);
}

function growthTable({ growth }: Run): string {
  const body = growth.map((pair) => {
    const both = (cell: (footprint: Footprint) => string) => pair.map(cell).join(' to ');
    return [
      pair[0].workload.id,
      both(({ outcome }) => timeCell(outcome)),
      both(({ workload }) => megabytes(cost(workload).bytes)),
      both(({ reservedBytes }) => megabytes(reservedBytes)),
    ];
  });
  return table(['At ten times the size', 'Milliseconds', 'MB of operands and result', 'MB reserved'], body);
}

export function compiledTable(comparisons: Comparison[]): string {
  const body = comparisons.map(({ title, compiled, other }) => [
    title,
    figure(compiled),
    figure(other),
    times(other / compiled),
  ]);
  return table(['Milliseconds', 'Compiled', 'Other', 'Ratio'], body);
}

export function failures({ rows, longestTasks, growth }: Run): { library: LibraryName; id: string; failure: string }[] {
  return [
    ...rows.flatMap(rowFailures),
    ...longestTasks.flatMap(({ outcome }) => failureIn(outcome, 'webgemm', LONG_PRODUCT.id)),
    ...growth.flat().flatMap(({ workload, outcome }) => failureIn(outcome, 'webgemm', workload.id)),
  ];
}

function remarks(run: Run): string {
  const fellBack = run.rows.flatMap((row) =>
    fallBacks(row).map(
      ({ library, sign }) => `- ${LIBRARY_TITLES[library]} fell back to the CPU on ${row.workload.id}: ${sign}.`,
    ),
  );
  const failed = failures(run).map(
    ({ library, id, failure }) => `- ${LIBRARY_TITLES[library]} fails ${id}: ${failure}`,
  );
  return [...fellBack, ...failed].join('\n');
}

export function markdown(run: Run): string {
  const { machine, seed, medianOf } = run;
  const libraries = LIBRARY_NAMES.filter((name) => run.libraries[name]);
  const setting = [
    `\`${run.command}\` on ${run.hardware}.`,
    libraries.map((name) => `${LIBRARY_TITLES[name]}: ${run.libraries[name]}.`).join(' '),
    machine && `Limits: ${figure(machine.gflops)} GFLOP/s of FMA, and ${figure(machine.gbPerSecond)} GB/s from memory.`,
    seed !== undefined && `The random rows are of seed ${seed}.`,
    medianOf && `Each row is the median of ${medianOf} runs.`,
  ];
  const parts = [
    timesTable,
    remarks,
    meansTable,
    settingsTable,
    gemvTable,
    quantizedTable,
    hostTimeTable,
    longestTaskTable,
    growthTable,
  ];
  const blocks = [setting.filter(Boolean).join('\n'), ...parts.map((make) => make(run))];
  return [`## ${runTitle(run)}`, ...blocks.filter(Boolean)].join('\n\n');
}
