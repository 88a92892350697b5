// Times the entrants on one real model, in turns, after checking that their outputs agree with webgemm's.
import type { Host, Remote } from '../hosts/service.ts';
import type { Backend } from '../libraries/library.ts';
import { failureOf } from '../measure/compare.ts';
import { batchesPerRound, callsPerBatch, roundsFor, typical, warmUp, type Effort } from '../measure/timing.ts';
import { worstError } from './agreement.ts';
import { REAL_MODELS, type RealName } from './catalog.ts';
import { PEER_SETTINGS, type EntrantName } from './entrants/entrant.ts';

export interface Timing {
  ms: number;
  samples: number[];
  /** From importing the library to its first result. */
  coldMs: number;
  description: string;
  /** How far its outputs lie from webgemm's. */
  error?: number;
  dispatches?: number;
  /** What shows that the peer did some of a GPU's work on the CPU. */
  fellBack?: string;
}

export type RealOutcome = Timing | { failure: string; disagrees?: true };
export type RealOutcomes = Partial<Record<EntrantName, RealOutcome>>;

export interface Field {
  model: RealName;
  /** webgemm first. */
  entrants: EntrantName[];
  backend: Backend;
  effort: Effort;
}

/** A decoder's batch has a fixed length, so that each entrant's past has grown as far in each round. */
const TOKENS_PER_BATCH: Record<Backend, number> = { wasm: 8, webgpu: 32 };
/** After a first call this long, the engine has optimised what matters. */
const WARM_AFTER_MS = 1000;
/** A call here is a whole model, so it gets longer batches and a larger budget than a row of one operation does. */
const EFFORT_FACTOR = 4;

class Race {
  readonly outcomes: RealOutcomes = {};
  readonly #field: Field;
  readonly #remotes = new Map<EntrantName, Remote>();

  constructor(field: Field) {
    this.#field = field;
  }

  /** One after another, since that also times their cold starts. */
  async open(host: Host): Promise<void> {
    const { model, entrants } = this.#field;
    let ours: number[][] | undefined;
    const start = async (name: EntrantName, remote: Remote): Promise<RealOutcome> => {
      const { coldMs, samples, description } = await remote.openRealModel(name, model);
      const error = ours && worstError(samples, ours);
      if (name === 'webgemm') ours = samples;
      if (error === undefined || error <= REAL_MODELS[model].bound)
        return { ms: Infinity, samples: [], coldMs, description, error };
      return { failure: `its outputs differ from webgemm's by ${error.toPrecision(2)}`, disagrees: true };
    };
    for (const name of entrants) {
      this.#remotes.set(name, await host.start());
      this.outcomes[name] = await start(name, this.#remotes.get(name)!).catch(failureOf);
    }
  }

  async close(): Promise<void> {
    for (const remote of this.#remotes.values()) await remote.close();
  }

  /** An entrant that has failed takes no further part. */
  async #inTurn(step: (remote: Remote, timing: Timing, name: EntrantName) => Promise<void>): Promise<void> {
    for (const [name, remote] of this.#remotes) {
      const outcome = this.outcomes[name]!;
      if ('ms' in outcome) await step(remote, outcome, name).catch((error) => (this.outcomes[name] = failureOf(error)));
    }
  }

  async time(): Promise<void> {
    const { model, backend, effort: asked } = this.#field;
    const longer = (key: keyof Effort) => ({ [key]: EFFORT_FACTOR * asked[key] });
    const effort = { ...asked, ...longer('warmUpMs'), ...longer('batchMs'), ...longer('budgetMs') };
    const tokens = REAL_MODELS[model].decoder && TOKENS_PER_BATCH[backend];
    await this.#inTurn(async (remote, timing) => {
      timing.ms = await (tokens ? remote.timeRealModel(tokens) : warmUp(remote.timeRealModel, effort));
      if (timing.ms > WARM_AFTER_MS) timing.samples.push(timing.ms);
    });
    if (backend === 'webgpu') await this.#inTurn(notePlacement);
    for (let round = 0; round < effort.rounds; round++) {
      await this.#inTurn(async (remote, timing) => {
        if (timing.ms > WARM_AFTER_MS && timing.samples.length >= roundsFor(timing.ms, effort)) return;
        for (let batch = tokens ? 1 : batchesPerRound(timing.ms, effort); batch > 0; batch--)
          timing.samples.push(await remote.timeRealModel(tokens ?? callsPerBatch(timing.ms, effort)));
        timing.ms = typical(timing.samples);
      });
    }
  }
}

/** Only the peer has a CPU to fall back to. webgemm reads back only to learn a shape, and that is part of its time. */
async function notePlacement(remote: Remote, timing: Timing, name: EntrantName): Promise<void> {
  const { dispatches, extraReads } = await remote.realModelTraffic();
  timing.dispatches = dispatches;
  if (!PEER_SETTINGS.includes(name)) return;
  if (dispatches === 0) timing.fellBack = 'no dispatch';
  else if (extraReads > 0) timing.fellBack = `${extraReads} read-back${extraReads === 1 ? '' : 's'} within a call`;
}

export async function race(host: Host, field: Field): Promise<RealOutcomes> {
  const running = new Race(field);
  try {
    await running.open(host);
    await running.time();
    return running.outcomes;
  } finally {
    await running.close();
  }
}
