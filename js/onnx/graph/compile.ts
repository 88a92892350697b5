// Takes a graph through the passes, puts its constants on the device, and schedules it.
import { Pacer } from '../../sources/waiting.js';
import { blame } from '../run/evaluate.js';
import type { Pipeline } from '../run/pipeline.js';
import { findHostNeeds, type HostNeeds, schedule } from '../run/schedule.js';
import { reshape } from '../values/layout.js';
import { Value } from '../values/value.js';
import { fuse } from './fusions/index.js';
import type { Resources } from './resources.js';
import { dropRepeats, dropUnused, foldConstants } from './simplify.js';
import type { Graph, Step } from './step.js';

/** Constants of so few elements are mostly shapes and numbers. Any other use uploads them into its recording. */
const FEW_ELEMENTS = 8;

/** Stands for a constant whose elements were packed. A kernel that has what was packed reads nothing of it. */
const placeholder = (resources: Resources) => new Value(resources.ctx, 'float32', [], {});

/** Packs what the steps want packed, and gives the other constants that they read, in the forms that they need. */
async function placeConstants(graph: Graph, needs: HostNeeds, resources: Resources): Promise<Map<string, Value>> {
  const values = new Map<string, Value>();
  const pacer = new Pacer();
  async function place(name: string, isForDevice: boolean): Promise<void> {
    const value = graph.constants.get(name)?.value;
    if (!value) return;
    const isOnHostAlone = needs.reads.has(name) && !value.numbers;
    if (isForDevice && !isOnHostAlone && (!value.numbers || value.count > FEW_ELEMENTS)) resources.pin(value);
    values.set(name, isOnHostAlone ? await value.read() : value);
    await pacer.pause();
  }
  async function prepare(step: Step): Promise<void> {
    const constants = step.inputs.map((name) => graph.constants.get(name));
    const packed = new Set<number>();
    for (const packing of step.packings) for (const at of await packing(constants, step, resources)) packed.add(at);
    for (const [at, name] of step.inputs.entries()) {
      if (!packed.has(at)) await place(name, !needs.steps.has(step) && !step.hostInputs.includes(at));
      else if (constants[at] && !values.has(name)) values.set(name, placeholder(resources));
    }
  }
  // From the last step, so that a tied table of embeddings finds the weights of the output layer.
  for (const step of graph.steps.toReversed())
    await prepare(step).catch((error) => Promise.reject(blame(step.label, error)));
  for (const name of graph.outputs) await place(name, true);
  return values;
}

/** An output may be a view, which an app that feeds it back would else have copied on every run. */
function storeOutputsInOrder(graph: Graph): void {
  const kernel = (x: Value) => (x.numbers ? x : reshape(reshape(x, [x.count]), x.dims));
  const producers = new Map(graph.steps.flatMap((step) => step.outputs.map((name) => [name, step] as const)));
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
