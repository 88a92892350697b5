// What the operators of attention share: heads, masks and scores.
import * as core from 'webgemm';
import type { Context, Tensor } from 'webgemm';
import { sumOf } from '../values/arithmetic.js';
import { concat, reshape, transpose } from '../values/layout.js';
import { extentsOf } from '../values/shapes.js';
import type { Value } from '../values/value.js';

/** The most that the core's attention takes. */
export const MAX_HEAD_SIZE = 256;

/** Queries, keys and values, each as [batch, heads, tokens, size]. */
export interface Heads {
  q: Value;
  k: Value;
  v: Value;
}

export type AttentionOptions = NonNullable<Parameters<typeof core.attention>[3]>;

/** From [batch, tokens, heads * size] to [batch, heads, tokens, size]. */
export function splitHeads(x: Value, heads: number): Value {
  const [batch, tokens, width] = extentsOf('an input with its heads joined', x.dims, 3);
  return transpose(reshape(x, [batch, tokens, heads, width / heads]), [0, 2, 1, 3]);
}

export function joinHeads(x: Tensor): Tensor {
  const [batch, heads, tokens, size] = extentsOf('the result', x.shape, 4);
  return core.reshape(core.transpose(x, [0, 2, 1, 3]), [batch, tokens, heads * size]);
}

export const afterPast = ({ q, k, v }: Heads, pastKeys?: Value, pastValues?: Value): Heads => ({
  q,
  k: pastKeys ? concat([pastKeys, k], 2) : k,
  v: pastValues ? concat([pastValues, v], 2) : v,
});

/** What to add to scores so that only those where `isShown` holds count. */
export const showing = (isShown: Tensor, fill = -Infinity): Tensor => core.where(isShown, 0, fill);

/** The keys that a query sees: those at most `behind` before its own position, and at most `ahead` after it. */
interface Band {
  /** The position of the first query. */
  offset: Tensor | number;
  behind?: number;
  ahead?: number;
}

/** A mask of [tokens, keys], unless the band hides nothing. */
export function bandMask(ctx: Context, tokens: number, keys: number, band: Band): Tensor | undefined {
  const { offset, behind = Infinity, ahead = Infinity } = band;
  if (behind === Infinity && ahead === Infinity) return undefined;
  const positions = core.add(core.reshape(ctx.arange(0, tokens), [tokens, 1]), offset);
  const distances = core.sub(ctx.arange(0, keys), positions);
  return showing(core.equal(core.clamp(distances, -behind, ahead), distances));
}

/** The same options, with `causal` and `window` as part of the mask. */
export function withWholeMask({ q, k }: Heads, { causal, window, ...options }: AttentionOptions): AttentionOptions {
  const [tokens, keys] = [q.dims[2]!, k.dims[2]!];
  const band = { offset: keys - tokens, behind: window && window - 1, ahead: 0 };
  return { ...options, mask: sumOf(options.mask, causal && bandMask(q.ctx, tokens, keys, band)) };
}

/** The scores before the softmax, after each of its steps. Only what the core's attention cannot do needs them. */
export function scoresOf({ q, k }: Heads, { scale, softcap, mask }: AttentionOptions) {
  const [batch, heads, tokens, size] = extentsOf('the query', q.dims, 4);
  const [, keyHeads, keys] = extentsOf('the key', k.dims, 4);
  // The queries that share a head of keys are the rows of one product.
  const grouped = core.reshape(core.cast(q.tensor, 'f32'), [batch, keyHeads, (heads / keyHeads) * tokens, size]);
  const product = core.matmul(grouped, k.tensor, { transposeB: true, alpha: scale ?? size ** -0.5 });
  const scaled = core.reshape(product, [batch, heads, tokens, keys]);
  const capped = softcap ? core.mul(core.tanh(core.div(scaled, softcap)), softcap) : scaled;
  return { scaled, capped, masked: sumOf(capped, mask) };
}

/** The softmax of scores. A query that sees no key gives zeros, as in the core's attention. */
export function weightsOf(scores: Tensor): Tensor {
  const seesNone = core.equal(core.max(scores, { axis: -1, keepDims: true }), -Infinity);
  return core.where(seesNone, 0, core.softmax(scores));
}

/** As the core's attention, for heads of any size. */
export function attend(heads: Heads, options: AttentionOptions): Tensor {
  const { q, k, v } = heads;
  const [batch, keyHeads, keys, size] = extentsOf('the value', v.dims, 4);
  if (Math.max(q.dims[3]!, size) <= MAX_HEAD_SIZE) return core.attention(q.tensor, k.tensor, v.tensor, options);
  const weights = weightsOf(scoresOf(heads, withWholeMask(heads, options)).masked);
  const result = core.matmul(core.reshape(weights, [batch, keyHeads, -1, keys]), v.tensor);
  return core.reshape(result, q.dims.with(3, size));
}
