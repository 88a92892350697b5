// The sampler's random numbers: a linear congruential generator, which the device steps, so that no token needs an upload.
import { add, cast, mul, type Tensor } from 'webgemm';

const [MULTIPLIER, INCREMENT] = [1_664_525, 1_013_904_223];
/** A little under 2^-32, so that rounding to f32 never gives 1. */
const TO_UNIT = 2 ** -32 * (1 - 2 ** -20);

/** Makes every bit depend on every other. Without it, neighbouring seeds would draw alike. */
function scramble(word: number): number {
  for (const multiplier of [0x85ebca6b, 0xc2b2ae35]) word = Math.imul(word ^ (word >>> 16), multiplier);
  return (word ^ (word >>> 16)) >>> 0;
}

/** The state of a seed's generator after so many draws. */
export function stateOf(seed: number, draws: number): number {
  let state = scramble(seed ^ scramble(Math.floor(seed / 2 ** 32) + INCREMENT));
  for (let i = 0; i < draws; i++) state = (Math.imul(state, MULTIPLIER) + INCREMENT) >>> 0;
  return state;
}

/** `state` is u32, whose arithmetic wraps. */
export const nextState = (state: Tensor): Tensor => add(mul(state, MULTIPLIER), INCREMENT);

/** From 0 up to 1. It comes from the high bits, which are the good ones. */
export const uniform = (state: Tensor): Tensor => mul(cast(state, 'f32'), TO_UNIT);
