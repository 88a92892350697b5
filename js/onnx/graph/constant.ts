// A value that is the same on every run.
import { evaluate, type Runnable } from '../run/evaluate.js';
import type { Value } from '../values/value.js';
import type { Resources } from './resources.js';

interface Recipe {
  step: Runnable & { operator: string; attributes: Record<string, unknown> };
  inputs: (Constant | undefined)[];
  resources: Resources;
}

/** One that has a recipe is computed when it is first needed. So weights can be packed from what it is made of. */
export class Constant {
  readonly recipe: Recipe | undefined;
  #value: Value | undefined;

  constructor(from: { value: Value } | Recipe) {
    if ('value' in from) this.#value = from.value;
    else this.recipe = from;
  }

  /** Its elements, if the host knows them. */
  get numbers(): readonly number[] | undefined {
    return this.#value?.numbers;
  }

  get value(): Value {
    return (this.#value ??= compute(this.recipe!)[0]!);
  }
}

/** Runs a step on constants. */
export function compute({ step, inputs, resources }: Recipe): Value[] {
  const values = inputs.map((input) => input?.value);
  return resources.values(() => evaluate(step, values));
}
