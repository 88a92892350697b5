// Finds what exporters spell out, and puts the core's fused operations in its place. The core fuses the rest.
import { findKnown } from '../host.js';
import { dropUnused } from '../simplify.js';
import { countUses, type Graph, producersOf, type Step } from '../step.js';
import { ACTIVATIONS } from './activations.js';
import { ATTENTION } from './attention.js';
import { BATCH_NORMS } from './batch-norms.js';
import { EMBEDDINGS } from './embeddings.js';
import { NORMS } from './norms.js';
import { takesTagsFromOutside, type View } from './patterns.js';
import { QUANTIZED } from './quantized.js';
import { ROTATION } from './rotation.js';
import { SHAPE_OF_RESHAPED } from './shapes.js';
import { joinSiblings } from './siblings.js';

const FUSIONS = [
  ...ACTIVATIONS,
  NORMS,
  ...BATCH_NORMS,
  ATTENTION,
  ROTATION,
  ...QUANTIZED,
  EMBEDDINGS,
  SHAPE_OF_RESHAPED,
];

const viewOf = (graph: Graph): View => ({
  producers: producersOf(graph),
  constants: graph.constants,
  known: findKnown(graph),
  uses: countUses(graph),
});

function replacementOf(step: Step, view: View): Step[] {
  // The host computes with shapes, and knows no fused operation.
  if (view.known.has(step.outputs[0]!) && step.hostRole !== 'dims') return [step];
  for (const { roots, pattern, replace } of FUSIONS) {
    if (!roots.includes(step.operator)) continue;
    for (const match of pattern(step.outputs[0]!, { names: {}, marks: {}, steps: [] }, view)) {
      const steps = takesTagsFromOutside(match) && replace(match, view);
      if (steps) return steps;
    }
  }
  return [step];
}

/** Patterns see the graph as it was. So a longer match covers a shorter one within it, which is then unused. */
export function fuse(graph: Graph): void {
  const view = viewOf(graph);
  graph.steps = graph.steps.flatMap((step) => replacementOf(step, view));
  dropUnused(graph);
  joinSiblings(graph, viewOf(graph));
}
