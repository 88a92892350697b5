// Splits a block whose shapes change on every run, as a decoder's do. The steps that the change reaches run as plain
// calls, and the stretches between them are replayed.
import { hostInputsOf, type Step } from '../graph/step.js';
import { disposeAll, haveSameItems, type Value } from '../values/value.js';
import { type Block, blocksOf } from './block.js';
import { scoped } from './evaluate.js';
import { withGuesses } from './guesses.js';
import { Pipeline, type Segment } from './pipeline.js';
import { keyOf, Recordings, type Trace } from './recordings.js';

/** With more of the device's steps than this left unrecorded, a new recording is the better. */
const MAX_CHANGING_SHARE = 0.5;

/** What differs between two runs of a block. */
class Changes {
  readonly #shapes = new Set<string>();
  readonly #numbers = new Set<string>();
  readonly #trace: Trace;

  constructor(earlier: Trace, later: Trace) {
    this.#trace = later;
    for (const [name, { dims, numbers }] of later) {
      const before = earlier.get(name)!;
      if (!haveSameItems(before.dims, dims)) this.#shapes.add(name);
      if (!haveSameItems(before.numbers, numbers)) this.#numbers.add(name);
    }
  }

  has = (name: string): boolean => this.#shapes.has(name) || this.#numbers.has(name);

  isOnHost = (step: Step): boolean => step.outputs.every((name) => !name || this.#trace.get(name)!.numbers);

  /** The device can replay a step on other elements, but not on other shapes. */
  reach = (step: Step): boolean =>
    this.isOnHost(step)
      ? step.inputs.some(this.has)
      : step.inputs.some((name) => this.#shapes.has(name)) || hostInputsOf(step).some(this.has);
}

interface Stretch {
  isReplayed: boolean;
  steps: Step[];
}

/** Plain calls and replays in turn, with each step as early as it can go. */
function alternate(steps: readonly Step[], changes: Changes): Stretch[] {
  const stretches: Stretch[] = [];
  const stretchAt = (index: number) => (stretches[index] ??= { isReplayed: index % 2 === 1, steps: [] });
  const madeIn = new Map<string, number>();
  for (const step of steps) {
    const earliest = step.inputs.reduce((latest, name) => Math.max(latest, madeIn.get(name) ?? 0), 0);
    // Work of the host that does not change may go in either kind.
    const fits = stretchAt(earliest).isReplayed ? !changes.reach(step) : changes.reach(step) || changes.isOnHost(step);
    const index = fits ? earliest : earliest + 1;
    stretchAt(index).steps.push(step);
    for (const name of step.outputs) if (name) madeIn.set(name, index);
  }
  return stretches.filter((stretch) => stretch.steps.length > 0);
}

function plainCalls(block: Block): Segment {
  const { inputs, outputs, shared } = block;
  return { inputs, outputs, run: (values) => scoped(shared.ctx, () => block.outputsOf(block.evaluate(values))) };
}

/** Numbers that change, such as a position, are passed as tensors. No step here needs them on the host. */
function replays(block: Block, changes: Changes): Segment {
  const recordings = new Recordings(block);
  const isUploaded = block.inputs.map(changes.has);
  return {
    inputs: block.inputs,
    outputs: block.outputs,
    async run(given) {
      const inputs = given.map((value, i) => (isUploaded[i] && value.numbers ? value.uploaded() : value));
      try {
        const key = keyOf(inputs);
        if (!recordings.has(key)) await recordings.add(key, inputs);
        return recordings.replay(key, inputs);
      } finally {
        disposeAll(inputs.filter((value, i) => value !== given[i]));
      }
    },
    dispose: () => recordings.dispose(),
  };
}

export interface Split {
  /** Whether these inputs differ only where those of the two runs did. */
  suits(inputs: readonly Value[]): boolean;
  pipeline: Pipeline;
}

/** Learns from two runs what changes. It gives nothing if that is too much. */
export function splitBlock(block: Block, earlier: Trace, later: Trace): Split | undefined {
  const changes = new Changes(earlier, later);
  const onDevice = block.steps.filter((step) => !changes.isOnHost(step));
  if (onDevice.filter(changes.reach).length > MAX_CHANGING_SHARE * onDevice.length) return undefined;

  const { steps, outputs } = withGuesses(block, [earlier, later]);
  const stretches = alternate(steps, changes);
  const parts = blocksOf(
    stretches.map((stretch) => stretch.steps),
    outputs,
    block.shared,
  );
  const segments = parts.map((part, i) => (stretches[i]!.isReplayed ? replays(part, changes) : plainCalls(part)));
  const steady = <T>(inputs: readonly T[]) => inputs.filter((_, i) => !changes.has(block.inputs[i]!));
  const steadyKey = keyOf(steady(block.inputs).map((name) => later.get(name)!));
  return {
    suits: (inputs) => keyOf(steady(inputs)) === steadyKey,
    pipeline: new Pipeline(block.inputs, outputs, segments, block.shared.constants),
  };
}
