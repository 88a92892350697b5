// Several runs side by side, in three short tables: the geometric means, the rows lost and the whole models.
import { LIBRARY_TITLES } from '../libraries/library.ts';
import type { Row } from '../measure/compare.ts';
import { fastestPeer, GROUP_TITLES, ratio, summarize, type Run } from './summary.ts';
import { failures, figure, ratioCell, runTitle, table, timeCell, times } from './tables.ts';

function meansAcross(runs: Run[]): string {
  const summaries = runs.map(({ rows }) => summarize(rows));
  const means = GROUP_TITLES.map((title) => [
    title,
    ...summaries.map((groups) => times(groups.find((group) => group.title === title)?.mean)),
  ]);
  const seeds = runs.map(({ seed }, i) => (summaries[i]!.length ? `${seed ?? ''}` : ''));
  const body = [...means, ['The seed of the random shapes', ...seeds]].filter(([, ...cells]) => cells.some(Boolean));
  return table(['Geometric mean against the fastest peer', ...runs.map(runTitle)], body);
}

function rowsLost(runs: Run[]): string {
  const body = runs.flatMap((run) => {
    const lost = run.rows.filter((row) => (ratio(row) ?? 1) < 1).sort((a, b) => ratio(a)! - ratio(b)!);
    return lost.map((row) => {
      const { name, ms } = fastestPeer(row)!;
      const ours = timeCell(row.outcomes.webgemm);
      return [row.workload.id, runTitle(run), ours, `${LIBRARY_TITLES[name]}: ${figure(ms)}`, ratioCell(row)];
    });
  });
  if (body.length) return table(['Rows lost, in milliseconds', 'Run', 'webgemm', 'Fastest peer', 'Ratio'], body);
  return runs.some(({ rows }) => rows.some(ratio)) ? 'No row with a ratio is lost.' : '';
}

/** These have no ratio, and would otherwise drop out of every table unseen. */
function rowsFailed(runs: Run[]): string {
  const lines = runs.flatMap((run) =>
    failures(run)
      .filter(({ library }) => library === 'webgemm')
      .map(({ id, failure }) => `- webgemm fails ${id} on ${runTitle(run)}: ${failure}`),
  );
  return lines.join('\n');
}

function modelCell(row: Row | undefined): string {
  if (!row) return '';
  const [time, against] = [timeCell(row.outcomes.webgemm), ratioCell(row)];
  return against ? `${time} (${against})` : time;
}

function wholeModels(runs: Run[]): string {
  const models = runs.flatMap(({ rows }) => rows).filter(({ workload }) => workload.set === 'models');
  const ids = [...new Set(models.map(({ workload }) => workload.id))];
  const body = ids.map((id) => [id, ...runs.map(({ rows }) => modelCell(rows.find((row) => row.workload.id === id)))]);
  return table(['Whole models, in milliseconds (and ratio)', ...runs.map(runTitle)], body);
}

export function overview(runs: Run[]): string {
  const blocks = [meansAcross, rowsLost, rowsFailed, wholeModels].map((make) => make(runs));
  return blocks.filter(Boolean).join('\n\n');
}
