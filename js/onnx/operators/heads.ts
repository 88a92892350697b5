// What the operators of attention share: heads, masks and rotation by tables.
import * as core from 'webgemm';
import type { Context, Tensor } from 'webgemm';
import { concat, reshape, transpose } from '../values/layout.js';
import type { Value } from '../values/value.js';

const { add, mul } = core;

/** The most that the core's attention takes. */
export const MAX_HEAD_SIZE = 256;

/** From [batch, tokens, heads * size] to [batch, heads, tokens, size]. */
export const splitHeads = (x: Value, heads: number): Value =>
  transpose(reshape(x, [x.dims[0]!, x.dims[1]!, heads, x.dims[2]! / heads]), [0, 2, 1, 3]);

export function joinHeads(x: Tensor): Tensor {
  const [batch, heads, tokens, size] = x.shape as [number, number, number, number];
  return core.reshape(core.transpose(x, [0, 2, 1, 3]), [batch, tokens, heads * size]);
}

export const afterPast = (past: Value | undefined, fresh: Value): Value => (past ? concat([past, fresh], 2) : fresh);

/** What to add to scores so that only those where `isShown` holds count. */
export const showing = (isShown: Tensor, fill = -Infinity): Tensor => core.where(isShown, 0, fill);

export function sumOf(...terms: (Tensor | undefined | false)[]): Tensor | undefined {
  const given = terms.filter((term) => !!term);
  return given.length > 0 ? given.reduce((sum, term) => add(sum, term)) : undefined;
}

/** [tokens, keys]: how far each key lies after each query, if the first query is at `offset`. */
export function distances(ctx: Context, tokens: number, keys: number, offset: Tensor | number): Tensor {
  return core.sub(ctx.arange(0, keys), add(core.reshape(ctx.arange(0, tokens), [tokens, 1]), offset));
}

type Options = NonNullable<Parameters<typeof core.attention>[3]>;

/** The scores before the softmax, after each of its steps. Only what the core's attention cannot do needs them. */
export function scoresOf(q: Tensor, k: Tensor, { scale, softcap, mask }: Options) {
  const [batch, heads, tokens, size] = q.shape as [number, number, number, number];
  // The queries that share a head of keys are the rows of one product.
  const grouped = core.reshape(q, [batch, k.shape[1]!, (heads / k.shape[1]!) * tokens, size]);
  const product = core.matmul(core.cast(grouped, 'f32'), k, { transposeB: true, alpha: scale ?? size ** -0.5 });
  const scaled = core.reshape(product, [batch, heads, tokens, k.shape[2]!]);
  const capped = softcap ? mul(core.tanh(core.div(scaled, softcap)), softcap) : scaled;
  return { scaled, capped, masked: sumOf(capped, mask)! };
}

/** As the core's attention, for heads of any size. */
export function attend(ctx: Context, q: Tensor, k: Tensor, v: Tensor, options: Options): Tensor {
  if (Math.max(q.shape[3]!, v.shape[3]!) <= MAX_HEAD_SIZE) return core.attention(q, k, v, options);
  const [[batch, heads, tokens], keys] = [q.shape as [number, number, number], k.shape[2]!];
  const ahead = distances(ctx, tokens, keys, keys - tokens);
  const { causal, window } = options;
  const mask = sumOf(
    options.mask,
    causal && showing(core.lessEqual(ahead, 0)),
    !!window && showing(core.greater(ahead, -window)),
  );
  const weights = core.softmax(scoresOf(q, k, { ...options, mask }).masked);
  const result = core.matmul(core.reshape(weights, [batch, k.shape[1]!, -1, keys]), v);
  return core.cast(core.reshape(result, [batch, heads, tokens, v.shape[3]!]), q.dtype);
}

/** Turns the first values of each head of [batch, heads, tokens, size], by tables of [batch, tokens, pairs]. */
export function rotate(x: Value, cos: Tensor, sin: Tensor, isInterleaved: boolean): Value {
  const [[batch, tokens, pairs], size] = [cos.shape as [number, number, number], x.dims[3]!];
  const paired = (first: number, second: number) => (isInterleaved ? [second, first] : [first, second]);
  const [cosines, sines] = [cos, sin].map((table) => core.reshape(table, [batch, 1, tokens, ...paired(1, pairs)]));
  const turning = core.reshape(core.slice(x.tensor, { axis: 3, end: 2 * pairs }), [
    ...x.dims.slice(0, 3),
    ...paired(2, pairs),
  ]);
  const partners = core.slice(turning, { axis: isInterleaved ? 4 : 3, step: -1 });
  const signs = x.ctx.tensor([-1, 1], paired(2, 1));
  const turned = add(mul(turning, cosines!), mul(mul(partners, signs), sines!));
  const head = core.cast(core.reshape(turned, x.dims.with(3, 2 * pairs)), x.tensor.dtype);
  return x.onDevice(
    2 * pairs === size ? head : core.concat([head, core.slice(x.tensor, { axis: 3, start: 2 * pairs })], { axis: 3 }),
  );
}
