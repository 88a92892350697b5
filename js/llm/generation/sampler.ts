// Sampling as one compiled function, and the state that it carries on the device from one token to the next.
import { type Compiled, type Context, scatterElements, type Tensor } from 'webgemm';
import { nextState, stateOf } from './random.js';
import { type Form, formOf, numbersOf, penalize, pickAtRandom, pickBest } from './pick.js';
import type { Sampling } from './arguments.js';

/** Each list holds one tensor, or none if the form has no use for it. */
type State = [random: Tensor[], seen: Tensor[]];
type Step = Compiled<[scores: Tensor, numbers: Tensor, ...State], { token: Tensor; state: State }>;

/** The sampling of one generation. */
export interface Sampler {
  /** Compiles all that `pick` needs. */
  prepare(): Promise<void>;
  /** The next token, as i32 [1], for the caller to dispose of. */
  pick(scores: Tensor): Tensor;
  dispose(): void;
}

function compileStep(ctx: Context, form: Form): Step {
  return ctx.compile((given: Tensor, numbers: Tensor, [random]: Tensor[], [seen]: Tensor[]) => {
    const scores = seen ? penalize(given, seen, numbers) : given;
    const token = random ? pickAtRandom(scores, random, numbers, form) : pickBest(scores);
    const state: State = [
      random ? [nextState(random)] : [],
      seen ? [scatterElements(seen, token, ctx.tensor(Int32Array.of(1)))] : [],
    ];
    return { token, state };
  });
}

/** Makes a model's samplers, one at a time. It keeps the compiled function of the last, since settings seldom change. */
export class Samplers {
  readonly #ctx: Context;
  readonly #vocabularySize: number;
  #last: { key: string; step: Step } | undefined;

  constructor(ctx: Context, vocabularySize: number) {
    this.#ctx = ctx;
    this.#vocabularySize = vocabularySize;
  }

  /** For the tokens after `context`, whose last `drawn` came from the same seed. */
  start(sampling: Sampling, context: readonly number[], drawn: number): Sampler {
    const [ctx, size] = [this.#ctx, this.#vocabularySize];
    const form = formOf(sampling, size);
    const step = this.#stepFor(form);
    const made = ctx.scope(() => ({
      numbers: ctx.tensor(numbersOf(sampling)),
      random: form.sorted === 1 ? [] : [ctx.tensor(Uint32Array.of(stateOf(sampling.seed, drawn)))],
      seen: form.penalizes ? [ctx.tensor(flagsOf(context, size))] : [],
    }));
    let state: State = [made.random, made.seen];
    const replaceState = (next: State): void => {
      for (const tensor of state.flat()) tensor.dispose();
      state = next;
    };
    return {
      async prepare() {
        // A fill would be a pipeline more, and prepare() reads no values.
        const scores = ctx.tensor(new Float32Array(size));
        const prepared = step.prepare(scores, made.numbers, ...state);
        scores.dispose();
        await prepared;
      },
      pick(scores) {
        const result = step(scores, made.numbers, ...state);
        replaceState(result.state);
        return result.token;
      },
      dispose() {
        replaceState([[], []]);
        made.numbers.dispose();
      },
    };
  }

  dispose(): void {
    this.#last?.step.dispose();
    this.#last = undefined;
  }

  #stepFor(form: Form): Step {
    const key = JSON.stringify(form);
    if (this.#last?.key !== key) {
      this.dispose();
      this.#last = { key, step: compileStep(this.#ctx, form) };
    }
    return this.#last.step;
  }
}

function flagsOf(tokens: readonly number[], vocabularySize: number): Int32Array {
  const flags = new Int32Array(vocabularySize);
  for (const token of tokens) flags[token] = 1;
  return flags;
}
