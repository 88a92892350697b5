// ONNX Runtime's operators of attention.
import * as core from 'webgemm';
import type { Tensor } from 'webgemm';
import { show } from '../../../check.js';
import { type Node, operator } from '../../graph/node.js';
import { widened } from '../../values/arithmetic.js';
import { concat, reshape, split, take, unsqueeze } from '../../values/layout.js';
import { indicesTo, mismatch, requireRank } from '../../values/shapes.js';
import type { Value } from '../../values/value.js';
import { rotateHeads } from '../attention.js';
import { afterPast, attend, joinHeads, rotate, showing, splitHeads, sumOf } from '../heads.js';
import { rightHandSide } from '../products.js';
import { byColumn, integerProductOf, times, toFloats } from '../quantized.js';

type Triple = [Value, Value, Value];

/** It is the count of keys for each sequence, or their ends and then their starts, or a flag for each key. */
function paddingMask(given: Value, batch: number, keys: number, fill: number): Tensor {
  if (given.rank === 2 || given.rank === 3)
    return showing(reshape(given, [batch, 1, -1, given.dims.at(-1)!]).tensor, fill);
  if (given.rank !== 1 || (given.count !== batch && given.count !== 2 * batch)) {
    throw new core.WebGemmError('unavailable', `a mask of shape ${show(given.dims)} is not supported`);
  }
  const places = given.ctx.arange(0, keys);
  const bound = (i: number) => reshape(take(given, 0, i * batch, batch), [batch, 1, 1, 1]).tensor;
  const isBefore = core.less(places, bound(0));
  return showing(
    given.count === batch ? isBefore : core.logicalAnd(isBefore, core.greaterEqual(places, bound(1))),
    fill,
  );
}

/** What the operators with a mask of padding have in common. */
function attentionOf(node: Node) {
  const heads = node.required('num_heads', node.int('num_heads'));
  const [scale, fill] = [node.float('scale', 0) || undefined, node.float('mask_filter_value', -10_000)];
  const causal = node.flag('unidirectional');
  function run([q, k, v]: Triple, padding: Value | undefined, bias: Value | undefined): Tensor {
    const mask = sumOf(padding && paddingMask(padding, q.dims[0]!, k.dims[2]!, fill), bias && widened(bias));
    return joinHeads(attend(q.ctx, q.tensor, k.tensor, v.tensor, { scale, causal, mask }));
  }
  return { heads, run };
}

/** For the operators that project their input themselves, and keep keys and values in one tensor. */
function projectedAttentionOf(node: Node) {
  const [{ heads, run }, sizes] = [attentionOf(node), node.ints('qkv_hidden_sizes')];
  for (const name of ['do_rotary', 'past_present_share_buffer']) node.only(name, 0);
  node.ignore('rotary_embedding_dim');
  const givesPresent = Boolean(node.outputs[1]);
  return (projected: Value, padding?: Value, past?: Value, bias?: Value) => {
    const third = projected.dims[2]! / 3;
    const [q, ...fresh] = split(projected, 2, sizes ?? [third, third, third]).map((part) => splitHeads(part, heads));
    const [k, v] = fresh.map((each, i) => afterPast(past && reshape(take(past, 0, i, 1), past.dims.slice(1)), each));
    const result = run([q!, k!, v!], padding, bias);
    return givesPresent ? [result, concat([unsqueeze(k!, 0), unsqueeze(v!, 0)], 0)] : [result];
  };
}

const Attention = operator([2, 7], (node) => {
  const [run, right] = [projectedAttentionOf(node), rightHandSide(node, 1)];
  node.without({ 6: 'past_sequence_length' });
  node.gives(node.typeOf(0), node.typeOf(0));
  return (x, weights, bias?: Value, padding?: Value, past?: Value, scoreBias?: Value) =>
    run(x.onDevice(core.matmul(x.tensor, right(weights)[0], { bias: bias?.tensor })), padding, past, scoreBias);
});

const QAttention = operator([5, 9], (node) => {
  const [run, multiply] = [projectedAttentionOf(node), integerProductOf(node, [1, 7])];
  node.gives(node.typeOf(2), node.typeOf(2));
  return (x, weights, bias, xScale, scale, padding?: Value, xZero?: Value, zero?: Value, past?: Value) => {
    const options = { aZeroPoint: byColumn(xZero), ...toFloats(times(byColumn(xScale)!, byColumn(scale)!)) };
    const projected = core.add(multiply(x.tensor, weights, zero, options), bias.tensor);
    return run(bias.onDevice(core.cast(projected, bias.tensor.dtype)), padding, past);
  };
});

/** Each of the three as [batch, heads, tokens, size], however they were packed. */
function unpacked(heads: number, given: (Value | undefined)[], bias: Value | undefined): Triple {
  // A packed tensor is [batch, tokens, heads, 2 or 3, size].
  const apart = (x: Value) => indicesTo(x.dims[3]!).map((i) => reshape(take(x, 3, i, 1), [x.dims[0]!, x.dims[1]!, -1]));
  const parts = given.flatMap((x) => (!x ? [] : x.rank === 5 ? apart(x) : x));
  if (parts.length !== 3) throw mismatch(`query, key and value hold ${parts.length} tensors`);
  const widths = parts.map(({ dims, rank }) => (rank === 3 ? dims[2]! : dims[1]! * dims[3]!));
  const biases = bias && split(bias, 0, widths);
  const inHeads = (x: Value, i: number) =>
    x.rank === 4 ? x : splitHeads(biases ? x.onDevice(core.add(x.tensor, biases[i]!.tensor)) : x, heads);
  return parts.map(inHeads) as Triple;
}

const MultiHeadAttention = operator([1, 10], (node) => {
  const { heads, run } = attentionOf(node);
  node.without({ 8: 'past_sequence_length', 9: 'cache_indirection' });
  node.gives(node.typeOf(0), node.typeOf(0), node.typeOf(0));
  return (query, key?: Value, value?: Value, bias?: Value, padding?: Value, scoreBias?: Value, ...past: Value[]) => {
    const [q, ...fresh] = unpacked(heads, [query, key, value], bias);
    const [k, v] = fresh.map((each, i) => afterPast(past[i], each)) as [Value, Value];
    return [run([q, k, v], padding, scoreBias), k, v];
  };
});

const RotaryEmbedding = operator(4, (node) => {
  const [stated, isInterleaved] = [node.int('num_heads', 0), node.flag('interleaved')];
  // The tables show how much turns.
  node.ignore('rotary_embedding_dim');
  node.only('is_packed_batching', 0);
  if (node.float('scale', 1) !== 1) node.refuse(`scale = ${node.float('scale')}`);
  return (x, given, cos, sin) => {
    const tokens = x.dims.at(-2)!;
    // One position is that of the first token.
    const positions =
      given.rank === 2 ? given.tensor : core.add(x.ctx.arange(0, tokens), reshape(given, [1, 1]).tensor);
    const tables = [cos, sin].map((table) => core.gather(table.tensor, positions));
    return rotateHeads(x, stated || x.dims[2]! / (2 * cos.dims[1]!), tables, isInterleaved);
  };
});

const GroupQueryAttention = operator([1, 12], (node) => {
  const [heads, keyHeads] = ['num_heads', 'kv_num_heads'].map((name) => node.required(name, node.int(name))) as [
    number,
    number,
  ];
  const [rotates, isInterleaved, window] = [
    node.flag('do_rotary'),
    node.flag('rotary_interleaved'),
    node.int('local_window_size', -1),
  ];
  const fixed = {
    scale: node.float('scale', 0) || undefined,
    softcap: node.float('softcap', 0) || undefined,
    causal: true,
    window: window > 0 ? window : undefined,
  };
  if (node.int('smooth_softmax', 0) > 0) node.refuse('smooth_softmax');
  node.only('qk_output', 0);
  node.without({ 11: 'head_sink' });
  if (!node.has(5) || !node.has(6)) throw node.damaged('needs the lengths of its sequences');
  node.needsOnHost(5, 6);
  node.gives(node.typeOf(0), node.typeOf(0), node.typeOf(0));

  function inHeads(query: Value, key: Value | undefined, value: Value | undefined): Value[] {
    requireRank('query', query.dims, 3);
    if (key && value) return [splitHeads(query, heads), splitHeads(key, keyHeads), splitHeads(value, keyHeads)];
    return split(splitHeads(query, heads + 2 * keyHeads), 1, [heads, keyHeads, keyHeads]);
  }

  return (query, key, value, pastKeys, pastValues, lastPlaces, total, cos, sin, positions?: Value, bias?: Value) => {
    const [[batch, tokens], all] = [query.dims as [number, number], inHeads(query, key, value)];
    // The cache may have room beyond what it holds.
    const capacity = Math.max(total.item, pastKeys?.dims[2] ?? 0);
    const pastLengths = lastPlaces.list.map((last) => (tokens === total.item ? 0 : last + 1 - tokens));
    if (
      pastLengths.length !== batch ||
      pastLengths.some((past) => past < 0 || past > (pastKeys?.dims[2] ?? 0) || past + tokens > capacity)
    ) {
      throw mismatch(
        `seqlens_k is ${show(lastPlaces.list)}, which does not fit the cache and ${batch} sequences of ${tokens} tokens`,
      );
    }

    /** `count` sequences from `first` on, whose caches hold as many positions. */
    function run(first: number, count: number): Value[] {
      const past = pastLengths[first]!;
      const own = (x: Value) => (x.dims[0] === 1 ? x : take(x, 0, first, count));
      const rowsOf = (table: Value) =>
        positions
          ? core.gather(table.tensor, own(positions).tensor)
          : unsqueeze(take(table, 0, past, tokens), 0).tensor;
      const [q, ...fresh] = all
        .map(own)
        .map((x, i) => (rotates && i < 2 ? rotate(x, rowsOf(cos), rowsOf(sin), isInterleaved) : x));
      const [k, v] = [pastKeys, pastValues].map((cache, i) =>
        afterPast(cache && take(own(cache), 2, 0, past), fresh[i]!),
      ) as [Value, Value];
      const mask = bias && take(own(bias), 3, 0, past + tokens).tensor;
      const result = attend(query.ctx, q!.tensor, k.tensor, v.tensor, { ...fixed, mask });
      const room = capacity - past - tokens;
      const padded = (x: Value) =>
        room > 0
          ? x.onDevice(
              core.pad(x.tensor, [
                [0, 0],
                [0, 0],
                [0, room],
                [0, 0],
              ]),
            )
          : x;
      return [query.onDevice(joinHeads(result)), padded(k), padded(v)];
    }

    if (new Set(pastLengths).size === 1) return run(0, batch);
    const sequences = indicesTo(batch).map((i) => run(i, 1));
    return indicesTo(3).map((i) =>
      concat(
        sequences.map((results) => results[i]!),
        0,
      ),
    );
  };
});

export const ATTENTION = { Attention, QAttention, MultiHeadAttention, GroupQueryAttention, RotaryEmbedding };
