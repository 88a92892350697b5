// Runs a model on webgemm and on onnxruntime-web, each in a worker of its own, and compares their outputs and times.
import { ORT_BUILDS, ortBuildFor } from '../../bench/libraries/library.ts';
import { pause, type Batch } from '../../bench/measure/timing.ts';
import type { Report } from '../shared/activity.ts';
import type { Backend, Device } from '../shared/backends.ts';
import { download, STALL_MS, type Download } from '../shared/download.ts';
import { messageOf } from '../shared/format.ts';
import { compareOutputs, type Difference } from './outputs.ts';
import type { PeerService, PeerTask } from './peer-worker.ts';
import { connect } from './remote.ts';
import { timeInTurns } from './timing.ts';
import { loadModel, type Times, type Trial } from './trial.ts';

export interface Comparison {
  readonly ours: Times;
  readonly theirs: Times;
  readonly differences: readonly Difference[];
  /** The peer's version and build. */
  readonly description: string;
  /** What shows that the peer did some of a GPU's work on the CPU. */
  readonly signOfCpu?: string;
  /** The peer's time with graph capture and without, where both work. */
  readonly capture?: { readonly withMs: number; readonly withoutMs: number };
}

type Peer = Awaited<ReturnType<typeof openPeer>>;

/** Builds that have worked, so that no later comparison downloads one again. */
const builds = new Map<Backend, Blob>();

const peersFolder = () => new URL('peers/', document.baseURI).href;

export function peerDownload(backend: Backend): Required<Download> {
  const build = ortBuildFor(backend);
  return { title: 'onnxruntime-web', url: peersFolder() + ORT_BUILDS[build].at(-1), bytes: ORT_BUILD_BYTES[build] };
}

async function openPeer({ backend, info }: Device, wasm: Blob, task: PeerTask, signal: AbortSignal) {
  const worker = new Worker(new URL('./peer-worker.ts', import.meta.url), { type: 'module' });
  const ask = connect<PeerService>(worker, signal);
  // It fetches its own scripts, and would wait for them for ever.
  const stalled = pause(STALL_MS).then(() => Promise.reject(new Error('its scripts stalled')));
  const started = ask('start', { backend, threads: info.threads ?? 1, modules: peersFolder() }, wasm);
  const description = await Promise.race([started, stalled]).catch(blame('did not start'));
  const first = await ask('loadAndRun', task).catch(blame('did not run this model'));
  const time: Batch = (count) => ask('time', count).catch(blame('failed on a later run'));
  return { ask, description, time, ...first };
}

const blame = (what: string) => (cause: unknown) => {
  throw new Error(`onnxruntime-web ${what} (${messageOf(cause)}).`, { cause });
};

/** Graph capture is often the peer's fastest way on a GPU, but many models fail with it, or give other outputs. */
async function openCapturing(plain: Peer, ...[device, wasm, task, signal]: Parameters<typeof openPeer>) {
  const peer = await openPeer(device, wasm, { ...task, captured: plain.outputs }, signal).catch(() => undefined);
  const agrees = peer && compareOutputs(peer.outputs, plain.outputs).every(({ agreement }) => agreement === 'agree');
  return agrees ? peer : undefined;
}

/** webgemm is timed anew, since the device may be busier or hotter than it was in the trial. */
export async function compare(
  { files, device, plan }: Trial,
  signal: AbortSignal,
  report: Report,
): Promise<Comparison> {
  const wasm = builds.get(device.backend) ?? (await download(peerDownload(device.backend), report, { signal }));
  const { ask, externalData, loadMs } = await loadModel(files, device.backend, signal, report);
  const { outputs, firstMs } = await ask('runFirst', plan);

  report('Running it on onnxruntime-web…', 0.2);
  const task = { model: files.model, externalData, plan };
  const plain = await openPeer(device, wasm, task, signal);
  builds.set(device.backend, wasm);
  const onGpu = device.backend === 'webgpu';
  const signOfCpu = onGpu ? await plain.ask('signOfCpu', plan, outputs.length) : undefined;
  const capturing = onGpu && !signOfCpu ? await openCapturing(plain, device, wasm, task, signal) : undefined;

  const onProgress = (share: number) => report('Timing both, in turns…', 0.4 + 0.6 * share);
  onProgress(0);
  const batches: Batch[] = [(count) => ask('time', count), plain.time, ...(capturing ? [capturing.time] : [])];
  const [ms, withoutMs, withMs] = (await timeInTurns(batches, onProgress)) as [number, number, number?];
  return {
    ours: { loadMs, firstMs, ms },
    theirs: { loadMs: plain.loadMs, firstMs: plain.firstMs, ms: Math.min(withoutMs, withMs ?? Infinity) },
    differences: compareOutputs(outputs, plain.outputs),
    description: plain.description,
    signOfCpu,
    capture: withMs === undefined ? undefined : { withMs, withoutMs },
  };
}
