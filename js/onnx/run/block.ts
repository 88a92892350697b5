// Steps that run with no wait between them.
import type { Context } from 'webgemm';
import type { Step } from '../graph/step.js';
import type { Value } from '../values/value.js';
import { evaluateAll } from './evaluate.js';

/** What all the blocks of a graph share. */
export interface Shared {
  ctx: Context;
  constants: Map<string, Value>;
}

export class Block {
  /** What it reads from outside, constants apart. */
  readonly inputs: string[];
  readonly outputs: string[];

  /** `isUsedOutside` picks its outputs from what its steps give. */
  constructor(
    readonly steps: readonly Step[],
    readonly shared: Shared,
    isUsedOutside: (name: string) => boolean,
  ) {
    const made = new Set(steps.flatMap((step) => step.outputs));
    const read = new Set(steps.flatMap((step) => step.inputs));
    this.inputs = [...read].filter((name) => name && !made.has(name) && !shared.constants.has(name));
    this.outputs = [...made].filter((name) => name && isUsedOutside(name));
  }

  /** Gives every value, by name. The open scope owns the tensors. */
  evaluate(inputs: readonly Value[]): Map<string, Value> {
    return evaluateAll(this.steps, this.inputs, inputs, this.shared.constants);
  }

  outputsOf(values: Map<string, Value>): Value[] {
    return this.outputs.map((name) => values.get(name)!);
  }
}

/** A block for each group of steps. `others` are the names that are needed beyond all of them. */
export function blocksOf(groups: readonly (readonly Step[])[], others: Iterable<string>, shared: Shared): Block[] {
  const crossing = new Set(others);
  for (const steps of groups) {
    const made = new Set(steps.flatMap((step) => step.outputs));
    for (const step of steps) for (const name of step.inputs) if (!made.has(name)) crossing.add(name);
  }
  return groups.map((steps) => new Block(steps, shared, (name) => crossing.has(name)));
}
