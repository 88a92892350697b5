// The arithmetic that picks a token from its scores. The steps are in llama.cpp's order, so temperature comes last.
import {
  argmax,
  broadcastTo,
  cumsum,
  div,
  exp,
  gather,
  greater,
  greaterEqual,
  less,
  max,
  mul,
  softmax,
  slice,
  sub,
  type Tensor,
  topK,
  where,
} from 'webgemm';
import { uniform } from './random.js';
import type { Sampling } from './arguments.js';

/** Which steps the settings need. Each form has a recording of its own, so that no step runs for nothing. */
export interface Form {
  penalizes: boolean;
  /** How many of the best tokens are sorted out. 1 is greedy, and 0 leaves all of them as they lie. */
  sorted: number;
  cutsByTopP: boolean;
  cutsByMinP: boolean;
}

export function formOf(sampling: Sampling, vocabularySize: number): Form {
  const isGreedy = sampling.temperature === 0 || sampling.topK === 1 || sampling.topP === 0;
  const cutsByTopP = !isGreedy && sampling.topP < 1;
  const sorts = cutsByTopP || sampling.topK < vocabularySize;
  return {
    penalizes: sampling.repetitionPenalty !== 1,
    sorted: isGreedy ? 1 : sorts ? Math.min(sampling.topK, vocabularySize) : 0,
    cutsByTopP,
    cutsByMinP: !isGreedy && sampling.minP > 0,
  };
}

/** Keeps a factor, and its product with a score, among the finite and normal numbers, which are all that a GPU must have. */
const tame = (value: number): number => Math.min(Math.max(value, 1e-15), 1e15);

/** The settings that reach the device as a tensor, and so need no new recording. */
export function numbersOf({ temperature, topP, minP, repetitionPenalty }: Sampling): Float32Array {
  return Float32Array.of(tame(1 / temperature), tame(topP), Math.log(minP || 1), tame(repetitionPenalty));
}

const PLACES = { coldness: 0, topP: 1, logMinP: 2, penalty: 3 };
const at = (x: Tensor, index: number): Tensor => slice(x, { start: index, end: index + 1 });

/** Moves the scores of the tokens that were `seen` down, whichever their sign. */
export function penalize(scores: Tensor, seen: Tensor, numbers: Tensor): Tensor {
  const penalty = at(numbers, PLACES.penalty);
  return where(seen, where(greater(scores, 0), div(scores, penalty), mul(scores, penalty)), scores);
}

/** Each candidate's chance, in proportion, with 0 for those that are cut. */
function weigh(scores: Tensor, best: Tensor, numbers: Tensor, form: Form): Tensor {
  const before = form.cutsByTopP && cumsum(softmax(scores), { exclusive: true });
  // Each step makes its own difference from the best, which lets them fuse.
  let weights = exp(mul(sub(scores, best), at(numbers, PLACES.coldness)));
  if (before) weights = where(less(before, at(numbers, PLACES.topP)), weights, 0);
  if (form.cutsByMinP) weights = where(greaterEqual(sub(scores, best), at(numbers, PLACES.logMinP)), weights, 0);
  return weights;
}

/** The index, as i32 [1], at which the running total of the weights passes a random share of their sum. */
function draw(weights: Tensor, random: Tensor): Tensor {
  const totals = cumsum(weights);
  const sum = at(totals, weights.shape[0]! - 1);
  // Every element works out the same goal, which spares it a pass of its own.
  const goal = mul(uniform(broadcastTo(random, weights.shape)), sum);
  // Totals that are added side by side may differ by a rounding where a weight is 0, which must never be drawn.
  const isPast = where(greater(totals, goal), where(greater(weights, 0), 1, 0), 0);
  return argmax(isPast, { keepDims: true });
}

export const pickBest = (scores: Tensor): Tensor => argmax(scores, { keepDims: true });

/** `random` is the generator's state. */
export function pickAtRandom(scores: Tensor, random: Tensor, numbers: Tensor, form: Form): Tensor {
  if (form.sorted === 0) return draw(weigh(scores, max(scores), numbers, form), random);
  const { values, indices } = topK(scores, form.sorted);
  return gather(indices, draw(weigh(values, at(values, 0), numbers, form), random));
}
