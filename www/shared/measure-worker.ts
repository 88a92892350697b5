// The worker behind measure.ts: opens the libraries, and hands each row to the benchmark's own `compare`.
import type { Tuning } from 'webgemm';
import { compare, failureOf } from '../../bench/measure/compare.ts';
import { LIBRARY_TITLES, type LibraryName } from '../../bench/libraries/library.ts';
import { Runner } from '../../bench/measure/runner.ts';
import type { Workload } from '../../bench/workloads/workloads.ts';
import { formatWorkload } from './format.ts';
import type { WorkerReply, WorkerRequest } from './measure.ts';

const reply: (message: WorkerReply) => void = postMessage;
const report = (text: string, share: number) => reply({ kind: 'progress', text, share });

function* withProgress(workloads: readonly Workload[]): Generator<Workload> {
  for (const [done, workload] of workloads.entries()) {
    report(`Checking and timing ${formatWorkload(workload)}`, done / workloads.length);
    yield workload;
  }
}

async function comparePeers({ environment, workloads, effort }: WorkerRequest, peers: readonly LibraryName[]) {
  const runners: Partial<Record<LibraryName, Runner>> = {};
  for (const name of ['webgemm', ...peers] as const) {
    report(`Loading ${LIBRARY_TITLES[name]}…`, 0);
    try {
      const runner = (runners[name] = await Runner.open(name, environment));
      reply({ kind: 'library', name, description: runner.library.description });
    } catch (error) {
      if (name === 'webgemm') throw error;
      reply({ kind: 'no-library', name, ...failureOf(error) });
    }
  }
  for (const workload of withProgress(workloads)) {
    reply({ kind: 'row', row: await compare(workload, runners, { effort, withF32Twin: false }) });
  }
}

/** Two contexts, so that before and after take turns and meet the same noise. */
async function compareTuned({ environment, workloads, effort }: WorkerRequest) {
  const plain = await Runner.open('webgemm', environment);
  const tuned = await Runner.open('webgemm', environment);
  const onProgress = (done: number, total: number) => report(`Trying kernels: ${done} of ${total}`, done / total);
  reply({ kind: 'tuning', tuning: (await tuned.library.tune!({ onProgress })) as Tuning });
  for (const workload of withProgress(workloads)) {
    // `compare` gives each outcome under the key of its runner, whether or not that names a library.
    const { outcomes } = await compare(workload, { before: plain, after: tuned } as object, { effort });
    reply({ kind: 'tuned-row', row: { workload, ...outcomes } });
  }
}

addEventListener('message', async ({ data: request }: MessageEvent<WorkerRequest>) => {
  try {
    await (request.against === 'tuned' ? compareTuned(request) : comparePeers(request, request.against));
    reply({ kind: 'done' });
  } catch (error) {
    reply({ kind: 'failed', ...failureOf(error) });
  }
});
