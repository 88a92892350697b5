// Attention, and rotary position embedding.
import { cacheId } from '../cache.js';
import { Call } from '../call.js';
import * as check from '../check.js';
import type { KvCache, Rope, Tensor } from '../types.js';

const ROPE_OPTIONS = ['base', 'frequencies', 'size', 'interleaved'] as const;
const DEFAULT_BASE = 10_000;

/** The options of a rotation as Rust takes them. `prefix` leads their names. */
function readRope(call: Call, given: Partial<Record<(typeof ROPE_OPTIONS)[number], unknown>>, prefix: string) {
  const { base, frequencies, size, interleaved = false } = given;
  if (base !== undefined && frequencies !== undefined) {
    throw check.invalid(`${prefix}base`, base, `left out, since ${prefix}frequencies is given`);
  }
  const angles =
    frequencies === undefined
      ? [-1, check.optional(check.finite, `${prefix}base`, base) ?? DEFAULT_BASE]
      : [call.tensor(`${prefix}frequencies`, frequencies), 0];
  return {
    angles: Float64Array.from(angles),
    size: check.optional(check.integer, `${prefix}size`, size),
    interleaved: check.boolean(`${prefix}interleaved`, interleaved),
  };
}

/**
 * Turns pairs of each head's values by an angle that grows with the position. `x` is [..., tokens, headSize], and its
 * first token is at position `offset`: an integer, 0 by default, or a tensor of them that broadcasts to the leading axes.
 */
export function rope(x: Tensor, options?: Rope & { offset?: number | Tensor }): Tensor {
  const [call, given] = [new Call('rope', 'x', x), check.options(options, [...ROPE_OPTIONS, 'offset'])];
  const { offset = 0 } = given;
  return call.make('rope', call.tensor('x', x), call.pair('offset', offset), readRope(call, given, ''));
}

/**
 * softmax(scale * q @ kᵀ + mask) @ v, with no matrix of scores in memory. q is [batch, heads, tokens, d], k is
 * [batch, kvHeads, keys, d] and v is [batch, kvHeads, keys, dv]; d and dv are at most 256. Head h uses KV head
 * floor(h * kvHeads / heads). The result is [batch, heads, tokens, dv], of q's dtype. A query that sees no key gives zeros.
 */
export function attention(
  q: Tensor,
  k: Tensor,
  v: Tensor,
  options?: {
    /** 1 / sqrt(d) by default. */
    scale?: number;
    /** Query i stands at position i + keys - tokens, and sees no later key. */
    causal?: boolean;
    /** With `causal`: a query sees only this many positions, its own included. */
    window?: number;
    /** Added to the scores. It broadcasts to [batch, heads, tokens, keys], and its -Infinity holds on every device. */
    mask?: Tensor;
    /** Scaled scores become softcap * tanh(score / softcap), before the mask. */
    softcap?: number;
    /** k and v are appended to it, and the keys are all that it then holds. Past its capacity: 'too-large', and no change. */
    cache?: KvCache;
    /** Turns q and the new k first, each by its position: the queries are the last `tokens` of the keys. */
    rope?: Rope;
  },
): Tensor {
  const call = new Call('attention', 'q', q);
  const given = check.options(options, ['scale', 'causal', 'window', 'mask', 'softcap', 'cache', 'rope']);
  const { cache, rope: rotation } = given;
  return call.make(
    'attention',
    call.tensor('q', q),
    call.tensor('k', k),
    call.tensor('v', v),
    check.optional(check.single, 'scale', given.scale),
    check.optional(check.boolean, 'causal', given.causal) ?? false,
    check.optional(check.integer, 'window', given.window),
    call.optional('mask', given.mask),
    check.optional(check.single, 'softcap', given.softcap),
    cache === undefined ? undefined : cacheId(call, cache),
    rotation === undefined ? undefined : readRope(call, check.options(rotation, ROPE_OPTIONS, 'rope'), 'rope.'),
  );
}
