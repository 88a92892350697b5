// Runs the wasm loops on a worker for each thread. Every worker has its own memory, and reads its share of the bytes.
import type { Probes } from './limits.ts';

/** Enough to cover the latency of two multiply-add units, and few enough for x86's 16 registers. */
export const FMA_CHAINS = 12;
export const FMA_STEPS = 100_000;
/** A core's prefetcher keeps more lines in flight for several streams than for one. */
export const READ_STREAMS = 4;

export type Order =
  | { kind: 'load'; loops: ArrayBuffer }
  | { kind: 'fill'; bytes: number; copies: number }
  | { kind: 'fma' | 'read'; calls: number };

export async function openWasmProbes(loops: ArrayBuffer, workerUrl: string, threads: number): Promise<Probes> {
  const workers = Array.from({ length: threads }, () => new Worker(workerUrl, { type: 'module' }));
  const tell = (worker: Worker, order: Order) =>
    new Promise((resolve, reject) => {
      worker.onmessage = resolve;
      worker.onerror = (event) => reject(new Error(`The probe's worker failed: ${event.message}`));
      worker.postMessage(order);
    });
  const tellAll = (order: Order) => Promise.all(workers.map((worker) => tell(worker, order)));
  await tellAll({ kind: 'load', loops });
  return {
    fma: (calls) => tellAll({ kind: 'fma', calls }),
    fmaFlops: threads * FMA_STEPS * FMA_CHAINS * 4 * 2,
    async reader(bytes, copies) {
      await tellAll({ kind: 'fill', bytes: bytes / threads, copies });
      return (calls) => tellAll({ kind: 'read', calls });
    },
  };
}
