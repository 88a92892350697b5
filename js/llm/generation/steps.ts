// Queues a reply's steps ahead of reading them. Each token goes from the sampler to the decoder without leaving the device.
import type { Context, Tensor } from 'webgemm';
import type { Decoder } from '../model/decoder.js';
import type { Sampler, Samplers } from './sampler.js';
import type { Sequence } from './sequence.js';
import type { Turn } from './turns.js';

/**
 * How many tokens may be queued and not yet read. A GPU needs work for the time that a read takes to come back.
 * On wasm a read is free, and the page's thread computes too, so a step behind a token would only hold that token up.
 */
const IN_FLIGHT = { webgpu: 3, wasm: 1 };

/** What a model's generations share. */
export interface Engine {
  ctx: Context;
  decoder: Decoder;
  sequence: Sequence;
  samplers: Samplers;
}

export class Steps {
  readonly #engine: Engine;
  readonly #turn: Turn;
  readonly #sampler: Sampler;
  /** Oldest first. */
  readonly #reads: Promise<number>[] = [];
  /** The newest token, which the next step runs. */
  #newest: Tensor | undefined;
  #left: number;

  /** For up to `limit` tokens. All its tensors go when the turn ends. */
  constructor(engine: Engine, turn: Turn, sampler: Sampler, limit: number) {
    this.#engine = engine;
    this.#turn = turn;
    this.#sampler = sampler;
    this.#left = limit;
    turn.atEnd(() => {
      sampler.dispose();
      this.#newest?.dispose();
    });
  }

  /** Compiles all that the reply needs, and queues the prompt and its first token. */
  async start(prompt: readonly number[]): Promise<void> {
    const { decoder, sequence } = this.#engine;
    await this.#turn.wait(Promise.all([this.#sampler.prepare(), sequence.prepare(prompt), decoder.prepare(1)]));
    await sequence.run(prompt, this.#turn, this.#pick);
  }

  /** Keeps the device busy. */
  queueAhead(): void {
    const { ctx, sequence } = this.#engine;
    this.#turn.check();
    while (this.#left > 0 && this.#reads.length < IN_FLIGHT[ctx.backend]) sequence.step(this.#newest!, this.#pick);
  }

  async next(): Promise<number> {
    this.queueAhead();
    const token = await this.#turn.wait(this.#reads.shift()!);
    await this.#engine.sequence.pause(this.#turn);
    this.#turn.check();
    this.#engine.sequence.note(token);
    return token;
  }

  readonly #pick = (scores: Tensor): void => {
    const token = this.#sampler.pick(scores);
    this.#newest?.dispose();
    this.#newest = token;
    this.#left--;
    this.#reads.push(this.#engine.sequence.watch(token.item()));
  };
}
