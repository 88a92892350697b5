// Tries a model on webgemm alone: loads it, runs it, times it and profiles it.
import type { ProfileRow } from 'webgemm';
import type { Report } from '../shared/activity.ts';
import type { Backend } from '../shared/backends.ts';
import { messageOf } from '../shared/format.ts';
import type { InputPlan } from './inputs.ts';
import type { ModelFiles } from './model-files.ts';
import { connect } from './remote.ts';
import type { FirstRun } from './runs.ts';
import { timeInTurns } from './timing.ts';
import type { WebGemmService } from './webgemm-worker.ts';

export type Loaded = Awaited<ReturnType<typeof loadModel>>;

export interface Times {
  readonly loadMs: number;
  readonly firstMs: number;
  /** Of each later run. */
  readonly ms: number;
}

export interface Trial extends Times, FirstRun, Pick<Loaded, 'files' | 'device'> {
  readonly plan: InputPlan;
  readonly bytes: number;
  /** Or why there is none. */
  readonly profile: readonly ProfileRow[] | string;
}

/** In a new worker, which lives until `signal` aborts. */
export async function loadModel(files: ModelFiles, backend: Backend | 'auto', signal: AbortSignal, report: Report) {
  report(`Loading ${files.model.name}…`, 0);
  const worker = new Worker(new URL('./webgemm-worker.ts', import.meta.url), { type: 'module' });
  const ask = connect<WebGemmService>(worker, signal);
  return { files, ask, ...(await ask('load', files, backend)) };
}

export async function runTrial(
  { ask, files, device, loadMs }: Loaded,
  plan: InputPlan,
  report: Report,
): Promise<Trial> {
  report('Running it for the first time…', 0.1);
  const first = await ask('runFirst', plan);
  report('Timing it…', 0.2);
  const [ms] = await timeInTurns([(count) => ask('time', count)], (share) => report('Timing it…', 0.2 + 0.7 * share));
  const bytes = await ask('memory');
  report('Profiling it…', 0.9);
  const profile = await ask('profile').catch(messageOf);
  return { files, device, plan, loadMs, ...first, ms: ms!, bytes, profile };
}
