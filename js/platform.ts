// The few things that differ between a browser and Node.
import { WebGemmError } from './error.js';

/** Node's own modules, fetched in a way that bundlers do not see. `undefined` in a browser. */
export const builtin: NodeJS.Process['getBuiltinModule'] | undefined = (globalThis as Partial<typeof globalThis>)
  .process?.getBuiltinModule;

let channel: MessageChannel | undefined;
const callbacks: (() => void)[] = [];

/** Calls back in a new task, without the 4 ms that nested timers take. */
export function nextTask(callback: () => void): void {
  if (builtin) return void builtin('node:timers').setImmediate(callback);
  if (!channel) {
    channel = new MessageChannel();
    channel.port1.addEventListener('message', () => callbacks.shift()!());
    channel.port1.start();
  }
  callbacks.push(callback);
  channel.port2.postMessage(0);
}

export type Timer = ReturnType<typeof setTimeout>;

/** A timer that does not keep Node alive. */
export function later(callback: () => void, milliseconds: number): Timer {
  const timer = setTimeout(callback, milliseconds);
  timer.unref?.();
  return timer;
}

/** Rejects if `promise` takes too long. */
export async function within<T>(milliseconds: number, what: string, promise: Promise<T>): Promise<T> {
  let timer;
  const deadline = new Promise<never>((_, reject) => {
    timer = setTimeout(() => reject(new Error(`${what} gave no answer in ${milliseconds} ms`)), milliseconds);
  });
  return Promise.race([promise, deadline]).finally(clearTimeout.bind(undefined, timer));
}

export const reasonOf = (error: unknown): string => String((error as Error | undefined)?.message ?? error);

export function loadFailure(url: URL | string, cause: unknown): WebGemmError {
  // The browser's own message suggests 'unsafe-eval', which allows far more than is needed.
  const advice = /CSP|Content.Security.Policy/i.test(reasonOf(cause))
    ? "Add 'wasm-unsafe-eval' to the policy's script-src."
    : "If the package's files are served from elsewhere, give their folder as `assets`.";
  return new WebGemmError('load-failed', `could not load ${url}: ${reasonOf(cause)}. ${advice}`, { cause });
}
