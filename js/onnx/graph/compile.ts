// Takes a graph through the passes, puts its constants on the device, and schedules it.
import type { Pipeline } from '../run/pipeline.js';
import { schedule } from '../run/schedule.js';
import { reshape } from '../values/layout.js';
import type { Value } from '../values/value.js';
import { fuse } from './fusions/index.js';
import { findHostNeeds } from './host.js';
import { placeConstants } from './placement.js';
import type { Resources } from './resources.js';
import { dropRepeats, dropUnused, foldConstants } from './simplify.js';
import { type Graph, producersOf } from './step.js';

/** An output may be a view, which an app that feeds it back would else have copied on every run. */
function storeOutputsInOrder(graph: Graph): void {
  const kernel = (x: Value) => (x.numbers ? x : reshape(reshape(x, [x.count]), x.dims));
  const producers = producersOf(graph);
  graph.outputs = graph.outputs.map((name, i) => {
    const step = producers.get(name);
    if (!step || step.waits) return name;
    const [outputs, types] = [[`${name} (output ${i})`], [step.types[step.outputs.indexOf(name)]!]];
    graph.steps.push({
      ...step,
      operator: 'Output',
      inputs: [name],
      outputs,
      types,
      hostInputs: [],
      hostRole: 'keeps',
      packings: [],
      kernel,
    });
    return outputs[0]!;
  });
}

export async function compile(graph: Graph, resources: Resources): Promise<Pipeline> {
  dropUnused(graph);
  dropRepeats(graph);
  foldConstants(graph, resources);
  fuse(graph);
  foldConstants(graph, resources);
  storeOutputsInOrder(graph);
  const needs = findHostNeeds(graph);
  const constants = await placeConstants(graph, needs, resources);
  return resources.hold(schedule(resources.ctx, graph, needs, constants));
}
