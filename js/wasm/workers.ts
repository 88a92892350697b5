// The web workers, or Node's, of one context.
import { builtin, reasonOf, within } from '../platform.js';
import type { Order, Report } from './worker.js';

/** A browser may never say that a worker's script is lost. Node does, so there only a busy machine makes one late. */
const START_DEADLINE_MS = { browser: 2500, node: 60_000 };
/** A worker stops at the end of its task, which is normally some milliseconds long. */
const STOP_DEADLINE_MS = 2000;

const POLICY_ADVICE =
  "Check that it is served, with the page's Cross-Origin-Embedder-Policy header, and that the Content-Security-Policy's worker-src allows it";

export interface Listener {
  onProgress(): void;
  onFailure(reason: string): void;
}

interface Thread {
  postMessage(order: Order): void;
  terminate(): unknown;
  ref?(): void;
  unref?(): void;
}

/** A promise that any code may settle. */
class Signal {
  resolve!: () => void;
  reject!: (cause: Error) => void;
  readonly promise = new Promise<void>((resolve, reject) => Object.assign(this, { resolve, reject }));
}

let abandoned: FinalizationRegistry<Workers> | undefined;

export class Workers {
  readonly url: URL;
  readonly count: number;
  readonly #members: { thread: Thread; ready: Signal; stopped: Signal }[] = [];
  readonly #failure = new Signal();
  /** Running workers are roots for the collector, so they hold their listener only while it waits for them. */
  readonly #listener: { weak?: WeakRef<Listener>; waiting?: Listener } = {};
  #blobUrl: string | undefined;

  constructor(url: URL, count: number) {
    [this.url, this.count] = [url, count];
    // A failure is reported by `start`, which may be called later or never.
    this.#failure.promise.catch(() => {});
    try {
      while (this.#members.length < count) this.#addMember();
    } catch (cause) {
      this.#fail(reasonOf(cause));
    }
  }

  #addMember(): void {
    const signals = { ready: new Signal(), stopped: new Signal() };
    const thread = this.#spawn((report) => {
      if (report === 'progress') this.#listener.weak?.deref()?.onProgress();
      else if (typeof report === 'string') signals[report].resolve();
      else this.#fail(report.failure);
    });
    this.#members.push({ thread, ...signals });
  }

  #fail(reason: string): void {
    this.#failure.reject(new Error(reason));
    this.#listener.weak?.deref()?.onFailure(reason);
  }

  #spawn(receive: (report: Report) => void): Thread {
    if (builtin) {
      // The app's own flags, such as --input-type or a loader, are not meant for this script.
      const worker = new (builtin('node:worker_threads').Worker)(this.url, { execArgv: [] });
      return worker
        .on('message', receive)
        .on('error', (cause) => this.#fail(reasonOf(cause)))
        .on('exit', () => this.#fail('it exited'));
    }
    // A worker's script must have the page's origin, but may import one that does not.
    if (this.url.origin !== location.origin) {
      this.#blobUrl ??= URL.createObjectURL(
        new Blob([`import ${JSON.stringify(this.url.href)}`], { type: 'text/javascript' }),
      );
    }
    const worker = new Worker(this.#blobUrl ?? this.url, { type: 'module', name: 'webgemm' });
    worker.addEventListener('message', (event: MessageEvent<Report>) => receive(event.data));
    worker.addEventListener('error', (event) => {
      event.preventDefault();
      this.#fail(event.message ?? `the script did not load. ${POLICY_ADVICE}`);
    });
    return worker;
  }

  /** Waits until every worker has sent `report`. Each has the whole deadline, since many start slowly on few cores. */
  async #hear(report: 'ready' | 'stopped', deadline: number): Promise<void> {
    const signals = this.#members.map((member) => member[report].promise);
    for (const signal of signals) await within(deadline, 'a worker', Promise.race([this.#failure.promise, signal]));
    // This also covers a worker that could not be made.
    await Promise.race([this.#failure.promise, undefined]);
  }

  /** Sets the workers going. They are terminated if `listener` is collected. */
  async start(order: Order, listener: Listener): Promise<void> {
    for (const { thread } of this.#members) thread.postMessage(order);
    await this.#hear('ready', builtin ? START_DEADLINE_MS.node : START_DEADLINE_MS.browser);
    this.#listener.weak = new WeakRef(listener);
    this.keepAlive(false);
    (abandoned ??= new FinalizationRegistry((workers) => workers.terminate())).register(listener, this, this);
  }

  /** While something waits for the workers, they keep their listener alive, and under Node the process. */
  keepAlive(alive: boolean): void {
    this.#listener.waiting = alive ? this.#listener.weak?.deref() : undefined;
    for (const { thread } of this.#members) thread[alive ? 'ref' : 'unref']?.();
  }

  /** Resolves once every worker has left the module, after it was told to. */
  stopped(): Promise<void> {
    this.#forgetListener();
    return this.#hear('stopped', STOP_DEADLINE_MS);
  }

  terminate(): void {
    this.#forgetListener();
    for (const { thread } of this.#members.splice(0)) void thread.terminate();
    if (this.#blobUrl) URL.revokeObjectURL(this.#blobUrl);
  }

  #forgetListener(): void {
    this.#listener.weak = this.#listener.waiting = undefined;
    abandoned?.unregister(this);
  }
}
