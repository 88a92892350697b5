// Waiting that an abort cuts short, and pauses that let the page run.
import { nextTask, SLICE_MS } from '../platform.js';

/** Settles as `work` does, or at once with the signal's reason. */
export function abortable<T>(work: Promise<T>, signal: AbortSignal): Promise<T> {
  return new Promise((resolve, reject) => {
    const abort = () => reject(signal.reason);
    if (signal.aborted) abort();
    signal.addEventListener('abort', abort);
    work.then(resolve, reject).finally(() => signal.removeEventListener('abort', abort));
  });
}

/** For long work whose promises may all settle within one task, which would keep timers and events waiting. */
export class Pacer {
  #sliceStart = performance.now();

  /** Lets the page run, if it is time to. */
  async pause(): Promise<void> {
    if (performance.now() - this.#sliceStart < SLICE_MS) return;
    await new Promise<void>(nextTask);
    this.#sliceStart = performance.now();
  }
}
