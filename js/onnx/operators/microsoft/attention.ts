// ONNX Runtime's operators of attention that take a mask of padding, and its rotary embedding.
import * as core from 'webgemm';
import type { Tensor } from 'webgemm';
import { show } from '../../../check.js';
import { type Node, operator } from '../../graph/node.js';
import { sumOf, widened } from '../../values/arithmetic.js';
import { entry, reshape, split, stack, take } from '../../values/layout.js';
import { extentsOf, indicesTo, mismatch } from '../../values/shapes.js';
import type { Value } from '../../values/value.js';
import { afterPast, attend, type Heads, joinHeads, showing, splitHeads } from '../heads.js';
import { rightHandSide } from '../products.js';
import { byColumn, integerProductOf, times, toFloats } from '../quantized.js';
import { rotateHeads } from '../rotary.js';

/** `padding` is a flag for each key, or the end of each sequence's keys, or their ends and then their starts. */
function keysShownBy(padding: Value, batch: number, keys: number): Tensor {
  const { rank, dims, count } = padding;
  if (rank === 2 || rank === 3) return reshape(padding, [batch, 1, -1, dims.at(-1)!]).tensor;
  if (rank !== 1 || (count !== batch && count !== 2 * batch)) {
    throw new core.WebGemmError('unavailable', `a mask of shape ${show(dims)} is not supported`);
  }
  const places = padding.ctx.arange(0, keys);
  const boundsFrom = (start: number) => reshape(take(padding, 0, start, batch), [batch, 1, 1, 1]).tensor;
  const isBeforeEnd = core.less(places, boundsFrom(0));
  return count === batch ? isBeforeEnd : core.logicalAnd(isBeforeEnd, core.greaterEqual(places, boundsFrom(batch)));
}

/** The optional inputs that all these operators take. */
interface Extras {
  padding?: Value;
  scoreBias?: Value;
  pastKeys?: Value;
  pastValues?: Value;
}

/** Its kernel takes the new heads, and gives the result with all the keys and values. */
function attentionOf(node: Node) {
  const scale = node.float('scale', 0) || undefined;
  const fill = node.float('mask_filter_value', -10_000);
  const causal = node.flag('unidirectional');
  return (fresh: Heads, { padding, scoreBias, pastKeys, pastValues }: Extras) => {
    const { q, k, v } = afterPast(fresh, pastKeys, pastValues);
    const [batch, , tokens] = extentsOf('the query', q.dims, 4);
    const keys = k.dims[2]!;
    // In ONNX Runtime a lone query sees every key, and for the rest its providers differ.
    if (causal && tokens > 1 && fresh.k.dims[2] !== tokens) {
      throw new core.WebGemmError('unavailable', `unidirectional needs a new key for each of the ${tokens} queries`);
    }
    const mask = sumOf(padding && showing(keysShownBy(padding, batch, keys), fill), scoreBias && widened(scoreBias));
    return { result: joinHeads(attend({ q, k, v }, { scale, causal, mask })), k, v };
  };
}

function headsOf(parts: Value[]): Heads {
  const [q, k, v] = parts;
  if (q && k && v && parts.length === 3) return { q, k, v };
  throw mismatch(`the query, the key and the value hold ${parts.length} tensors`);
}

/** For the operators that project their input themselves, and keep keys and values in one tensor. */
function projectedAttentionOf(node: Node) {
  const [heads, widths] = [node.requiredInt('num_heads'), node.ints('qkv_hidden_sizes')];
  const run = attentionOf(node);
  const givesPresent = Boolean(node.outputs[1]);
  node.only('past_present_share_buffer', 0);
  node.only('do_rotary', 0);
  node.ignore('rotary_embedding_dim');
  return (projected: Value, past: Value | undefined, extras: Extras) => {
    const third = projected.dims[2]! / 3;
    const parts = split(projected, 2, widths ?? [third, third, third]).map((part) => splitHeads(part, heads));
    const cache = past && { pastKeys: entry(past, 0, 0), pastValues: entry(past, 0, 1) };
    const { result, k, v } = run(headsOf(parts), { ...extras, ...cache });
    return givesPresent ? [result, stack([k, v], 0)] : [result];
  };
}

const Attention = operator([2, 7], (node) => {
  const [run, right] = [projectedAttentionOf(node), rightHandSide(node, 1)];
  node.without({ 6: 'past_sequence_length' });
  node.gives(node.typeOf(0), node.typeOf(0));
  return (x, weights, bias?: Value, padding?: Value, past?: Value, scoreBias?: Value) => {
    const projected = core.matmul(x.tensor, right(weights)[0], { bias: bias?.tensor });
    return run(x.onDevice(projected), past, { padding, scoreBias });
  };
});

const QAttention = operator([5, 9], (node) => {
  const [run, multiply] = [projectedAttentionOf(node), integerProductOf(node, [1, 7])];
  node.gives(node.typeOf(2), node.typeOf(2));
  return (x, weights, bias, xScale, scale, padding?: Value, xZero?: Value, zero?: Value, past?: Value) => {
    const options = { aZeroPoint: byColumn(xZero), ...toFloats(times(byColumn(xScale)!, byColumn(scale)!)) };
    const projected = core.add(multiply(x.tensor, weights, zero, options), bias.tensor);
    return run(bias.onDevice(core.cast(projected, bias.tensor.dtype)), past, { padding });
  };
});

/** The tensors that an input holds. A packed one is [batch, tokens, heads, 2 or 3, size]. */
function unpacked(x: Value | undefined): Value[] {
  if (x?.rank !== 5) return x ? [x] : [];
  const [batch, tokens, heads, count, size] = extentsOf('a packed input', x.dims, 5);
  return indicesTo(count).map((i) => reshape(entry(x, 3, i), [batch, tokens, heads * size]));
}

/** A part that is in heads already comes from a cache, and has its bias. */
function biasedHeads(parts: Value[], bias: Value | undefined, heads: number): Value[] {
  const widths = parts.map(({ dims, rank }) => (rank === 4 ? dims[1]! * dims[3]! : dims[2]!));
  const biases = bias ? split(bias, 0, widths) : [];
  return parts.map((x, i) => (x.rank === 4 ? x : splitHeads(x.onDevice(sumOf(x.tensor, biases[i]?.tensor)), heads)));
}

const MultiHeadAttention = operator([1, 10], (node) => {
  const [heads, run] = [node.requiredInt('num_heads'), attentionOf(node)];
  node.without({ 8: 'past_sequence_length', 9: 'cache_indirection' });
  node.gives(node.typeOf(0), node.typeOf(0), node.typeOf(0));
  return (query, key?: Value, value?: Value, ...optional: (Value | undefined)[]) => {
    const [bias, padding, scoreBias, pastKeys, pastValues] = optional;
    const parts = biasedHeads([query, key, value].flatMap(unpacked), bias, heads);
    const { result, k, v } = run(headsOf(parts), { padding, scoreBias, pastKeys, pastValues });
    return [result, k, v];
  };
});

const RotaryEmbedding = operator(4, (node) => {
  const [stated, isInterleaved] = [node.int('num_heads', 0), node.flag('interleaved')];
  const pairs = node.int('rotary_embedding_dim', 0) / 2 || Infinity;
  node.only('is_packed_batching', 0);
  if (node.float('scale', 1) !== 1) node.refuse(`scale = ${node.float('scale')}`);
  return (x, given, cos, sin) => {
    // One position is that of the first token.
    const positions =
      given.rank === 2 ? given.tensor : core.add(x.ctx.arange(0, x.dims.at(-2)!), reshape(given, [1, 1]).tensor);
    const rowsOf = ({ tensor }: Value) => core.slice(core.gather(tensor, positions), { axis: -1, end: pairs });
    const heads = stated || x.dims[2]! / (2 * cos.dims[1]!);
    return rotateHeads(x, heads, { cos: rowsOf(cos), sin: rowsOf(sin), isInterleaved });
  };
});

export const ATTENTION = { Attention, QAttention, MultiHeadAttention, RotaryEmbedding };
