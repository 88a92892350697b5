// A decoder with its caches: tokens in, scores out.
import type { Tensor } from 'webgemm';
import type { LanguageModel } from '../types.js';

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
