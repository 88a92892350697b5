// The wasm back end: picks a module for this engine, and drives its queue on workers or in slices on this thread.
import type * as Threads from '#types/threads';
import { load, locate } from './assets.js';
import { WebGemmError } from './error.js';
import { builtin, loadFailure, nextTask, reasonOf } from './platform.js';
import { error, Runtime } from './runtime.js';
import type { ContextOptions } from './types.js';
import { Workers } from './workers.js';

type Simd = NonNullable<ContextOptions['simd']>;

const DEFAULT_MAX_THREADS = 8;
/** How long this thread may compute before it lets the page run. */
const SLICE_MS = 8;
const DONE = Promise.resolve();
const PAGES_PER_MIB = 16;
/** Some engines reserve a shared memory's maximum at once, and refuse a large one. */
const SHARED_MAXIMUMS_MIB = [4096, 2048, 1024, 256];

/** Whether the engine accepts a function that makes a vector and passes it through `instructions`. */
function accepts(...instructions: number[]): boolean {
  const body = [0, 0x41, 0, 0xfd, 0x0f, ...instructions, 0x0b];
  const [header, types, functions] = [
    [0, 0x61, 0x73, 0x6d, 1, 0, 0, 0],
    [1, 5, 1, 0x60, 0, 1, 0x7b],
    [3, 2, 1, 0],
  ];
  return WebAssembly.validate(
    Uint8Array.of(...header, ...types, ...functions, 10, body.length + 2, 1, body.length, ...body),
  );
}

function pickSimd(wanted: Simd, notes: string[]): Simd {
  if (wanted === 'none') return wanted;
  if (!accepts()) {
    notes.push('This engine has no wasm SIMD, so the scalar module runs. Any current browser is several times faster.');
    return 'none';
  }
  // The instruction is i32x4.relaxed_trunc_f32x4_s.
  if (wanted === 'simd128' || accepts(0xfd, 0x81, 2)) return wanted;
  notes.push('This engine has no relaxed SIMD, so SIMD128 is used. Chrome 114, Firefox 146 and Node 22 have it.');
  return 'simd128';
}

/** Memory that workers can share, or why there is none. */
function sharedMemory(simd: Simd, notes: string[]): WebAssembly.Memory | string {
  if (simd === 'none') return 'the scalar module has no threads. They need wasm SIMD';
  if (!builtin && !globalThis.crossOriginIsolated) {
    return 'the page is not cross-origin isolated. Serve it with the headers "Cross-Origin-Opener-Policy: same-origin" and "Cross-Origin-Embedder-Policy: require-corp"';
  }
  if (!builtin && typeof Worker === 'undefined')
    return 'workers cannot be started from here. Create the context in a page or a dedicated worker';
  let refusal;
  for (const maximum of SHARED_MAXIMUMS_MIB) {
    try {
      const memory = new WebAssembly.Memory({
        initial: 4 * PAGES_PER_MIB,
        maximum: maximum * PAGES_PER_MIB,
        shared: true,
      });
      if (refusal)
        notes.push(`This engine limits shared memory to ${maximum} MiB. With threads: 1, more may be available.`);
      return memory;
    } catch (cause) {
      refusal = reasonOf(cause);
    }
  }
  return `the engine refused shared memory (${refusal}). Closing other tabs or contexts may free some`;
}

interface Waiter {
  ticket: number;
  resolve(): void;
}

class WasmRuntime extends Runtime<typeof Threads> {
  readonly backend = 'wasm';
  readonly info: { threads: number; simd: Simd };
  #workers: Workers | undefined;
  /** In the order of their tickets. */
  readonly #waiters: Waiter[] = [];
  /** How long this thread has computed since the page last had a turn. */
  #busyMs = 0;
  #yielding = false;

  constructor(core: typeof Threads, memory: WebAssembly.Memory, simd: Simd) {
    super();
    this.info = { threads: 1, simd };
    this.attach(core, memory);
    this.call('open');
  }

  get identity(): string {
    return `wasm ${this.info.simd} ${this.call('isX86') ? 'x86' : 'other'} threads=${this.info.threads}`;
  }

  useWorkers(workers: Workers): void {
    this.#workers = workers;
    this.info.threads = workers.count;
    workers.onProgress = () => this.quietly(() => this.#settle());
    workers.onFailure = (reason) => this.lose(`a worker failed: ${reason}`);
    this.call('useWorkers', workers.count);
  }

  sync(): Promise<void> {
    const ticket = this.call('queued');
    if (this.call('finished') >= ticket) return DONE;
    return new Promise((resolve) => {
      this.#waiters.push({ ticket, resolve });
      // A settled promise is several times cheaper than queueMicrotask.
      void DONE.then(() => this.quietly(() => this.advance()));
    });
  }

  async read(handle: number, bytes: number): Promise<ArrayBuffer> {
    await this.sync();
    const copy = new Uint8Array(bytes);
    this.call('read', handle, copy);
    return copy.buffer;
  }

  /** Resolves the waiters whose work is done, and asks the workers to report on the next. */
  #settle(): void {
    let done = 0;
    for (const waiter of this.#waiters) {
      // Asking before looking means that a finish between the two is not missed.
      if (this.#workers) this.call('notifyAt', waiter.ticket);
      if (this.call('finished') < waiter.ticket) break;
      waiter.resolve();
      done++;
    }
    this.#waiters.splice(0, done);
    this.#workers?.keepAlive(this.#waiters.length > 0);
    if (done > 0) this.touch();
  }

  protected advance(): void {
    if (!this.#yielding && (!this.#workers || this.#waiters.length > 0)) this.#compute();
    this.#settle();
  }

  /** Runs tasks on this thread, until there are none for it or its slice is over. */
  #compute(): void {
    const start = performance.now();
    const spent = () => performance.now() - start;
    if (this.#workers) while (this.call('help', spent() < SLICE_MS));
    else while (this.call('step') && this.#busyMs + spent() < SLICE_MS);
    this.#busyMs += spent();
    if (this.#busyMs >= SLICE_MS) {
      this.#yielding = true;
      nextTask(() => {
        [this.#busyMs, this.#yielding] = [0, false];
        this.quietly(() => this.advance());
      });
    }
  }

  protected override releaseIdle(): void {
    super.releaseIdle();
    if (this.call('finished') < this.call('queued')) this.watchForIdleness();
  }

  protected close(): void {
    this.#workers?.terminate();
    this.#workers = undefined;
  }
}

export async function openWasm(
  options: { threads?: number; simd?: Simd; assets?: URL },
  notes: string[],
): Promise<Runtime> {
  if (typeof WebAssembly === 'undefined')
    throw new WebGemmError('unavailable', 'this engine has WebAssembly turned off');
  const simd = pickSimd(options.simd ?? 'relaxed', notes);
  const cores = globalThis.navigator?.hardwareConcurrency ?? builtin?.('node:os').availableParallelism() ?? 1;
  const threads = options.threads ?? Math.min(cores, DEFAULT_MAX_THREADS);
  const oneThread = (reason: string) => notes.push(`One thread is used instead of ${threads}, since ${reason}.`);

  const shared = threads > 1 ? sharedMemory(simd, notes) : undefined;
  if (typeof shared === 'string') oneThread(shared);
  const memory = typeof shared === 'object' ? shared : undefined;
  const url = locate(memory && simd !== 'none' ? `${simd}-threads.wasm` : `${simd}.wasm`, options.assets);
  // The workers' script loads while the module does.
  const workers = memory && new Workers(locate('worker.js', options.assets), threads);

  let core: typeof Threads;
  let runtime: WasmRuntime;
  try {
    const [module, bind] = await load(
      url,
      (memory ? import('#glue/threads') : import('#glue/cpu')) as Promise<typeof import('#glue/threads')>,
    );
    core = bind({ error, startWorkers: workers?.start.bind(workers) });
    runtime = new WasmRuntime(core, (await core.default({ module_or_path: module, memory })).memory, simd);
  } catch (cause) {
    workers?.terminate();
    if (cause instanceof RangeError)
      throw new WebGemmError('out-of-memory', `there is no room for a context: ${cause.message}`, { cause });
    throw cause instanceof WebGemmError ? cause : loadFailure(url, cause);
  }
  if (!workers) return runtime;
  try {
    await core.initThreadPool(threads);
    runtime.useWorkers(workers);
    return runtime;
  } catch (cause) {
    // A worker that is stopped while it starts may hold a lock of this instance, so that is given up too.
    workers.terminate();
    runtime.dispose();
    oneThread(
      `its workers did not start (${reasonOf(cause)}). Check that ${workers.url} is served with the page's Cross-Origin-Embedder-Policy header, and that the Content-Security-Policy's worker-src allows it`,
    );
    return openWasm({ ...options, simd, threads: 1 }, notes);
  }
}
