// What every library's worker does with a model that it has loaded.
import { clock } from '../../bench/measure/timing.ts';
import { keepOutputs, type Output, type Outputs } from './outputs.ts';

/** From inputs on the host to outputs read. */
export type Run = () => Promise<Outputs>;

export interface FirstRun {
  readonly firstMs: number;
  readonly outputs: readonly Output[];
}

export async function runFirst(run: Run): Promise<FirstRun> {
  const start = performance.now();
  const outputs = await run();
  return { firstMs: performance.now() - start, outputs: keepOutputs(outputs) };
}

/** The milliseconds of one run. */
export async function timeRuns(run: Run, count: number): Promise<number> {
  const ms = await clock(async () => {
    for (let i = 0; i < count; i++) await run();
  });
  return ms / count;
}
