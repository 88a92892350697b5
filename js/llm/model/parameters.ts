// The matrices and vectors of a model on its context, imported as their tensors arrive.
import { add, cast, concat, type Context, type Tensor, WebGemmError, type Weights } from 'webgemm';
import { failure } from '../../sources/failure.js';
import { labelOf } from '../files/tensors.js';
import type { StoredTensor, WeightsType } from '../types.js';
import type { Place } from './inventory.js';

export interface ImportOptions {
  /** Quantizes the matrices. */
  bits: 4 | 8 | undefined;
  hasCentredNorms: boolean | undefined;
}

export class Parameters {
  readonly matrices = new Map<string, Weights>();
  readonly vectors = new Map<string, Tensor>();
  readonly #ctx: Context;
  readonly #options: ImportOptions;
  /** The tensors that wait for the rest of their slot, which files keep within a layer of them. */
  readonly #waiting = new Map<string, (StoredTensor | undefined)[]>();

  constructor(ctx: Context, options: ImportOptions) {
    this.#ctx = ctx;
    this.#options = options;
  }

  async add(
    file: string,
    tensor: StoredTensor,
    { slot, index, count, shape }: Place,
    signal: AbortSignal,
  ): Promise<void> {
    const parts = this.#waiting.get(slot) ?? Array.from({ length: count }, () => undefined);
    parts[index] = { ...tensor, shape };
    this.#waiting.set(slot, parts);
    if (!parts.every((part) => part !== undefined)) return;
    this.#waiting.delete(slot);
    try {
      if (shape.length === 1) this.vectors.set(slot, this.#importVector(slot, parts));
      else this.matrices.set(slot, await this.#importMatrix(parts, signal));
    } catch (error) {
      // The arguments came from the file, as a NaN that cannot be quantized does.
      if (!(error instanceof WebGemmError) || error.code !== 'invalid-argument') throw error;
      const names = parts.map(({ name }) => labelOf(name)).join(' or ');
      throw failure(file, `has ${names}, which cannot be imported: ${error.message}`, error);
    }
  }

  #importMatrix(parts: StoredTensor[], signal: AbortSignal): Promise<Weights> {
    const { bits } = this.#options;
    const sources = parts.map(({ type, shape: [n, k], data }) => ({
      format: 'gguf' as const,
      type: type as WeightsType,
      k: k!,
      n: n!,
      data,
      ...(bits && { quantize: { bits } }),
    }));
    return this.#ctx.loadWeights(sources, { signal });
  }

  #importVector(slot: string, parts: StoredTensor[]): Tensor {
    const ctx = this.#ctx;
    return ctx.scope(() => {
      const widened = parts.map(({ type, shape, data }) => {
        const stored = ctx.fromBytes(data, shape, type.toLowerCase() as 'f32' | 'f16' | 'bf16');
        return stored.dtype === 'f32' ? stored : cast(stored, 'f32');
      });
      const vector = widened.length === 1 ? widened[0]! : concat(widened);
      return this.#options.hasCentredNorms && slot.endsWith('norm.weight') ? add(vector, 1) : vector;
    });
  }

  dispose(): void {
    for (const parameter of [...this.matrices.values(), ...this.vectors.values()]) parameter.dispose();
    this.#waiting.clear();
  }
}
