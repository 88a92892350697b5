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

/** How long this thread may compute before it lets the page run. */
export const SLICE_MS = 8;

/** Calls `step` until it gives false, a slice at a time. Each slice, the first too, is a task of its own. */
export async function inSlices(step: () => boolean): Promise<void> {
  for (let hasMore = true; hasMore;) {
    await new Promise<void>(nextTask);
    const end = performance.now() + SLICE_MS;
    do hasMore = step();
    while (hasMore && performance.now() < end);
  }
}

/** The items that are copied in about a millisecond, counting the faults of their new pages. */
const PIECE = 1 << 20;

/** Calls `copy` for each piece of `count` items. Unless there is only one, that goes on in slices. */
export function inPieces(count: number, copy: (start: number, end: number) => void): Promise<void> | void {
  if (count <= PIECE) return copy(0, count);
  let start = 0;
  return inSlices(() => {
    copy(start, Math.min(start + PIECE, count));
    return (start += PIECE) < count;
  });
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
