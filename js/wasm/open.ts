// Opens the wasm back end, with the fastest module that works here.
import bindSingle from '#glue/cpu';
import bindThreaded from '#glue/threads';
import { compile, loadFailure, locate } from '../assets.js';
import { WebGemmError } from '../error.js';
import { builtin, reasonOf } from '../platform.js';
import { error, type Runtime } from '../runtime.js';
import { retire, sharedMemory } from './memory.js';
import { type Instance, WasmRuntime } from './runtime.js';
import { pickSimd, type Simd } from './simd.js';
import { Workers } from './workers.js';

const DEFAULT_MAX_THREADS = 8;

async function instantiate(url: URL, shared?: WebAssembly.Memory): Promise<Instance> {
  const times: number[] = [];
  let start = 0;
  const timer = {
    startTimer: () => (start = performance.now()),
    stopTimer: () => times.push(performance.now() - start),
  };
  const core = (shared ? bindThreaded : bindSingle)({ error, ...timer }) as Instance['core'];
  const { memory } = await core.default({ module_or_path: await compile(url), memory: shared });
  return { core, memory, times };
}

function openingFailure(url: URL, cause: unknown): WebGemmError {
  if (!(cause instanceof RangeError)) return loadFailure(url, cause);
  return new WebGemmError('out-of-memory', `there is no room for a context: ${cause.message}`, { cause });
}

async function openSingle(simd: Simd, assets: URL | undefined): Promise<Runtime> {
  const url = locate(`${simd}.wasm`, assets);
  try {
    return new WasmRuntime(await instantiate(url), simd);
  } catch (cause) {
    throw openingFailure(url, cause);
  }
}

/** A runtime with workers, or why there is none. */
async function openThreaded(
  simd: Simd,
  assets: URL | undefined,
  threads: number,
  notes: string[],
): Promise<Runtime | string> {
  if (simd === 'none') return 'the scalar module has no threads. They need wasm SIMD';
  const url = locate(`${simd}-threads.wasm`, assets);
  const shared = await sharedMemory(url, notes);
  if (typeof shared === 'string') return shared;
  // The workers' script loads while the module does.
  const workers = new Workers(locate('worker.js', assets), threads);
  let runtime: WasmRuntime | undefined;
  try {
    shared.instance ??= await instantiate(url, shared.memory);
    runtime = new WasmRuntime(shared.instance, simd);
    await runtime.useWorkers(workers, await compile(url), () => retire(url, shared, workers));
    return runtime;
  } catch (cause) {
    workers.terminate();
    if (!runtime) throw openingFailure(url, cause);
    // A worker that is stopped while it starts may hold a lock of this instance, so that is given up too.
    runtime.dispose();
    return `its workers did not start from ${workers.url}: ${reasonOf(cause)}`;
  }
}

export async function openWasm(
  options: { threads?: number; simd?: Simd; assets?: URL },
  notes: string[],
): Promise<Runtime> {
  if (typeof WebAssembly === 'undefined') {
    throw new WebGemmError('unavailable', 'this engine has WebAssembly turned off');
  }
  const simd = pickSimd(options.simd ?? 'relaxed', notes);
  const cores = globalThis.navigator?.hardwareConcurrency ?? builtin?.('node:os').availableParallelism() ?? 1;
  const threads = options.threads ?? Math.min(cores, DEFAULT_MAX_THREADS);

  if (threads > 1) {
    const outcome = await openThreaded(simd, options.assets, threads, notes);
    if (typeof outcome !== 'string') return outcome;
    notes.push(`One thread is used instead of ${threads}, since ${outcome}.`);
  }
  return openSingle(simd, options.assets);
}
