// One library's part in one row, with one of its settings: checked, warmed up, counted and timed, a step at a time.
import { signOfCpu, type GpuTraffic } from './gpu-traffic.ts';
import { check } from '../reference/reference.ts';
import type { Contender } from './runner.ts';
import { batchesPerRound, callsPerBatch, pause, roundsFor, typical, type Effort } from './timing.ts';
import type { Workload } from '../workloads/workloads.ts';

export interface Timed {
  /** Milliseconds a call. */
  ms: number;
  /** Each batch's figure. */
  samples: number[];
  /** The largest error in the check. */
  error: number;
  /** On a GPU: that of one call. */
  traffic?: GpuTraffic;
  /** On a GPU: what shows that the library fell back to the CPU, if it did. */
  fellBack?: string;
}

export type Outcome = Timed | { failure: string };

export const failureOf = (error: unknown) => ({ failure: error instanceof Error ? error.message : String(error) });

/** The part of an outcome that says where a call ran. */
export function placement(w: Workload, traffic: GpuTraffic | undefined): Pick<Timed, 'traffic' | 'fellBack'> {
  return { traffic, fellBack: traffic && signOfCpu(w, traffic) };
}

/** The threads of the library before spin for a while until they sleep. */
const SETTLE_MS = 8;

/** After a failure, or if the library lacks the operation, its steps do nothing. */
export class Entry {
  readonly workload: Workload;
  readonly #contender: Contender;
  readonly #samples: number[] = [];
  #error: number | undefined;
  #failure: Outcome | undefined;
  #placement: ReturnType<typeof placement> = {};
  #callMs = 0;

  constructor(contender: Contender, workload: Workload) {
    this.#contender = contender;
    this.workload = workload;
  }

  get outcome(): Outcome | undefined {
    if (this.#failure || this.#error === undefined) return this.#failure;
    return { ms: typical(this.#samples), samples: this.#samples, error: this.#error, ...this.#placement };
  }

  /** Its best batch so far, if its time can decide a ratio. */
  get bestMs(): number {
    return this.#failure || this.#placement.fellBack ? Infinity : Math.min(...this.#samples);
  }

  load(expected: Promise<number[]>) {
    return this.#attempt(async () => {
      const actual = await this.#contender.load(this.workload);
      if (actual) this.#error = check(this.workload, actual, await expected);
    });
  }

  warmUp(effort: Effort) {
    return this.#ifChecked(async () => {
      this.#callMs = await this.#contender.warmUp(this.workload, effort);
      // Counted only now, since first calls may upload weights.
      this.#placement = placement(this.workload, await this.#contender.traffic(this.workload));
    });
  }

  /** One turn: a few batches, the first of which also wakes the library's threads and fills the cache. */
  async time(round: number, effort: Effort) {
    if (round >= roundsFor(this.#callMs, effort)) return;
    await this.#ifChecked(async () => {
      await pause(SETTLE_MS);
      for (let batch = 0; batch < batchesPerRound(this.#callMs, effort); batch++) {
        const ms = await this.#contender.time(this.workload, callsPerBatch(this.#callMs, effort));
        this.#samples.push(ms);
        this.#callMs = Math.min(this.#callMs, ms);
      }
    });
  }

  unload() {
    return this.#attempt(() => this.#contender.unload(this.workload));
  }

  async #ifChecked(step: () => Promise<unknown>) {
    if (this.#error !== undefined && !this.#failure) await this.#attempt(step);
  }

  async #attempt(step: () => Promise<unknown>) {
    await step().catch((error) => (this.#failure ??= failureOf(error)));
  }
}
