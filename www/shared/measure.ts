// Runs rows of the benchmark in a worker of their own. No library can then freeze the page or keep global settings
// from an earlier run, and cancelling takes effect at once.
import type { Tuning } from 'webgemm';
import type { Outcome, Row } from '../../bench/measure/compare.ts';
import type { Environment, LibraryName } from '../../bench/libraries/library.ts';
import type { Effort } from '../../bench/measure/timing.ts';
import type { Workload } from '../../bench/workloads/workloads.ts';
import type { Report } from './activity.ts';
import type { Device } from './backends.ts';

export interface Plan {
  readonly workloads: readonly Workload[];
  readonly effort: Effort;
  /** What webgemm is measured beside: these peers, or itself after `tune()`. */
  readonly against: readonly LibraryName[] | 'tuned';
}

export interface TunedRow {
  readonly workload: Workload;
  readonly before?: Outcome;
  readonly after?: Outcome;
}

export type Finding =
  | { kind: 'library'; name: LibraryName; description: string }
  | { kind: 'no-library'; name: LibraryName; failure: string }
  | { kind: 'row'; row: Row }
  | { kind: 'tuning'; tuning: Tuning }
  | { kind: 'tuned-row'; row: TunedRow };

export type WorkerRequest = Plan & { readonly environment: Environment };
export type WorkerReply =
  Finding | { kind: 'progress'; text: string; share: number } | { kind: 'failed'; failure: string } | { kind: 'done' };

export async function measure(
  { backend, info }: Device,
  plan: Plan,
  { signal, report, onFinding }: { signal: AbortSignal; report: Report; onFinding: (finding: Finding) => void },
): Promise<void> {
  signal.throwIfAborted();
  const environment = { backend, threads: info.threads ?? 1, modules: new URL('peers/', document.baseURI).href };
  const worker = new Worker(new URL('./measure-worker.ts', import.meta.url), { type: 'module' });
  await new Promise<void>((resolve, reject) => {
    signal.addEventListener('abort', () => reject(signal.reason));
    worker.addEventListener('error', ({ message }) => reject(new Error(message || 'The benchmark did not load.')));
    worker.addEventListener('message', ({ data }: MessageEvent<WorkerReply>) => {
      if (data.kind === 'progress') report(data.text, data.share);
      else if (data.kind === 'failed') reject(new Error(data.failure));
      else if (data.kind === 'done') resolve();
      else onFinding(data);
    });
    worker.postMessage({ ...plan, environment } satisfies WorkerRequest, []);
  }).finally(() => worker.terminate());
}
