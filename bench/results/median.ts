// Makes one run out of several of the same plan.
import { bestOf } from '../machine/limits.ts';
import type { Outcome, Row } from '../measure/compare.ts';
import { msOf, ratio, rowFailures, type Run } from './summary.ts';

/** Of an even number, the worse of the two in the middle. */
function median<T>(items: T[], slowness: (item: T) => number): T {
  return items.toSorted((a, b) => slowness(a) - slowness(b))[Math.floor(items.length / 2)]!;
}

/** A failure in any run is kept. */
function medianByTime<T extends { outcome: Outcome }>(items: T[]): T {
  return items.find(({ outcome }) => 'failure' in outcome) ?? median(items, ({ outcome }) => msOf(outcome)!);
}

/**
 * The row as it was in the run with its median ratio, since a machine's speed drifts and only times that were taken
 * in turns compare. Without ratios, the first library's time decides. A failure of webgemm in any run is kept.
 */
function medianRow(rows: Row[]): Row {
  const failed = rows.find((row) => rowFailures(row).some(({ library }) => library === 'webgemm'));
  if (failed) return failed;
  if (rows.every(ratio)) return median(rows, (row) => 1 / ratio(row)!);
  return median(rows, ({ outcomes }) => msOf(outcomes.webgemm ?? Object.values(outcomes)[0]) ?? Number.MAX_VALUE);
}

export function medianRun(runs: Run[]): Run {
  const first = runs[0]!;
  if (runs.length === 1) return first;
  const footprint = (pair: number, side: 0 | 1) => medianByTime(runs.map(({ growth }) => growth[pair]![side]));
  return {
    ...first,
    medianOf: runs.length,
    rows: first.rows.map((_, i) => medianRow(runs.map(({ rows }) => rows[i]!))),
    machine: first.machine && runs.map(({ machine }) => machine!).reduce(bestOf),
    longestTasks: first.longestTasks.map((_, i) => medianByTime(runs.map(({ longestTasks }) => longestTasks[i]!))),
    growth: first.growth.map((_, pair) => [footprint(pair, 0), footprint(pair, 1)]),
  };
}
