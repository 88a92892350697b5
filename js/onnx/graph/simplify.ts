// Passes that leave a graph with fewer steps.
import { Constant, compute } from './constant.js';
import { Repeats } from './repeats.js';
import type { Resources } from './resources.js';
import { countUses, type Graph, type Step } from './step.js';

/** Drops the steps that no output depends on. */
export function dropUnused(graph: Graph): void {
  const used = new Set(graph.outputs);
  const isUsed = (step: Step) => {
    if (!step.outputs.some((name) => name && used.has(name))) return false;
    for (const name of step.inputs) used.add(name);
    return true;
  };
  graph.steps = graph.steps.toReversed().filter(isUsed).toReversed();
}

export function dropRepeats(graph: Graph): void {
  const { constants } = graph;
  const repeats = new Repeats((name) => (constants.get(name)?.numbers ? constants.get(name)!.value : undefined));
  graph.steps = graph.steps.flatMap(repeats.keepIfNew);
  graph.outputs = graph.outputs.map(repeats.resolve);
}

/** The operators whose results weights can be packed without. */
const DEFERRED = new Set(['Transpose', 'DequantizeLinear', 'com.microsoft.DequantizeLinear']);

function fold(step: Step, inputs: (Constant | undefined)[], resources: Resources): Constant[] | undefined {
  if (step.hostInputs.some((place) => inputs[place] && !inputs[place].numbers)) return undefined;
  const recipe = { step, inputs, resources };
  const isDeep = inputs[0]?.recipe?.inputs[0]?.recipe !== undefined;
  const isSmallView = step.hostRole && inputs[0]?.numbers;
  if (DEFERRED.has(step.operator) && !isDeep && !isSmallView) return [new Constant(recipe)];
  try {
    return compute(recipe).map((value) => new Constant({ value }));
  } catch {
    // It may be in a branch that is never taken. If it does run, it fails again.
    return undefined;
  }
}

/** Makes constants of the results of the steps that read only constants. */
export function foldConstants(graph: Graph, resources: Resources): void {
  const { constants } = graph;
  const readers = countUses(graph);
  const folded = new Set<string>();
  /** A chain of large constants must not all be held at once. */
  function release(name: string): void {
    readers.set(name, readers.get(name)! - 1);
    if (readers.get(name) === 0 && folded.has(name)) constants.get(name)!.value.dispose();
  }

  graph.steps = graph.steps.filter((step) => {
    if (step.waits || step.inputs.some((name) => name && !constants.has(name))) return true;
    const inputs = step.inputs.map((name) => constants.get(name));
    const results = fold(step, inputs, resources);
    if (!results) return true;
    step.outputs.forEach((name, i) => name && constants.set(name, results[i]!));
    // One that is deferred has yet to read its inputs.
    if (results[0]!.recipe) return false;
    for (const name of step.outputs) if (name) folded.add(name);
    step.inputs.forEach(release);
    return false;
  });
}
