// The clock: batches of calls, how large to make them, and the one figure that stands for several.

/** Makes `calls` calls and gives the milliseconds of one. */
export type Batch = (calls: number) => Promise<number>;

export interface Effort {
  warmUpMs: number;
  batchMs: number;
  rounds: number;
  /** A slow call gets fewer rounds, so as to take about this long in all. */
  budgetMs: number;
}

export const THOROUGH: Effort = { warmUpMs: 100, batchMs: 12, rounds: 6, budgetMs: 1500 };
export const QUICK: Effort = { warmUpMs: 40, batchMs: 6, rounds: 3, budgetMs: 300 };

/** Bounds the work and the memory that a batch can leave queued on a GPU. */
const MAX_CALLS = 1000;

export const pause = (ms: number) => new Promise<void>((resolve) => setTimeout(resolve, ms));

/** The milliseconds that `work` takes. */
export async function clock(work: () => unknown): Promise<number> {
  const start = performance.now();
  await work();
  return performance.now() - start;
}

/** How many calls fill a batch. */
export function callsPerBatch(callMs: number, effort: Effort): number {
  return Math.max(1, Math.min(MAX_CALLS, Math.round(effort.batchMs / callMs)));
}

/** Runs growing batches until the engine has had time to optimise, and gives the last one's time of a call. */
export async function warmUp(batch: Batch, effort: Effort): Promise<number> {
  const end = performance.now() + effort.warmUpMs;
  let callMs = await batch(1);
  while (performance.now() < end) callMs = await batch(callsPerBatch(callMs, effort));
  return callMs;
}

/** Three, unless single calls overfill a batch. */
export function batchesPerRound(callMs: number, effort: Effort): number {
  return Math.min(3, Math.ceil((6 * effort.batchMs) / callMs));
}

export function roundsFor(callMs: number, effort: Effort): number {
  return Math.max(2, Math.min(effort.rounds, Math.floor(effort.budgetMs / callMs)));
}

/** The lower quartile. Other work on the machine only ever adds time, and the very best may be luck. */
export function typical(samples: number[]): number {
  return [...samples].sort((a, b) => a - b)[Math.floor((samples.length - 1) / 4)]!;
}

/** The longest that a timer had to wait during `work`: an upper bound on this thread's longest task. */
export async function longestStall(work: () => Promise<unknown>): Promise<number> {
  let last = performance.now();
  let longest = 0;
  const tick = () => {
    const now = performance.now();
    longest = Math.max(longest, now - last);
    last = now;
  };
  const timer = setInterval(tick, 1);
  await work().finally(() => clearInterval(timer));
  tick();
  return longest;
}
