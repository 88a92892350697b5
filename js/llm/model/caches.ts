// Chooses the length of a model's context, and allocates its layers' caches of keys and values.
import { type Context, type KvCache, WebGemmError } from 'webgemm';
import { invalid } from '../../check.js';
import type { Sizes } from './description.js';

const DEFAULT_CONTEXT_LENGTH = 4096;

function allocate(ctx: Context, { layers, kvHeads: heads, headSize }: Sizes, capacity: number): KvCache[] {
  const caches: KvCache[] = [];
  try {
    while (caches.length < layers) caches.push(ctx.kvCache({ heads, headSize, capacity }));
    return caches;
  } catch (cause) {
    for (const cache of caches) cache.dispose();
    if (!(cause instanceof WebGemmError) || !['too-large', 'out-of-memory'].includes(cause.code)) throw cause;
    const message = `contextLength is ${capacity}, which is too long for the caches: ${cause.message}`;
    throw new WebGemmError(cause.code, message, { cause });
  }
}

/** One for each layer. The default length is halved while a cache would be over the context's limit on a tensor. */
export function allocateCaches(ctx: Context, model: Sizes, wanted: number | undefined): KvCache[] {
  const own = model.contextLength;
  if (wanted !== undefined && wanted > own) throw invalid('contextLength', wanted, `at most the model's ${own}`);
  if (wanted !== undefined) return allocate(ctx, model, wanted);
  for (let length = Math.min(DEFAULT_CONTEXT_LENGTH, own); ; length >>= 1) {
    try {
      return allocate(ctx, model, length);
    } catch (error) {
      if ((error as WebGemmError).code !== 'too-large' || length === 1) throw error;
    }
  }
}
