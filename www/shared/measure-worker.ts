// The worker behind measure.ts: opens the libraries, and hands each row to the benchmark's own `compare`.
import type { Tuning } from 'webgemm';
import { compare, failureOf } from '../../bench/measure/compare.ts';
import type { LibraryName } from '../../bench/libraries/library.ts';
import { labelPipelines } from '../../bench/measure/gpu-traffic.ts';
import { Runner } from '../../bench/measure/runner.ts';
import { importGraphWriter, seededModelReader } from '../../bench/models/seeded-minilm.ts';
import type { Workload } from '../../bench/workloads/workloads.ts';
import { formatPlainName } from './format.ts';
import type { WorkerReply, WorkerRequest } from './measure.ts';
import { watchDownloads } from './watch-downloads.ts';

const FIRST_CALL: Workload = { set: 'limits', id: 'first call', op: 'matmul', m: 8, k: 8, n: 8 };

const readModel = seededModelReader();
const reply: (message: WorkerReply) => void = postMessage;
const report = (text: string, share: number) => reply({ kind: 'progress', text, share });

function* withProgress(workloads: readonly Workload[]): Generator<Workload> {
  for (const [done, workload] of workloads.entries()) {
    report(`Checking and timing: ${formatPlainName(workload)}`, done / workloads.length);
    yield workload;
  }
}

/** A library may fetch its wasm or more scripts only on its first call, so that call is a part of loading it. */
async function start(name: LibraryName, { environment, workloads }: WorkerRequest): Promise<Runner> {
  const runner = await Runner.open(name, { ...environment, readModel });
  await runner.load(FIRST_CALL);
  await runner.unload(FIRST_CALL);
  if (name === 'onnxruntime' && workloads.some(({ op }) => op === 'minilm')) await importGraphWriter();
  return runner;
}

async function load(name: LibraryName, request: WorkerRequest): Promise<Runner> {
  const onLife = (bytes: number) => reply({ kind: 'loading', name, bytes });
  onLife(0);
  const runner = await watchDownloads(() => start(name, request), onLife);
  const { version, description } = runner.library;
  reply({ kind: 'library', name, version, description });
  return runner;
}

async function comparePeers(request: WorkerRequest, peers: readonly LibraryName[]) {
  const runners: Partial<Record<LibraryName, Runner>> = { webgemm: await load('webgemm', request) };
  for (const name of peers) {
    try {
      runners[name] = await load(name, request);
    } catch (error) {
      reply({ kind: 'no-library', name, ...failureOf(error) });
    }
  }
  const options = { effort: request.effort, readModel, withF32Twin: false };
  for (const workload of withProgress(request.workloads)) {
    reply({ kind: 'row', row: await compare(workload, runners, options) });
  }
}

/** Two contexts, so that before and after take turns and meet the same noise. */
async function compareTuned(request: WorkerRequest) {
  if (request.environment.backend === 'webgpu') labelPipelines();
  const [before, after] = [await load('webgemm', request), await load('webgemm', request)];
  const onProgress = (done: number, total: number) => report(`Trying kernels: ${done} of ${total}`, done / total);
  report('Trying kernels', 0);
  reply({ kind: 'tuning', tuning: (await after.library.tune!({ onProgress })) as Tuning });
  for (const workload of withProgress(request.workloads)) {
    // `compare` gives each outcome under the key of its runner, whether or not that names a library.
    const { outcomes } = await compare(workload, { before, after } as object, { effort: request.effort, readModel });
    const ran = Object.values(outcomes).every((outcome) => 'ms' in outcome);
    const kernels = ran ? { before: await before.kernels(workload), after: await after.kernels(workload) } : undefined;
    reply({ kind: 'tuned-row', row: { workload, ...outcomes, kernels } });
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
