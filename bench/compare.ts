// Measures one row on several libraries: checks each result, then times them in turns, so that all meet the same noise.
// Start reading here. A page calls `compare` with a `Runner` for each library; bench/main.ts, with remote ones.
import type { Environment, LibraryName } from './libraries/library.ts';
import { check, expectedSamples } from './reference.ts';
import type { Contender } from './runner.ts';
import { batchesPerRound, callsPerBatch, pause, roundsFor, THOROUGH, typical, type Effort } from './timing.ts';
import { f32Twin, type Workload } from './workloads.ts';

/** Milliseconds a call, with each batch's figure and the largest error in the check; or why there is no time. */
export type Outcome = { ms: number; samples: number[]; error: number } | { failure: string };

export interface Row {
  workload: Workload;
  /** A library that lacks the operation has none. */
  outcomes: Partial<Record<LibraryName, Outcome>>;
  /** For a quantized product: webgemm's f32 product of the same shape. */
  ownF32?: Outcome;
}

export interface CompareOptions {
  effort?: Effort;
  readModel?: Environment['readModel'];
  signal?: AbortSignal;
  /** Whether a quantized row also times webgemm's f32 product. Default: true. */
  withF32Twin?: boolean;
}

/** The threads of the library before spin for a while until they sleep. */
const SETTLE_MS = 8;

/** A peer this many times slower than another decides no ratio, so two rounds are enough for it. */
const FAR_BEHIND = 2.5;

export const failureOf = (error: unknown) => ({ failure: error instanceof Error ? error.message : String(error) });

/** One library's part in one row. After a failure, or if it lacks the operation, its steps do nothing. */
class Entry {
  readonly #contender: Contender;
  readonly #workload: Workload;
  readonly #samples: number[] = [];
  #error: number | undefined;
  #failure: Outcome | undefined;
  #callMs = 0;

  constructor(contender: Contender, workload: Workload) {
    this.#contender = contender;
    this.#workload = workload;
  }

  get outcome(): Outcome | undefined {
    if (this.#failure || this.#error === undefined) return this.#failure;
    return { ms: typical(this.#samples), samples: this.#samples, error: this.#error };
  }

  get bestMs(): number {
    return this.#failure ? Infinity : Math.min(...this.#samples);
  }

  load(expected: Promise<number[]>) {
    return this.#attempt(async () => {
      const actual = await this.#contender.load(this.#workload);
      if (actual) this.#error = check(this.#workload, actual, await expected);
    });
  }

  warmUp(effort: Effort) {
    return this.#ifChecked(async () => (this.#callMs = await this.#contender.warmUp(this.#workload, effort)));
  }

  /** One turn: a few batches, the first of which also wakes the library's threads and fills the cache. */
  async time(round: number, effort: Effort) {
    if (round >= roundsFor(this.#callMs, effort)) return;
    await this.#ifChecked(async () => {
      await pause(SETTLE_MS);
      for (let batch = 0; batch < batchesPerRound(this.#callMs, effort); batch++) {
        const ms = await this.#contender.time(this.#workload, callsPerBatch(this.#callMs, effort));
        this.#samples.push(ms);
        this.#callMs = Math.min(this.#callMs, ms);
      }
    });
  }

  unload() {
    return this.#attempt(() => this.#contender.unload(this.#workload));
  }

  async #ifChecked(step: () => Promise<unknown>) {
    if (this.#error !== undefined && !this.#failure) await this.#attempt(step);
  }

  async #attempt(step: () => Promise<unknown>) {
    await step().catch((error) => (this.#failure ??= failureOf(error)));
  }
}

export async function compare(
  workload: Workload,
  contenders: Partial<Record<LibraryName, Contender>>,
  { effort = THOROUGH, readModel, signal, withF32Twin = true }: CompareOptions = {},
): Promise<Row> {
  const entries = Object.entries(contenders).map(([name, each]) => ({ name, entry: new Entry(each, workload) }));
  const twinWorkload = withF32Twin ? f32Twin(workload) : undefined;
  const twin = twinWorkload && contenders.webgemm && new Entry(contenders.webgemm, twinWorkload);
  const all = [...entries.map(({ entry }) => entry), ...(twin ? [twin] : [])];
  const peers = entries.filter(({ name }) => name !== 'webgemm').map(({ entry }) => entry);
  const inTurn = async (step: (entry: Entry) => Promise<void>) => {
    for (const entry of all) {
      signal?.throwIfAborted();
      await step(entry);
    }
  };
  try {
    // Nothing is timed yet, so the libraries may load side by side.
    const expected = expectedSamples(workload, readModel);
    await Promise.all([expected, ...entries.map(({ entry }) => entry.load(expected))]);
    await twin?.load(expectedSamples(twinWorkload!, readModel));
    await inTurn((entry) => entry.warmUp(effort));
    for (let round = 0; round < effort.rounds; round++) {
      const contest = round < 2 ? Infinity : FAR_BEHIND * Math.min(...peers.map((peer) => peer.bestMs));
      await inTurn(async (entry) => {
        if (!peers.includes(entry) || entry.bestMs <= contest) await entry.time(round, effort);
      });
    }
  } finally {
    for (const entry of all) await entry.unload();
  }
  const outcomes = entries.flatMap(({ name, entry: { outcome } }) => (outcome ? [[name, outcome]] : []));
  return { workload, outcomes: Object.fromEntries(outcomes), ownF32: twin?.outcome };
}
