// ONNX's own operators of attention.
import * as core from 'webgemm';
import type { Tensor } from 'webgemm';
import { type Node, operator } from '../graph/node.js';
import { sumOf, widened } from '../values/arithmetic.js';
import { padAxis, reshape } from '../values/layout.js';
import type { Value } from '../values/value.js';
import { afterPast, attend, bandMask, joinHeads, scoresOf, showing, splitHeads, weightsOf } from './heads.js';
import { rotateHeads } from './rotary.js';

/** A mask that is shorter than the keys hides the rest. */
function additiveMask(mask: Value, keys: number): Tensor {
  const addend = mask.type === 'bool' ? showing(mask.tensor) : widened(mask);
  return padAxis(addend, -1, 0, Math.max(keys - mask.dims.at(-1)!, 0), -Infinity);
}

function reachOf(node: Node, name: string): number {
  const size = node.int(name, -1);
  return size < 0 ? Infinity : size;
}

const Attention = operator([3, 7], (node) => {
  const [queryHeads, keyHeads] = [node.int('q_num_heads', 0), node.int('kv_num_heads', 0)];
  const [behind, right] = [reachOf(node, 'left_window_size'), reachOf(node, 'right_window_size')];
  const isCausal = node.flag('is_causal');
  const fixed = { scale: node.float('scale'), softcap: node.float('softcap', 0) || undefined };
  const stage = node.int('qk_matmul_output_mode', 0);
  const givesScores = Boolean(node.outputs[3]);
  // It is always f32.
  node.ignore('softmax_precision');
  node.gives(node.typeOf(0), node.typeOf(1), node.typeOf(2), node.typeOf(0));

  return (query, key, value, given?: Value, pastKeys?: Value, pastValues?: Value, keyCounts?: Value) => {
    const inHeads = (x: Value, count: number) => (x.rank === 4 ? x : splitHeads(x, count));
    const fresh = { q: inHeads(query, queryHeads), k: inHeads(key, keyHeads), v: inHeads(value, keyHeads) };
    const heads = afterPast(fresh, pastKeys, pastValues);
    const [tokens, keys] = [heads.q.dims[2]!, heads.k.dims[2]!];

    const counts = keyCounts && reshape(keyCounts, [-1, 1, 1, 1]).tensor;
    const offset = counts ? core.sub(counts, tokens) : (pastKeys?.dims[2] ?? 0);
    // The core needs no mask for queries that are the last of the keys.
    const causal = isCausal && !givesScores && offset === keys - tokens;
    const mask = sumOf(
      given && additiveMask(given, keys),
      counts && showing(core.less(query.ctx.arange(0, keys), counts)),
      bandMask(query.ctx, tokens, keys, { offset, behind, ahead: isCausal && !causal ? 0 : right }),
    );
    const result = attend(heads, { ...fixed, mask, causal });
    const results = [query.rank === 3 ? joinHeads(result) : result, heads.k, heads.v];
    if (!givesScores) return results;
    const { scaled, capped, masked } = scoresOf(heads, { ...fixed, mask });
    return [...results, [scaled, capped, masked][stage] ?? weightsOf(masked)];
  };
});

const RotaryEmbedding = operator([3, 4], (node) => {
  const [heads, isInterleaved] = [node.int('num_heads', 0), node.flag('interleaved')];
  const pairs = node.int('rotary_embedding_dim', 0) / 2 || Infinity;
  return (x, cos, sin, positions?: Value) => {
    const rowsOf = ({ tensor }: Value) =>
      core.slice(positions ? core.gather(tensor, positions.tensor) : tensor, { axis: -1, end: pairs });
    return rotateHeads(x, heads, { cos: rowsOf(cos), sin: rowsOf(sin), isInterleaved });
  };
});

export const ATTENTION = { Attention, RotaryEmbedding };
