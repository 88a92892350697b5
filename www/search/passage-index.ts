// Embeds passages with MiniLM on one back end, and ranks them against a query.
import { concat, div, l2, matmul, topK, type Context, type Tensor } from 'webgemm';
import { loadMiniLM } from '../../examples/minilm.ts';
import { breathe, type Report } from '../shared/activity.ts';
import { openContext, type Backend } from '../shared/backends.ts';
import type { Passage } from './split.ts';

const BATCH_SIZE = 16;

export interface Match extends Passage {
  /** The cosine of the angle between the passage and the query. */
  readonly score: number;
}

export class PassageIndex {
  readonly context: Context;
  readonly #encoder: ReturnType<typeof loadMiniLM>;
  #passages: readonly Passage[] = [];
  /** One unit row a passage. */
  #embeddings: Tensor | undefined;

  /** Without `bits`, the weights stay f32. */
  static async open(safetensors: ArrayBuffer, backend: Backend | 'auto', bits?: 4 | 8): Promise<PassageIndex> {
    const context = await openContext(backend);
    try {
      return new PassageIndex(context, loadMiniLM(context, safetensors, { bits }));
    } catch (error) {
      context.dispose();
      throw error;
    }
  }

  private constructor(context: Context, encoder: ReturnType<typeof loadMiniLM>) {
    this.context = context;
    this.#encoder = encoder;
  }

  #embed(batch: readonly Passage[]): Tensor {
    return this.context.scope(() => {
      const embeddings = this.#encoder.embed(batch.map(({ ids }) => ids));
      return div(embeddings, l2(embeddings, { axis: 1, keepDims: true }));
    });
  }

  /** Replaces the passages. There must be at least one. */
  async fill(passages: readonly Passage[], signal: AbortSignal, report: Report): Promise<void> {
    // Neighbours of like length need little padding.
    const sorted = passages.toSorted((a, b) => a.ids.length - b.ids.length);
    const batches: Tensor[] = [];
    try {
      for (let done = 0; done < sorted.length; done += BATCH_SIZE) {
        report(`Indexing: ${done} of ${sorted.length} passages`, done / sorted.length);
        await breathe(signal);
        const batch = sorted.slice(done, done + BATCH_SIZE);
        // A GPU then compiles its kernels side by side, and off the page's thread.
        await this.#encoder.prepare(batch.map(({ ids }) => ids));
        batches.push(this.#embed(batch));
        await this.context.sync();
      }
      this.#embeddings?.dispose();
      this.#embeddings = concat(batches);
      this.#passages = sorted;
    } finally {
      for (const batch of batches) batch.dispose();
    }
  }

  /** The `count` passages nearest in meaning, best first. */
  async search(query: Passage, count: number): Promise<Match[]> {
    const [passages, embeddings] = [this.#passages, this.#embeddings];
    if (!embeddings) return [];
    const { values, indices } = this.context.scope(() =>
      topK(matmul(this.#embed([query]), embeddings, { transposeB: true }), Math.min(count, passages.length)),
    );
    const reads = Promise.all([values.data('f32'), indices.data('i32')]);
    values.dispose();
    indices.dispose();
    const [scores, rows] = await reads;
    return Array.from(rows, (row, rank) => ({ ...passages[row]!, score: scores[rank]! }));
  }
}
