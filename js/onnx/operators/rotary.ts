// Rotary position embedding, by tables of cosines and sines.
import * as core from 'webgemm';
import type { Tensor } from 'webgemm';
import { extentsOf } from '../values/shapes.js';
import type { Value } from '../values/value.js';
import { joinHeads, splitHeads } from './heads.js';

const { add, mul, reshape, slice } = core;

export interface Rotation {
  /** Each is [batch, tokens, pairs]. */
  cos: Tensor;
  sin: Tensor;
  /** Whether the values of a pair are neighbours. If not, they are `pairs` apart. */
  isInterleaved: boolean;
}

/** Turns the first values of each head of [batch, heads, tokens, size]. */
export function rotate(x: Value, { cos, sin, isInterleaved }: Rotation): Value {
  const [batch, tokens, pairs] = extentsOf('a table of angles', cos.shape, 3);
  const [, , , size] = extentsOf('the input', x.dims, 4);
  const lastAxes = (members: number, count: number) => (isInterleaved ? [count, members] : [members, count]);
  const byPair = (table: Tensor) => reshape(table, [batch, 1, tokens, ...lastAxes(1, pairs)]);

  const turning = reshape(slice(x.tensor, { axis: 3, end: 2 * pairs }), x.dims.toSpliced(3, 1, ...lastAxes(2, pairs)));
  const partners = slice(turning, { axis: isInterleaved ? 4 : 3, step: -1 });
  const signs = x.ctx.tensor([-1, 1], lastAxes(2, 1));
  const turned = add(mul(turning, byPair(cos)), mul(mul(partners, signs), byPair(sin)));
  const head = core.cast(reshape(turned, x.dims.with(3, 2 * pairs)), x.tensor.dtype);
  if (2 * pairs === size) return x.onDevice(head);
  return x.onDevice(core.concat([head, slice(x.tensor, { axis: 3, start: 2 * pairs })], { axis: 3 }));
}

/** The same, for an input that may have its heads joined. */
export const rotateHeads = (x: Value, heads: number, rotation: Rotation): Tensor =>
  x.rank === 3 ? joinHeads(rotate(splitHeads(x, heads), rotation).tensor) : rotate(x, rotation).tensor;
