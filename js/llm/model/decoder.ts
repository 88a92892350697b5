// A decoder with its caches: tokens in, scores out.
import { type Compiled, concat, type Context, type KvCache, type Tensor } from 'webgemm';
import type { LanguageModel } from '../types.js';
import type { Description } from './description.js';
import type { Network } from './network.js';
import type { Parameters } from './parameters.js';

export interface Decoder {
  readonly info: LanguageModel['info'];
  /** The positions in the caches, counting those whose work is still queued. */
  readonly length: number;
  /** The most tokens that one call of `forward` or `feed` takes. Any count up to it is fine. */
  readonly maxChunk: number;
  /** Forgets the positions from `length` on. */
  truncate(length: number): void;
  /** Takes i32 [count], and gives the f32 [vocabulary] scores after the last. If it throws, the caches are as they were. */
  forward(tokens: Tensor): Tensor;
  /** As `forward`, without the scores: for a prompt's chunk that is not its last. */
  feed(tokens: Tensor): void;
  /** Compiles what `forward` needs for `count` tokens. Runs nothing. */
  prepare(count: number): Promise<void>;
  dispose(): void;
}

/** Work that is queued cannot be called back, so a chunk bounds the wait after an abort. A CPU gains nothing from more. */
const MAX_CHUNK = { wasm: 128, webgpu: 512 };
/** On WebGPU, chunks are padded to a power of two up to this, and then to a multiple of it. Tiles pad them as much. */
const PADDING_STEP = 64;
const MIN_PADDED = 8;

/** It owns the parameters and the caches, once it is made. */
export class CachedDecoder implements Decoder {
  readonly info: LanguageModel['info'];
  readonly maxChunk: number;
  readonly #ctx: Context;
  readonly #network: Network;
  readonly #parameters: Parameters;
  readonly #caches: readonly KvCache[];
  readonly #step: Compiled<[token: Tensor], Tensor>;
  readonly #scoreChunk: Compiled<[tokens: Tensor, last: Tensor], Tensor>;
  readonly #feedChunk: Compiled<[tokens: Tensor], void>;

  constructor(ctx: Context, model: Description, parameters: Parameters, network: Network, caches: readonly KvCache[]) {
    const { architecture, vocabularySize } = model;
    this.info = Object.freeze({ architecture, contextLength: caches[0]!.capacity, vocabularySize });
    this.maxChunk = MAX_CHUNK[ctx.backend];
    this.#ctx = ctx;
    this.#network = network;
    this.#parameters = parameters;
    this.#caches = caches;
    this.#step = ctx.compile((token: Tensor) => network.score(token, caches));
    this.#scoreChunk = ctx.compile((tokens: Tensor, last: Tensor) => network.score(tokens, caches, last));
    this.#feedChunk = ctx.compile((tokens: Tensor) => network.feed(tokens, caches));
  }

  get length(): number {
    return this.#caches[0]!.length;
  }

  truncate(length: number): void {
    for (const cache of this.#caches) cache.truncate(length);
  }

  forward(tokens: Tensor): Tensor {
    const count = tokens.shape[0]!;
    if (count === 1) return this.#step(tokens);
    return this.#runChunk(tokens, (chunk, isRecorded) => {
      const last = this.#ctx.tensor(Int32Array.of(count - 1));
      return isRecorded ? this.#scoreChunk(chunk, last) : this.#network.score(chunk, this.#caches, last);
    });
  }

  feed(tokens: Tensor): void {
    this.#runChunk(tokens, (chunk, isRecorded) =>
      isRecorded ? this.#feedChunk(chunk) : this.#network.feed(chunk, this.#caches),
    );
  }

  /**
   * The size of the recording that serves `count` tokens, if one does. A GPU pays for each call and each pipeline, and
   * little for a few more rows, so there ten or so sizes serve all prompts. A CPU pays for rows, and takes plain calls.
   */
  #recordedSize(count: number): number | undefined {
    if (this.#ctx.backend === 'wasm') return count === this.maxChunk ? count : undefined;
    const step = Math.min(2 ** Math.ceil(Math.log2(Math.max(count, MIN_PADDED))), PADDING_STEP);
    const size = Math.ceil(count / step) * step;
    return this.length + size <= this.info.contextLength ? size : undefined;
  }

  #runChunk<Result>(tokens: Tensor, run: (chunk: Tensor, isRecorded: boolean) => Result): Result {
    const [ctx, count] = [this.#ctx, tokens.shape[0]!];
    const size = this.#recordedSize(count);
    let length = this.length;
    try {
      const result = ctx.scope((): unknown => {
        const padding = size === undefined ? 0 : size - count;
        return run(padding > 0 ? concat([tokens, this.#zeros(padding)]) : tokens, size !== undefined);
      });
      length += count;
      return result as Result;
    } finally {
      // This drops the padding, which no real token saw, or what a failed call left in the first layers.
      this.truncate(length);
    }
  }

  /** An upload, since `full` would take a pipeline. */
  #zeros(length: number): Tensor {
    return this.#ctx.tensor(new Int32Array(length));
  }

  async prepare(count: number): Promise<void> {
    const size = count === 1 ? 1 : this.#recordedSize(count);
    if (size === undefined) return;
    const [prepared] = this.#ctx.scope(() => [
      count === 1 ? this.#step.prepare(this.#zeros(1)) : this.#scoreChunk.prepare(this.#zeros(size), this.#zeros(1)),
    ]);
    await prepared;
  }

  dispose(): void {
    for (const owned of [this.#step, this.#scoreChunk, this.#feedChunk, ...this.#caches, this.#parameters]) {
      owned.dispose();
    }
  }
}
