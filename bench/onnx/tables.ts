// A run of `--onnx` as Markdown.
import { geometricMean } from '../results/summary.ts';
import { figure, runTitle, table, timeCell, times } from '../results/tables.ts';
import { ENTRANT_TITLES, PEER_SETTINGS, type EntrantName } from './entrants/entrant.ts';
import type { RealOutcome, Timing } from './race.ts';
import type { OnnxResult, OnnxRun } from './run.ts';

const ENTRANTS = Object.keys(ENTRANT_TITLES) as EntrantName[];
const TITLES = Object.values(ENTRANT_TITLES);

const timed = (outcome?: RealOutcome) => (outcome && 'ms' in outcome ? outcome : undefined);
const timingsOf = ({ outcomes }: OnnxResult, names: EntrantName[]) =>
  names.flatMap((name) => timed(outcomes[name]) ?? []);

/** webgemm's speed over that of the best of `rivals` that stayed on its back end. */
function ratioOf(result: OnnxResult, rivals: EntrantName[], measure: 'ms' | 'coldMs'): number | undefined {
  const [ours, theirs] = [timed(result.outcomes.webgemm), timingsOf(result, rivals)];
  const isFair = theirs.some(({ fellBack }) => !fellBack);
  return ours && isFair ? Math.min(...theirs.map((timing) => timing[measure])) / ours[measure] : undefined;
}

const RATIOS = {
  'Over onnxruntime-web': (result: OnnxResult) => ratioOf(result, PEER_SETTINGS, 'ms'),
  'To the first result': (result: OnnxResult) => ratioOf(result, PEER_SETTINGS, 'coldMs'),
  'Over the hand-written': (result: OnnxResult) => ratioOf(result, ['example'], 'ms'),
};

function summaryTable(results: OnnxResult[]): string {
  const body = Object.entries(RATIOS).flatMap(([title, ratio]) => {
    const counted = results.filter(ratio).sort((a, b) => ratio(a)! - ratio(b)!);
    if (counted.length === 0) return [];
    const worst = `${times(ratio(counted[0]!))} (${counted[0]!.title})`;
    return [[title, `${counted.length}`, times(geometricMean(counted.map((result) => ratio(result)!))), worst]];
  });
  return table(['Speed', 'Rows', 'Geometric mean', 'Worst'], body);
}

function entrantTable(
  results: OnnxResult[],
  title: string,
  cell: (timing: Timing) => string,
  ratios: (keyof typeof RATIOS)[] = [],
): string {
  const cellOf = (outcome?: RealOutcome) => (!outcome ? '' : 'failure' in outcome ? 'fails' : cell(outcome));
  const isFilled = (result: OnnxResult) => timingsOf(result, ENTRANTS).some(cell);
  const body = results.filter(isFilled).map((result) => {
    const cells = ENTRANTS.map((name) => cellOf(result.outcomes[name]));
    return [result.title, ...cells, ...ratios.map((ratio) => times(RATIOS[ratio](result)))];
  });
  return table([title, ...TITLES, ...ratios], body);
}

function remarksOn(result: OnnxResult): string[] {
  const remarks = ENTRANTS.flatMap((name) => {
    const outcome = result.outcomes[name];
    if (outcome && 'failure' in outcome) return `- ${name} fails ${result.title}: ${outcome.failure}`;
    return outcome?.fellBack ? `- ${name} falls to its CPU on ${result.title}: ${outcome.fellBack}` : [];
  });
  const isChecked = timingsOf(result, ENTRANTS).some(({ error }) => error !== undefined);
  return isChecked ? remarks : [...remarks, `- Nothing confirmed webgemm's outputs for ${result.title}.`];
}

/** One row in a line, to show progress. */
export function onnxLine(result: OnnxResult): string {
  const cells = Object.entries(result.outcomes).map(([name, outcome]) => `${name} ${timeCell(outcome)}`);
  const line = [result.title.padEnd(32), ...cells, times(RATIOS['Over onnxruntime-web'](result))].join('  ');
  return [line, ...remarksOn(result)].join('\n');
}

export function onnxMarkdown(run: OnnxRun): string {
  const { models } = run;
  const versions = (['webgemm', 'onnxruntime'] as const).flatMap((name) => {
    const [timing] = models.flatMap((result) => timingsOf(result, [name]));
    return timing ? `${ENTRANT_TITLES[name]}: ${timing.description}.` : [];
  });
  const parts = [
    `## ONNX models on ${runTitle(run)}`,
    `\`${run.command}\`, on ${run.hardware}.\n${versions.join(' ')}`,
    summaryTable(models),
    entrantTable(models, 'Milliseconds', timeCell, ['Over onnxruntime-web', 'Over the hand-written']),
    entrantTable(models, 'Seconds from import', ({ coldMs }) => figure(coldMs / 1000), ['To the first result']),
    entrantTable(models, "Difference from webgemm's outputs", ({ error }) => error?.toExponential(0) ?? ''),
    entrantTable(models, 'Dispatches', ({ dispatches }) => `${dispatches ?? ''}`),
    models.flatMap(remarksOn).join('\n'),
  ];
  return parts.filter(Boolean).join('\n\n');
}

/** Whether webgemm failed, or anything disagreed with it: either of the two may be the wrong one. */
export const isInDoubt = ({ outcomes }: OnnxResult) =>
  !timed(outcomes.webgemm) || Object.values(outcomes).some((outcome) => 'disagrees' in outcome);
