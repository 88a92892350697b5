// `--shapes`: times operations on awkward shapes as multiples of a yardstick, and finds each one's worst shape.
import type { Host } from '../hosts/service.ts';
import { failureOf } from '../measure/compare.ts';
import type { Effort } from '../measure/timing.ts';
import { figure, table, times } from '../results/tables.ts';
import type { ShapeCase, Yardstick } from '../shapes/families.ts';
import type { ShapeTimes } from '../shapes/meter.ts';

export interface Sweep {
  cases: ShapeCase[];
  values: number;
  effort: Effort;
}

type Timed = ShapeCase & ShapeTimes;
export type ShapeResult = Timed | (ShapeCase & { failure: string });

/** There are hundreds of cases, and even a single call of each takes long enough to time. */
function briefly({ warmUpMs, batchMs, rounds, budgetMs }: Effort): Effort {
  return { warmUpMs: warmUpMs / 50, batchMs: batchMs / 2, rounds: Math.ceil(rounds / 2), budgetMs: budgetMs / 10 };
}

export async function measureShapes(
  host: Host,
  { cases, values, effort }: Sweep,
  onResult?: (result: ShapeResult) => void,
): Promise<ShapeResult[]> {
  const remote = await host.start();
  const results: ShapeResult[] = [];
  try {
    await remote.openShapes(values);
    for (const each of cases) {
      // An operation's first case, and a plain loop, give the engine new code to optimise.
      const cold = each.against === 'loop' || !results.some(({ operation }) => operation === each.operation);
      const brief = { ...briefly(effort), ...(cold && { warmUpMs: effort.warmUpMs / 2 }) };
      const outcome = await remote.measureShape(each.workload, each.against, brief).catch(failureOf);
      results.push({ ...each, ...outcome });
      onResult?.(results.at(-1)!);
    }
  } finally {
    await remote.close();
  }
  return results;
}

const multiple = ({ ms, yardstickMs }: Timed) => ms / yardstickMs;
const isOver = (result: Timed) => multiple(result) > result.bound;

/** One case in a line, to show progress. */
export function shapeLine(result: ShapeResult): string {
  const id = result.workload.id.padEnd(44);
  if ('failure' in result) return `${id}  ${result.failure}`;
  return `${id}  ${figure(result.ms)} ms  ${times(multiple(result))}${isOver(result) ? '  over' : ''}`;
}

const TITLES: Record<Yardstick, string> = { add: 'Times an add', loop: 'Times a plain loop' };

function worstTable(results: Timed[], against: Yardstick): string {
  const measured = results.filter((result) => result.against === against);
  const body = [...new Set(measured.map(({ operation }) => operation))].map((operation) => {
    const own = measured.filter((result) => result.operation === operation);
    const worst = own.reduce((a, b) => (multiple(b) > multiple(a) ? b : a));
    return [
      operation,
      figure(multiple(worst)),
      figure(worst.bound),
      worst.workload.id.slice(operation.length + 1),
      `${figure(worst.ms)} / ${figure(worst.yardstickMs)}`,
      `${own.filter(isOver).length} of ${own.length}`,
    ];
  });
  return table([TITLES[against], 'Worst', 'At most', 'Worst shape', 'Milliseconds', 'Shapes over'], body);
}

export function shapesTables(results: ShapeResult[]): string {
  const timed = results.filter((result) => 'ms' in result);
  const failed = results.filter((result) => 'failure' in result);
  const remarks = failed.map(({ workload, failure }) => `- webgemm fails ${workload.id}: ${failure}`);
  return [worstTable(timed, 'add'), worstTable(timed, 'loop'), remarks.join('\n')].filter(Boolean).join('\n\n');
}
