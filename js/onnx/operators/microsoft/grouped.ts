// GroupQueryAttention: a decoder's attention, with its rotation and its cache.
import * as core from 'webgemm';
import type { Tensor } from 'webgemm';
import { show } from '../../../check.js';
import { type Node, operator } from '../../graph/node.js';
import { sumOf, widened } from '../../values/arithmetic.js';
import { concat, padAxis, reshape, split, take, unsqueeze } from '../../values/layout.js';
import { extentsOf, indicesTo, mismatch } from '../../values/shapes.js';
import type { Value } from '../../values/value.js';
import {
  afterPast,
  attend,
  type AttentionOptions,
  type Heads,
  joinHeads,
  splitHeads,
  withWholeMask,
} from '../heads.js';
import { rotate } from '../rotary.js';

interface Settings {
  rotates: boolean;
  isInterleaved: boolean;
  options: AttentionOptions;
}

/** The inputs for sequences whose caches hold equally many positions. */
interface Sequences extends Heads {
  /** That count of positions. */
  past: number;
  /** The length of the caches that are given back, which may have room to spare. */
  capacity: number;
  pastKeys?: Value;
  pastValues?: Value;
  cos?: Value;
  sin?: Value;
  positions?: Value;
  bias?: Value;
  /** For each head, a score that takes part in the softmax but has no value. */
  sinks?: Value;
}

function settingsOf(node: Node): Settings {
  const window = node.int('local_window_size', -1);
  const options = {
    scale: node.float('scale', 0) || undefined,
    softcap: node.float('softcap', 0) || undefined,
    causal: true,
    window: window > 0 ? window : undefined,
  };
  for (const name of ['qk_output', 'sliding_window_cache', 'kv_cache_bit_width']) node.only(name, 0);
  node.only('causal', 1);
  for (const name of ['k_quant_type', 'v_quant_type']) node.choice(name, { NONE: 0 });
  node.without({ 12: 'k_scale', 13: 'v_scale', 16: 'query_seqlens' });
  const rotates = node.flag('do_rotary');
  if (rotates && !(node.has(7) && node.has(8))) throw node.damaged('needs the tables of its rotation');
  return { rotates, isInterleaved: node.flag('rotary_interleaved'), options };
}

/** The norm of each head of the queries or of the keys, which applies if it has weights. */
function normOf(node: Node, side: 'q' | 'k'): (x: Value, weights: Value | undefined) => Value {
  const epsilon = node.float(`${side}_norm_epsilon`, node.float('qk_norm_epsilon', 1e-6));
  return (x, weights) => (weights ? x.onDevice(core.rmsNorm(x.tensor, { epsilon, scale: weights.tensor })) : x);
}

/** How many positions each sequence's cache holds. `lastPlaces` counts the new tokens too, and is one less. */
function pastLengthsOf(lastPlaces: Value, total: number, batch: number, tokens: number, cached: number): number[] {
  const isPrompt = tokens === total;
  const lengths = lastPlaces.list.map((last) => (isPrompt ? 0 : last + 1 - tokens));
  const fits = (past: number) => past >= 0 && past <= cached && past + tokens <= Math.max(total, cached);
  if (lengths.length === batch && lengths.every(fits)) return lengths;
  const room = `${batch} sequences of ${tokens} tokens, after a cache of ${cached}`;
  throw mismatch(`seqlens_k is ${show(lastPlaces.list)}, which does not fit ${room}`);
}

/** Of a first prompt's positions, only the first counts. */
const followingOn = (positions: Value, tokens: number): Value =>
  positions.onDevice(core.add(positions.ctx.arange(0, tokens), take(reshape(positions, [1, -1]), 1, 0, 1).tensor));

function rotated({ q, k, v, cos, sin, positions, past }: Sequences, isInterleaved: boolean): Heads {
  const rowsOf = (table: Value) =>
    positions ? core.gather(table.tensor, positions.tensor) : unsqueeze(take(table, 0, past, q.dims[2]!), 0).tensor;
  const rotation = { cos: rowsOf(cos!), sin: rowsOf(sin!), isInterleaved };
  return { q: rotate(q, rotation), k: rotate(k, rotation), v };
}

/** A sink is a first key and value of zeros, whose score the mask gives. */
function attendWithSinks(heads: Heads, sinks: Value, given: AttentionOptions): Tensor {
  // A window would pass the sink by.
  const options = given.window ? withWholeMask(heads, given) : given;
  const afterZeros = (x: Value) => x.onDevice(padAxis(x.tensor, 2, 1, 0));
  const scores = padAxis(widened(reshape(sinks, [-1, 1, 1])), -1, 0, heads.k.dims[2]!);
  const mask = sumOf(scores, options.mask && padAxis(options.mask, -1, 1, 0));
  return attend({ q: heads.q, k: afterZeros(heads.k), v: afterZeros(heads.v) }, { ...options, mask });
}

/** Gives the result, and the caches of keys and of values. */
function run(sequences: Sequences, { rotates, isInterleaved, options }: Settings): Value[] {
  const { q, past, capacity, pastKeys, pastValues, bias, sinks } = sequences;
  const held = (cache: Value | undefined) => cache && take(cache, 2, 0, past);
  const heads = afterPast(rotates ? rotated(sequences, isInterleaved) : sequences, held(pastKeys), held(pastValues));
  const keys = heads.k.dims[2]!;
  const masked = { ...options, mask: bias && take(bias, 3, 0, keys).tensor };
  const result = sinks ? attendWithSinks(heads, sinks, masked) : attend(heads, masked);
  const toCache = (x: Value) => x.onDevice(padAxis(x.tensor, 2, 0, capacity - keys));
  return [q.onDevice(core.cast(joinHeads(result), q.tensor.dtype)), toCache(heads.k), toCache(heads.v)];
}

const BATCHED = ['q', 'k', 'v', 'pastKeys', 'pastValues', 'positions', 'bias'] as const;

function oneOf(all: Sequences, index: number, past: number): Sequences {
  const one = { ...all, past };
  for (const name of BATCHED) {
    const x = all[name];
    if (x && x.dims[0] !== 1) one[name] = take(x, 0, index, 1);
  }
  return one;
}

export const GroupQueryAttention = operator([1, 17], (node) => {
  const [heads, keyHeads] = [node.requiredInt('num_heads'), node.requiredInt('kv_num_heads')];
  const [settings, isSmooth] = [settingsOf(node), node.int('smooth_softmax', 0) > 0];
  const [normQueries, normKeys] = [normOf(node, 'q'), normOf(node, 'k')];
  if (!node.has(5) || !node.has(6)) throw node.damaged('needs the lengths of its sequences');
  node.needsOnHost(5, 6);
  node.gives(node.typeOf(0), node.typeOf(0), node.typeOf(0));

  function inHeads(query: Value, key: Value | undefined, value: Value | undefined): Heads {
    if (key && value)
      return { q: splitHeads(query, heads), k: splitHeads(key, keyHeads), v: splitHeads(value, keyHeads) };
    const [q, k, v] = split(splitHeads(query, heads + 2 * keyHeads), 1, [heads, keyHeads, keyHeads]);
    return { q: q!, k: k!, v: v! };
  }

  return (query, key, value, pastKeys, pastValues, lastPlaces, total, ...optional: (Value | undefined)[]) => {
    const [cos, sin, given, bias, givenSinks, , , queryWeights, keyWeights] = optional;
    const sinks = givenSinks ?? (isSmooth ? query.onHost([], [0]) : undefined);
    const [batch, tokens] = extentsOf('the query', query.dims, 3);
    const positions = given && tokens === total.item ? followingOn(given, tokens) : given;
    const cached = pastKeys?.dims[2] ?? 0;
    const pastLengths = pastLengthsOf(lastPlaces, total.item, batch, tokens, cached);
    const cache = { pastKeys, pastValues, past: pastLengths[0] ?? 0, capacity: Math.max(total.item, cached) };
    const { q, k, v } = inHeads(query, key, value);
    const all = {
      q: normQueries(q, queryWeights),
      k: normKeys(k, keyWeights),
      v,
      ...cache,
      cos,
      sin,
      positions,
      bias,
      sinks,
    };
    if (pastLengths.every((past) => past === all.past)) return run(all, settings);

    const results = pastLengths.map((past, i) => run(oneOf(all, i, past), settings));
    const outputsAt = (place: number) => results.map((outputs) => outputs[place]!);
    return indicesTo(3).map((place) => concat(outputsAt(place), 0));
  };
});
