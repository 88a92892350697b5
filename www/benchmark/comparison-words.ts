// What a comparison found, in sentences.
import { LIBRARY_NAMES, LIBRARY_TITLES, type LibraryName } from '../../bench/libraries/library.ts';
import type { Row } from '../../bench/measure/compare.ts';
import { geometricMean, msOf, ratio, RATIO_CAP } from '../../bench/results/summary.ts';
import { formatCount, formatList, formatPlainName, formatRatio } from '../shared/format.ts';
import type { Comparison } from './results.ts';

const titled = (names: LibraryName[]) => formatList(names.map((name) => LIBRARY_TITLES[name]));
const namesIn = (byLibrary: object) => LIBRARY_NAMES.filter((name) => name in byLibrary);

/** A ratio of speeds, with its direction. */
export function speedChange(timesAsFast: number): string {
  const size = formatRatio(Math.max(timesAsFast, 1 / timesAsFast));
  if (size === formatRatio(1)) return 'As fast';
  return `${size} ${timesAsFast > 1 ? 'faster' : 'slower'}`;
}

/** A sentence on the libraries that did not load, if there are any. */
export function absentees({ unavailable }: Comparison): string[] {
  const names = namesIn(unavailable);
  return names.length ? [`${titled(names)} did not load.`] : [];
}

/** It names the peers that have a time in the mean, and no others. Undefined if there are none. */
export function headline(comparison: Comparison): { title: string; detail: string } | undefined {
  const rated = comparison.rows.filter(ratio);
  if (rated.length === 0) return undefined;
  const peers = LIBRARY_NAMES.filter((name) => name !== 'webgemm' && rated.some((row) => msOf(row.outcomes[name])));
  const rival = ['', 'the faster of ', 'the fastest of '][Math.min(peers.length - 1, 2)] + titled(peers);
  const mean = geometricMean(rated.map((row) => Math.min(ratio(row)!, RATIO_CAP)));
  const detail = [
    ...absentees(comparison),
    `This is the geometric mean of ${formatCount(rated.length, 'workload')}, counting none above ${RATIO_CAP}×.`,
    'Above 1×, webgemm is the faster.',
  ];
  return { title: `webgemm ran at ${formatRatio(mean)} the speed of ${rival}`, detail: detail.join(' ') };
}

function troubles({ outcomes }: Row, name: LibraryName, row: string): string[] {
  const [title, outcome] = [LIBRARY_TITLES[name], outcomes[name]];
  if (outcome && 'failure' in outcome) return [`${title} failed ${row}: ${outcome.failure}`];
  if (!outcome?.fellBack) return [];
  return [
    `${title} fell back to the CPU on ${row} (${outcome.fellBack}), so that row is in neither the mean nor the charts.`,
  ];
}

function rowRemarks(row: Row, names: LibraryName[]): string[] {
  const quoted = `“${formatPlainName(row.workload)}”`;
  const notes = names.flatMap((name) => troubles(row, name, quoted));
  const lacking = names.filter((name) => !row.outcomes[name]);
  if (row.workload.op === 'minilm') {
    const notBuilt = lacking.length ? ` This benchmark has no version of it for ${titled(lacking)}.` : '';
    notes.push(`${quoted} runs on random weights that this page made.${notBuilt}`);
  } else if (lacking.length) {
    notes.push(`${titled(lacking)} ${lacking.length === 1 ? 'has' : 'have'} no operation for ${quoted}.`);
  }
  return notes;
}

export function remarks({ rows, libraries, unavailable }: Comparison): string[] {
  return [
    ...namesIn(unavailable).map((name) => `${LIBRARY_TITLES[name]} did not load: ${unavailable[name]}`),
    ...rows.flatMap((row) => rowRemarks(row, namesIn(libraries))),
  ];
}

export function provenance({ started, versions }: Comparison): string {
  const libraries = namesIn(versions).map((name) => `${LIBRARY_TITLES[name]} ${versions[name]}`);
  return `Measured at ${started.toLocaleTimeString('en-GB')} with ${formatList(libraries)}.`;
}
