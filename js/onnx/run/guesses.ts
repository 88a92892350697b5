// Every layer of a decoder measures its past, and works out the same shapes and masks from that. Shapes that were equal
// on two runs are taken to stay so, which leaves that work to the first layer. The others only check.
import { Repeats } from '../graph/repeats.js';
import type { Kernel, Step } from '../graph/step.js';
import { haveSameItems, type Value } from '../values/value.js';
import type { Block } from './block.js';
import type { Trace } from './recordings.js';

/** The cause of the error that the steps then throw. */
export const WRONG_GUESS = new Error('two shapes that were equal now differ');

/** In the place of a step that measures: it fails unless it finds what the value `expected` holds. */
function guard(step: Step, expected: string): Step {
  function kernel(...inputs: Value[]): Value[] {
    const found = (step.kernel as Kernel)(...inputs.slice(0, -1)) as Value;
    if (haveSameItems(found.numbers, inputs.at(-1)!.numbers)) return [];
    throw WRONG_GUESS;
  }
  return { ...step, inputs: [...step.inputs, expected], outputs: [], kernel };
}

/** Steps that give the block's outputs, under the names `outputs`, or fail if a guess was wrong. */
export function withGuesses(block: Block, traces: Trace[]): { steps: Step[]; outputs: string[] } {
  const { constants } = block.shared;
  const repeats = new Repeats((name) => (constants.get(name)?.numbers ? constants.get(name) : undefined));
  const measured = new Map<string, string>();

  function guessed(step: Step): Step {
    const name = step.outputs[0]!;
    const history = JSON.stringify(traces.map((trace) => trace.get(name)));
    const first = measured.get(history);
    if (first === undefined) measured.set(history, name);
    else repeats.alias(name, first);
    return first === undefined ? step : guard(step, first);
  }

  const steps = block.steps.flatMap((step) => {
    // A fused step's attributes do not say all that it does, unless the host can compute it.
    if (!step.hostRole) return { ...step, inputs: step.inputs.map(repeats.resolve) };
    return repeats.keepIfNew(step).map((kept) => (kept.hostRole === 'dims' ? guessed(kept) : kept));
  });
  return { steps, outputs: block.outputs.map(repeats.resolve) };
}
