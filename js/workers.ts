// The web workers, or Node's, that rayon's pool runs on. This takes the place of wasm-bindgen-rayon's own helper.
import type { wbg_rayon_PoolBuilder as PoolBuilder } from '#types/threads';
import { builtin, reasonOf, within } from './platform.js';
import type { Order, Report } from './worker.js';

const START_DEADLINE_MS = 2500;

interface Thread {
  postMessage(order: Order): void;
  terminate(): unknown;
  ref?(): void;
  unref?(): void;
}

export class Workers {
  readonly url: URL;
  readonly count: number;
  onProgress = (): void => {};
  onFailure: (reason: string) => void;
  readonly #threads: Thread[] = [];
  readonly #ready: Promise<void>;
  #blobUrl: string | undefined;

  constructor(url: URL, count: number) {
    [this.url, this.count, this.onFailure] = [url, count, () => {}];
    this.#ready = new Promise((resolve, reject) => {
      let starting = count;
      this.onFailure = reject;
      const receive = (report: Report): void => {
        if (report === 'progress') this.onProgress();
        else if (report !== 'ready') this.onFailure(report.failure);
        else if (--starting === 0) resolve();
      };
      while (this.#threads.length < count) this.#threads.push(this.#spawn(receive));
    });
    // A failure is reported by `start`, which may be called later or never.
    this.#ready.catch(() => {});
  }

  #spawn(receive: (report: Report) => void): Thread {
    const fail = (cause: unknown) => receive({ failure: reasonOf(cause) });
    if (builtin) {
      // The app's own flags, such as --input-type or a loader, are not meant for this script.
      const worker = new (builtin('node:worker_threads').Worker)(this.url, { execArgv: [] });
      return worker
        .on('message', receive)
        .on('error', fail)
        .on('exit', () => fail('it exited'));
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
      fail(event.message ?? 'the script did not load');
    });
    return worker;
  }

  /** Called by `initThreadPool`. */
  async start(module: WebAssembly.Module, memory: WebAssembly.Memory, builder: PoolBuilder): Promise<void> {
    const order = { module, memory, receiver: builder.receiver() };
    for (const thread of this.#threads) thread.postMessage(order);
    await within(START_DEADLINE_MS, 'a worker', this.#ready);
    builder.build();
    this.keepAlive(false);
  }

  /** Under Node, workers keep the process alive only while something waits for them. */
  keepAlive(alive: boolean): void {
    for (const thread of this.#threads) thread[alive ? 'ref' : 'unref']?.();
  }

  terminate(): void {
    this.onFailure = () => {};
    for (const thread of this.#threads.splice(0)) void thread.terminate();
    if (this.#blobUrl) URL.revokeObjectURL(this.#blobUrl);
  }
}
