// Finds what the host can compute of a graph, and what it must know.
import { type Graph, inputsOnHost, type Step } from './step.js';

/** Whether a step's results are fixed before any data is known. `known` has the values so far that are. */
export const followsFromShapes = (step: Step, known: { has(name: string): boolean }): boolean =>
  step.hostRole === 'dims' || (step.hostRole !== undefined && step.inputs.every((name) => !name || known.has(name)));

/** The values that follow from shapes and small constants, by any operators but `excluded`. */
export function findKnown({ steps, constants }: Graph, excluded: readonly string[] = []): Set<string> {
  const known = new Set([...constants].flatMap(([name, constant]) => (constant.numbers ? name : [])));
  for (const step of steps) {
    if (!excluded.includes(step.operator) && followsFromShapes(step, known))
      for (const name of step.outputs) known.add(name);
  }
  return known;
}

/** Their results may be too large for the host, however small their inputs. */
const GROWING = ['Range', 'Expand', 'Tile', 'ConstantOfShape'];

export interface HostNeeds {
  /** The steps that it computes. */
  steps: Set<Step>;
  /** The values that it is given or must read from the device, constants included. */
  reads: Set<string>;
}

export function findHostNeeds(graph: Graph): HostNeeds {
  const small = findKnown(graph, GROWING);
  const needs: HostNeeds = { steps: new Set(), reads: new Set() };
  for (const step of graph.steps.toReversed()) {
    const isWanted = step.outputs.some((name) => needs.reads.has(name));
    // What the host can compute, it need not read. It then wants the step's inputs instead.
    if (isWanted && (step.hostRole === 'keeps' || followsFromShapes(step, small))) {
      for (const name of step.outputs) needs.reads.delete(name);
      if (step.hostRole !== 'dims') needs.steps.add(step);
    }
    for (const name of inputsOnHost(step, needs.steps)) needs.reads.add(name);
  }
  return needs;
}
