// Runs rows of the benchmark in a worker of their own. No library can then freeze the page or keep global settings
// from an earlier run, and cancelling takes effect at once.
import type { Tuning } from 'webgemm';
import type { Outcome, Row } from '../../bench/measure/compare.ts';
import { LIBRARY_TITLES, type Environment, type LibraryName } from '../../bench/libraries/library.ts';
import type { Effort } from '../../bench/measure/timing.ts';
import type { Workload } from '../../bench/workloads/workloads.ts';
import type { Report } from './activity.ts';
import type { Device } from './backends.ts';
import { STALL_MS } from './download.ts';
import { formatMegabytes } from './format.ts';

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
  /** What a call runs. If the two are the same, tuning did not touch the row. */
  readonly kernels?: { before: string[]; after: string[] };
}

export type Finding =
  | { kind: 'library'; name: LibraryName; version: string; description: string }
  | { kind: 'no-library'; name: LibraryName; failure: string }
  | { kind: 'row'; row: Row }
  | { kind: 'tuning'; tuning: Tuning }
  | { kind: 'tuned-row'; row: TunedRow };

export type WorkerRequest = Plan & { readonly environment: Environment };
export type WorkerReply =
  | Finding
  /** Sent as a library starts to load, and on each sign of life until it has. */
  | { kind: 'loading'; name: LibraryName; bytes: number }
  | { kind: 'progress'; text: string; share: number }
  | { kind: 'failed'; failure: string }
  | { kind: 'done' };

interface Observer {
  signal: AbortSignal;
  report: Report;
  onFinding: (finding: Finding) => void;
}

const STALLED = `nothing arrived for ${STALL_MS / 1000} seconds`;

/** Resolves when the worker is done, or to the library that stalled it. */
function runWorker(request: WorkerRequest, { signal, report, onFinding }: Observer): Promise<LibraryName | undefined> {
  signal.throwIfAborted();
  const worker = new Worker(new URL('./measure-worker.ts', import.meta.url), { type: 'module' });
  let stallTimer: number | undefined;
  return new Promise<LibraryName | undefined>((resolve, reject) => {
    const showLoading = (name: LibraryName, bytes: number) => {
      report(`Loading ${LIBRARY_TITLES[name]}…${bytes ? ` ${formatMegabytes(bytes)}` : ''}`, 0);
      stallTimer = window.setTimeout(() => resolve(name), STALL_MS);
    };
    signal.addEventListener('abort', () => reject(signal.reason));
    worker.addEventListener('error', ({ message }) => reject(new Error(message || 'The benchmark did not load.')));
    worker.addEventListener('message', ({ data }: MessageEvent<WorkerReply>) => {
      clearTimeout(stallTimer);
      if (data.kind === 'loading') showLoading(data.name, data.bytes);
      else if (data.kind === 'progress') report(data.text, data.share);
      else if (data.kind === 'failed') reject(new Error(data.failure));
      else if (data.kind === 'done') resolve(undefined);
      else onFinding(data);
    });
    // The worker's own script may stall too.
    showLoading('webgemm', 0);
    worker.postMessage(request, []);
  }).finally(() => {
    clearTimeout(stallTimer);
    worker.terminate();
  });
}

export async function measure({ backend, info }: Device, plan: Plan, observer: Observer): Promise<void> {
  const environment = { backend, threads: info.threads ?? 1, modules: new URL('peers/', document.baseURI).href };
  let { against } = plan;
  const onFinding = (finding: Finding) => {
    if (finding.kind === 'no-library' && against !== 'tuned') against = against.filter((name) => name !== finding.name);
    observer.onFinding(finding);
  };
  // A stalled peer cannot be stopped by itself, and might wake during the timing. So the others get a new worker.
  for (;;) {
    const stalled = await runWorker({ ...plan, against, environment }, { ...observer, onFinding });
    if (!stalled) return;
    if (stalled === 'webgemm') throw new Error(`webgemm did not load: ${STALLED}.`);
    onFinding({ kind: 'no-library', name: stalled, failure: STALLED });
  }
}
