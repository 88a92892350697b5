// Orders a graph's steps into stages, with as few waits between them as its shapes allow.
import type { Context } from 'webgemm';
import type { HostNeeds } from '../graph/host.js';
import { type Graph, inputsOnHost, type Step, type WaitingKernel } from '../graph/step.js';
import type { Value } from '../values/value.js';
import { blocksOf } from './block.js';
import { blame } from './evaluate.js';
import { Pipeline, type Segment } from './pipeline.js';
import { Stage } from './stage.js';

/** Reads, then steps that do not wait, and then those that do. */
interface Round {
  reads: string[];
  steps: Step[];
  waiting: Step[];
}

function roundsOf({ steps, constants }: Graph, needs: HostNeeds): Round[] {
  const rounds: Round[] = [];
  const roundAt = (index: number): Round => {
    while (rounds.length <= index) rounds.push({ reads: [], steps: [], waiting: [] });
    return rounds[index]!;
  };
  /** The first round whose steps can use each value, on the device and on the host. */
  const ready = new Map<string, { device: number; host: number }>();
  for (const step of steps) {
    const onHost = inputsOnHost(step, needs.steps);
    const index = step.inputs.reduce(
      (latest, name) => Math.max(latest, ready.get(name)?.[onHost.includes(name) ? 'host' : 'device'] ?? 0),
      0,
    );
    roundAt(index)[step.waits ? 'waiting' : 'steps'].push(step);
    const device = index + Number(step.waits);
    for (const name of step.outputs)
      if (name) ready.set(name, { device, host: needs.reads.has(name) ? index + 1 : device });
  }
  for (const name of needs.reads) if (!constants.has(name)) roundAt(ready.get(name)?.host ?? 0).reads.push(name);
  return rounds;
}

const reading = (names: string[]): Segment => ({
  inputs: names,
  outputs: names,
  run: (values) => Promise.all(values.map((value) => value.read())),
});

const waiting = ({ label, inputs, outputs, kernel }: Step): Segment => ({
  inputs,
  outputs,
  async run(values) {
    try {
      return await (kernel as WaitingKernel)(...values);
    } catch (error) {
      throw blame(label, error);
    }
  },
});

export function schedule(ctx: Context, graph: Graph, needs: HostNeeds, constants: Map<string, Value>): Pipeline {
  const rounds = roundsOf(graph, needs);
  const beyond = rounds.flatMap((round) => [...round.reads, ...round.waiting.flatMap((step) => step.inputs)]);
  const groups = rounds.map((round) => round.steps);
  const blocks = blocksOf(groups, [...beyond, ...graph.outputs], { ctx, constants });
  const segments = rounds.flatMap((round, i) => [
    ...(round.reads.length > 0 ? [reading(round.reads)] : []),
    ...(round.steps.length > 0 ? [new Stage(blocks[i]!)] : []),
    ...round.waiting.map(waiting),
  ]);
  return new Pipeline(graph.inputs, graph.outputs, segments, constants);
}
