// The few things that differ between a browser and Node.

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

const TICK_MS = 50;
/** Browsers slow the timers of a hidden page to one a second. There a tick counts for more, but never for all of that. */
const HIDDEN_TICK_MS = 250;

/** Rejects if `promise` takes too long. It counts ticks, so time in which this thread is too busy to hear is left out. */
export async function within<T>(milliseconds: number, what: string, promise: Promise<T>): Promise<T> {
  let timer: Timer | undefined;
  let [waited, lastTick] = [0, performance.now()];
  const deadline = new Promise<never>((_, reject) => {
    timer = setInterval(() => {
      const now = performance.now();
      waited += globalThis.document?.hidden ? Math.min(now - lastTick, HIDDEN_TICK_MS) : TICK_MS;
      lastTick = now;
      if (waited >= milliseconds) reject(new Error(`${what} gave no answer in ${milliseconds} ms`));
    }, TICK_MS);
  });
  return Promise.race([promise, deadline]).finally(() => clearInterval(timer));
}

export const reasonOf = (error: unknown): string => String((error as Error | undefined)?.message ?? error);
