// Drops the steps that give their input back, and those that repeat an earlier one.
import { MAX_RANK, Value } from '../values/value.js';
import type { Step } from './step.js';

/** JSON has no infinities, and a tensor counts by its contents. */
function spell(_: string, value: unknown): unknown {
  if (value instanceof Value) return [value.type, value.dims, value.numbers];
  return typeof value === 'number' ? (Object.is(value, -0) ? '-0' : String(value)) : value;
}

export class Repeats {
  /** The earlier value that each dropped one equals. */
  readonly #aliases = new Map<string, string>();
  readonly #earlier = new Map<string, Step>();

  /** `smallConstant` gives a constant, if the host knows its elements. */
  constructor(private readonly smallConstant: (name: string) => Value | undefined) {}

  resolve = (name: string): string => this.#aliases.get(name) ?? name;

  alias(name: string, earlier: string): void {
    if (name) this.#aliases.set(name, this.resolve(earlier));
  }

  /** Exporters write a small constant anew for each use. */
  #identityOf = (name: string): Value | string => {
    const constant = this.smallConstant(name);
    return constant && constant.count <= MAX_RANK ? constant : name;
  };

  /** The step, reading earlier values in the place of dropped ones, unless it is dropped itself. */
  keepIfNew = (given: Step): Step[] => {
    const step = { ...given, inputs: given.inputs.map(this.resolve) };
    const { operator, inputs, outputs, types, attributes } = step;
    if (step.waits) return [step];
    const key = JSON.stringify(
      [operator, inputs.map(this.#identityOf), outputs.map(Boolean), types, attributes],
      spell,
    );
    const same = operator === 'Identity' ? inputs.slice(0, 1) : this.#earlier.get(key)?.outputs;
    if (!same) this.#earlier.set(key, step);
    same?.forEach((name, i) => this.alias(outputs[i]!, name));
    return same ? [] : [step];
  };
}
