// A decoder, with the tokens that its caches hold, so that a prompt runs only from where it differs from them.
import type { Context, Tensor } from 'webgemm';
import type { Decoder } from '../model/decoder.js';
import { Pacer } from '../../sources/waiting.js';
import type { Turn } from './turns.js';

/** Stands for a position whose keys and values may be wrong. No prompt shares it. */
const SPOILED = -1;

export class Sequence {
  readonly #ctx: Context;
  readonly #decoder: Decoder;
  readonly #pacer = new Pacer();
  /** The last of these may not have been run yet, and the caches may hold more: tokens that were never read. */
  #tokens: number[] = [];

  constructor(ctx: Context, decoder: Decoder) {
    this.#ctx = ctx;
    this.#decoder = decoder;
  }

  /** Cuts the caches back to what they share with `prompt`, and gives that length. Its last token must run again. */
  rewind(prompt: readonly number[]): number {
    const most = Math.min(this.#decoder.length, prompt.length - 1);
    let shared = 0;
    while (shared < most && this.#tokens[shared] === prompt[shared]) shared++;
    this.#decoder.truncate(shared);
    this.#tokens.length = shared;
    return shared;
  }

  /** After `rewind`, has a GPU compile the pipelines of the prompt's chunks side by side. */
  async prepare(prompt: readonly number[]): Promise<void> {
    const [count, { maxChunk }] = [prompt.length - this.#tokens.length, this.#decoder];
    const sizes = new Set([Math.min(count, maxChunk), count % maxChunk || maxChunk]);
    await Promise.all(Array.from(sizes, (size) => this.#decoder.prepare(size)));
  }

  /**
   * After `rewind`, runs the rest of `prompt`, and passes the scores after it to `use`, which must not keep them.
   * Only a chunk or two are queued at a time, so that little is left to run after an abort.
   */
  async run<T>(prompt: readonly number[], turn: Turn, use: (scores: Tensor) => T): Promise<T> {
    const [ctx, decoder] = [this.#ctx, this.#decoder];
    let previous = Promise.resolve();
    for (;;) {
      turn.check();
      const chunk = prompt.slice(this.#tokens.length, this.#tokens.length + decoder.maxChunk);
      const isLast = this.#tokens.length + chunk.length === prompt.length;
      const upload = () => ctx.tensor(Int32Array.from(chunk));
      if (isLast) {
        const scores = ctx.scope(() => decoder.forward(upload()));
        this.#tokens.push(...chunk);
        return consume(scores, use);
      }
      ctx.scope(() => decoder.feed(upload()));
      this.#tokens.push(...chunk);
      const done = this.watch(ctx.sync());
      // A GPU would stand idle while the page hears that a chunk is done and queues the next.
      await turn.wait(ctx.backend === 'webgpu' ? previous : done);
      await this.pause(turn);
      previous = done;
    }
  }

  /** Lets timers and events run now and then. A GPU's reads do that anyway, but on wasm one may take no task. */
  async pause(turn: Turn): Promise<void> {
    if (this.#ctx.backend === 'wasm') await turn.wait(this.#pacer.pause());
  }

  /** Runs a token that is still on the device. Once it has been read, it goes to `note`. */
  step<T>(token: Tensor, use: (scores: Tensor) => T): T {
    return consume(this.#decoder.forward(token), use);
  }

  note(token: number): void {
    this.#tokens.push(token);
  }

  /** Gives back `work`, which need not be awaited. If it fails, nothing in the caches is trusted any more. */
  watch<T>(work: Promise<T>): Promise<T> {
    work.catch(() => this.#tokens.fill(SPOILED));
    return work;
  }
}

function consume<T>(scores: Tensor, use: (scores: Tensor) => T): T {
  try {
    return use(scores);
  } finally {
    scores.dispose();
  }
}
