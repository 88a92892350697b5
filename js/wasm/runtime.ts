// Drives the wasm back end's queue: on workers, or in slices on this thread.
import type * as Threads from '#types/threads';
import type { WebGemmError } from '../error.js';
import { inPieces, nextTask, SLICE_MS } from '../platform.js';
import { Runtime } from '../runtime.js';
import type { Simd } from './simd.js';
import type { Listener, Workers } from './workers.js';

const STACK_BYTES = 256 * 1024;
const DONE = Promise.resolve();

/** A module's exports, with the memory that they work on. Only a threaded module has those for workers. */
export interface Instance {
  core: typeof Threads;
  memory: WebAssembly.Memory;
  /** Where its timer puts the milliseconds of each operation of a profile. */
  times: number[];
}

interface Waiter {
  ticket: number;
  resolve(): void;
}

export class WasmRuntime extends Runtime<typeof Threads> implements Listener {
  readonly backend = 'wasm';
  readonly info: { threads: number; simd: Simd };
  readonly #times: number[];
  #workers: Workers | undefined;
  #retire: (() => void) | undefined;
  /** In the order of their tickets. */
  readonly #waiters: Waiter[] = [];
  /** How long this thread has computed since the page last had a turn. */
  #busyMs = 0;
  #yielding = false;

  constructor({ core, memory, times }: Instance, simd: Simd) {
    super();
    this.info = { threads: 1, simd };
    this.#times = times;
    this.attach(core, memory);
    this.call('open');
  }

  get identity(): string {
    return `wasm ${this.info.simd} ${this.call('isX86') ? 'x86' : 'other'} threads=${this.info.threads}`;
  }

  /** Starts the workers. If the context is later disposed, they are left for `retire` to stop. */
  async useWorkers(workers: Workers, module: WebAssembly.Module, retire: () => void): Promise<void> {
    this.call('hireWorkers', workers.count, STACK_BYTES);
    await workers.start({ module, memory: this.memory!, stackBytes: STACK_BYTES }, this);
    [this.#workers, this.#retire] = [workers, retire];
    this.info.threads = workers.count;
  }

  onProgress(): void {
    this.quietly(() => this.#settle());
  }

  onFailure(reason: string): void {
    this.lose(`a worker failed: ${reason}`);
  }

  sync(): Promise<void> {
    const ticket = this.call('queued');
    // An allocation may have drained the queue, which tells no waiter. Those are settled below.
    if (this.#waiters.length === 0 && this.call('finished') >= ticket) return DONE;
    return new Promise((resolve) => {
      this.#waiters.push({ ticket, resolve });
      // A settled promise is several times cheaper than queueMicrotask.
      void DONE.then(() => this.quietly(() => this.advance()));
    });
  }

  async read(handle: number, bytes: number): Promise<ArrayBuffer> {
    await this.sync();
    const copy = new Uint8Array(bytes);
    await inPieces(bytes, (start, end) => this.call('read', handle, start, copy.subarray(start, end)));
    return copy.buffer;
  }

  async prepare(recording: number): Promise<void> {
    this.call('link', recording);
  }

  async takeTimes(): Promise<number[]> {
    return this.#times.splice(0);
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

  override releaseIdle(): void {
    super.releaseIdle();
    if (this.call('finished') < this.call('queued')) this.watchForIdleness();
  }

  protected close(reason: WebGemmError): void {
    // After a trap or a failed worker, the instance cannot be trusted to stop them.
    if (reason.code === 'disposed') this.#retire?.();
    else this.#workers?.terminate();
    this.#workers = this.#retire = undefined;
    this.#times.length = 0;
  }
}
