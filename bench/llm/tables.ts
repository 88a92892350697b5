// A run of `--llm` as Markdown.
import { figure, runTitle, table, times } from '../results/tables.ts';
import { ENGINES, PEER_NAMES } from './engines/engine.ts';
import { DEPTHS, type Entrant, type LlmOutcome, type LlmResult, type LlmRun, type Timing } from './rows.ts';

const ENTRANTS: Entrant[] = ['webgemm', ...PEER_NAMES, 'native'];

const titleOf = (name: Entrant) => (name === 'native' ? 'Native llama.cpp' : ENGINES[name].title);
const labelOf = ({ model, row }: LlmResult) => `${model}, ${row.id}`;
const timed = (outcome?: LlmOutcome) => (outcome && 'ms' in outcome ? outcome : undefined);

function speedCell({ row, outcomes }: LlmResult, name: Entrant): string {
  const outcome = outcomes[name];
  if (!outcome) return '';
  if ('failure' in outcome) return 'fails';
  return row.kind === 'cold' ? `${figure(outcome.ms / 1000)} s` : figure((1000 * row.tokens) / outcome.ms);
}

/** webgemm's speed over that of the fastest of `others`. */
function ratioCell({ outcomes }: LlmResult, others: (LlmOutcome | undefined)[]): string {
  const [ours, theirs] = [timed(outcomes.webgemm), others.flatMap((outcome) => timed(outcome)?.ms ?? [])];
  return ours && theirs.length > 0 ? times(Math.min(...theirs) / ours.ms) : '';
}

function speedTable(results: LlmResult[]): string {
  const decodeAt = (model: string, length: number) =>
    results.find((one) => one.model === model && one.row.kind === 'decode' && one.row.length === length);
  const body = results.map((result) => {
    const { model, row, outcomes } = result;
    const near = row.length === DEPTHS.far ? decodeAt(model, DEPTHS.near) : undefined;
    const rivals = [PEER_NAMES.map((name) => outcomes[name]), [outcomes.native], [near?.outcomes.webgemm]];
    return [
      labelOf(result),
      ...ENTRANTS.map((name) => speedCell(result, name)),
      ...rivals.map((some) => ratioCell(result, some)),
    ];
  });
  const ratios = ['Over the best web peer', 'Over native', `Over our own at ${DEPTHS.near}`];
  return table(['Tokens a second', ...ENTRANTS.map(titleOf), ...ratios], body);
}

function detailTable(
  results: LlmResult[],
  title: string,
  cell: (timing: Timing) => string | number | undefined,
): string {
  const cells = ({ outcomes }: LlmResult) =>
    ENTRANTS.map((name) => timed(outcomes[name])).map((timing) => `${(timing && cell(timing)) ?? ''}`);
  const filled = results.filter((result) => result.row.kind === 'decode' && cells(result).some(Boolean));
  return table(
    [title, ...ENTRANTS.map(titleOf)],
    filled.map((result) => [labelOf(result), ...cells(result)]),
  );
}

function remarksOn(result: LlmResult): string[] {
  const failures = ENTRANTS.flatMap((name) => {
    const outcome = result.outcomes[name];
    return outcome && 'failure' in outcome ? `- ${titleOf(name)} fails ${labelOf(result)}: ${outcome.failure}` : [];
  });
  const isChecked = ENTRANTS.slice(1).some((name) => timed(result.outcomes[name]));
  return isChecked ? failures : [...failures, `- No peer confirmed the tokens of ${labelOf(result)}.`];
}

/** One row in a line, to show progress. */
export function llmLine(result: LlmResult): string {
  const cells = ENTRANTS.filter((name) => result.outcomes[name]).map((name) => `${name} ${speedCell(result, name)}`);
  return [[labelOf(result).padEnd(32), ...cells].join('  '), ...remarksOn(result)].join('\n');
}

export function llmMarkdown(run: LlmRun): string {
  const { results, libraries } = run;
  const versions = ENTRANTS.flatMap((name) => (libraries[name] ? `${titleOf(name)}: ${libraries[name]}.` : []));
  const models = [...new Set(results.map(({ model }) => model))];
  const parts = [
    `## ${models.join(' and ')} on ${runTitle(run)}`,
    `\`${run.command}\`, on ${run.hardware}.\n${versions.join(' ')}`,
    speedTable(results),
    detailTable(
      results,
      "Tokens that top webgemm's scores",
      ({ agreement }) => `${agreement.same} of ${agreement.checked}`,
    ),
    detailTable(results, 'Dispatches a token', ({ dispatches }) => dispatches),
    results.flatMap(remarksOn).join('\n'),
  ];
  return parts.filter(Boolean).join('\n\n');
}

/** Whether webgemm failed, or any library's tokens disagreed with it: either of the two may be the wrong one. */
export const isSuspect = ({ outcomes }: LlmResult) =>
  !timed(outcomes.webgemm) || Object.values(outcomes).some((outcome) => 'disagrees' in outcome);
