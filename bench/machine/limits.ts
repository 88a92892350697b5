// Measures what the machine can do at best, with loops that belong to no library.
import { callsPerBatch, clock, warmUp, type Effort } from '../measure/timing.ts';
import { copiesOf, gemvBytes } from '../workloads/cost.ts';
import type { Workload } from '../workloads/workloads.ts';

/** What the machine can do, by the benchmark's own loops. */
export interface MachineLimits {
  gflops: number;
  gbPerSecond: number;
  /** GB/s of a plain read of as many bytes as each gemv, by the row's id. */
  plainReads: Record<string, number>;
}

/** Makes `calls` calls, and resolves when they are done. */
export type Loop = (calls: number) => Promise<unknown>;

export interface Probes {
  /** Each call does `fmaFlops` operations in independent multiply-adds, in registers. */
  fma: Loop;
  fmaFlops: number;
  /** Each call reads the next of `copies` buffers of `bytes` bytes. */
  reader(bytes: number, copies: number): Promise<Loop>;
}

/** The largest buffer that every GPU can bind. */
const BANDWIDTH_BYTES = 2 ** 27;

/** Billions of units a second. A limit is the best that was seen, not the typical. */
async function bestRate(loop: Loop, unitsPerCall: number, effort: Effort): Promise<number> {
  const batch = async (calls: number) => (await clock(() => loop(calls))) / calls;
  const calls = callsPerBatch(await warmUp(batch, effort), effort);
  let best = Infinity;
  for (let round = 0; round < 4 * effort.rounds; round++) best = Math.min(best, await batch(calls));
  return unitsPerCall / best / 1e6;
}

export async function measureMachine(probes: Probes, gemvs: Workload[], effort: Effort): Promise<MachineLimits> {
  const read = async (bytes: number, copies: number) => bestRate(await probes.reader(bytes, copies), bytes, effort);
  const gflops = await bestRate(probes.fma, probes.fmaFlops, effort);
  const plainReads: Record<string, number> = {};
  for (const w of gemvs) plainReads[w.id] = await read(gemvBytes(w)!, copiesOf(w));
  const gbPerSecond = Math.max(await read(BANDWIDTH_BYTES, 3), ...Object.values(plainReads));
  return { gflops, gbPerSecond, plainReads };
}

export function bestOf(first: MachineLimits, second: MachineLimits): MachineLimits {
  const reads = Object.entries(first.plainReads).map(([id, rate]) => [id, Math.max(rate, second.plainReads[id]!)]);
  return {
    gflops: Math.max(first.gflops, second.gflops),
    gbPerSecond: Math.max(first.gbPerSecond, second.gbPerSecond),
    plainReads: Object.fromEntries(reads),
  };
}
