// ONNX's own operators of attention.
import * as core from 'webgemm';
import type { Tensor } from 'webgemm';
import { operator } from '../graph/node.js';
import { widened } from '../values/arithmetic.js';
import { reshape } from '../values/layout.js';
import { requireRank } from '../values/shapes.js';
import type { Value } from '../values/value.js';
import { afterPast, attend, distances, joinHeads, rotate, scoresOf, showing, splitHeads, sumOf } from './heads.js';

/** A mask that is shorter than the keys hides the rest. */
function additiveMask(mask: Value, keys: number): Tensor {
  const addend = mask.type === 'bool' ? showing(mask.tensor) : widened(mask);
  const lacking = keys - mask.dims.at(-1)!;
  const pads = mask.dims.map((_, axis): [number, number] => [0, axis === mask.rank - 1 ? lacking : 0]);
  return lacking > 0 ? core.pad(addend, pads, { value: -Infinity }) : addend;
}

const Attention = operator([3, 7], (node) => {
  const [queryHeads, keyHeads] = [node.int('q_num_heads', 0), node.int('kv_num_heads', 0)];
  const [left, right] = [node.int('left_window_size', -1), node.int('right_window_size', -1)];
  const [isCausal, stage] = [node.flag('is_causal'), node.int('qk_matmul_output_mode', 0)];
  const fixed = { scale: node.float('scale'), softcap: node.float('softcap', 0) || undefined };
  const givesScores = Boolean(node.outputs[3]);
  // It is always f32.
  node.ignore('softmax_precision');
  node.gives(node.typeOf(0), node.typeOf(1), node.typeOf(2), node.typeOf(0));

  return (query, key, value, given?: Value, pastKeys?: Value, pastValues?: Value, keyCounts?: Value) => {
    requireRank('Q', query.dims, 3, 4);
    const inHeads = (x: Value, heads: number) => (x.rank === 3 ? splitHeads(x, heads) : x);
    const q = inHeads(query, queryHeads);
    const [k, v] = [afterPast(pastKeys, inHeads(key, keyHeads)), afterPast(pastValues, inHeads(value, keyHeads))];
    const [{ ctx }, tokens, keys, past] = [q, q.dims[2]!, k.dims[2]!, pastKeys?.dims[2] ?? 0];

    const counts = keyCounts && reshape(keyCounts, [-1, 1, 1, 1]).tensor;
    const causal = isCausal && !counts && !givesScores && past === keys - tokens;
    const ahead = () => distances(ctx, tokens, keys, counts ? core.sub(counts, tokens) : past);
    const mask = sumOf(
      given && additiveMask(given, keys),
      counts && showing(core.less(ctx.arange(0, keys), counts)),
      isCausal && !causal && showing(core.lessEqual(ahead(), 0)),
      right >= 0 && showing(core.lessEqual(ahead(), right)),
      left >= 0 && showing(core.greaterEqual(ahead(), -left)),
    );
    const result = attend(ctx, q.tensor, k.tensor, v.tensor, { ...fixed, mask, causal });
    const results = [query.rank === 3 ? joinHeads(result) : result, k, v];
    if (!givesScores) return results;
    const { scaled, capped, masked } = scoresOf(q.tensor, k.tensor, { ...fixed, mask });
    return [...results, [scaled, capped, masked][stage] ?? core.softmax(masked)];
  };
});

/** Rotates [batch, heads, tokens, size], or the same with its heads joined. */
export function rotateHeads(x: Value, heads: number, tables: Tensor[], isInterleaved: boolean): Tensor {
  requireRank('the input', x.dims, 3, 4);
  const turned = rotate(x.rank === 3 ? splitHeads(x, heads) : x, tables[0]!, tables[1]!, isInterleaved).tensor;
  return x.rank === 3 ? joinHeads(turned) : turned;
}

const RotaryEmbedding = operator([3, 4], (node) => {
  const [heads, isInterleaved, size] = [
    node.int('num_heads', 0),
    node.flag('interleaved'),
    node.int('rotary_embedding_dim', 0),
  ];
  return (x, cos, sin, positions?: Value) => {
    const rowsOf = ({ tensor }: Value) => (positions ? core.gather(tensor, positions.tensor) : tensor);
    const tables = [cos, sin].map((table) => core.slice(rowsOf(table), { axis: -1, end: size / 2 || Infinity }));
    return rotateHeads(x, heads, tables, isInterleaved);
  };
});

export const ATTENTION = { Attention, RotaryEmbedding };
