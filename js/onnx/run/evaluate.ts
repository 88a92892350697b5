// Runs steps on values.
import { cast, type Context, type Tensor, WebGemmError } from 'webgemm';
import { reasonOf } from '../../platform.js';
import { dtypeOf, type ElementType } from '../values/elements.js';
import { Value } from '../values/value.js';

/** What running a step takes. */
export interface Runnable {
  label: string;
  inputs: readonly string[];
  outputs: readonly string[];
  types: readonly ElementType[];
  kernel: (...inputs: Value[]) => unknown;
}

/** Names the step in an error. Any but the core's own comes of a node whose inputs make no sense for its operator. */
export function blame(label: string, error: unknown): WebGemmError {
  const code = error instanceof WebGemmError ? error.code : 'invalid-argument';
  return new WebGemmError(code, `${label}: ${reasonOf(error)}`, { cause: error });
}

/** For a step that does not wait. The open scope owns the tensors. */
export function evaluate(step: Runnable, inputs: readonly (Value | undefined)[]): Value[] {
  try {
    const given = step.kernel(...(inputs as Value[]));
    if (given instanceof Value) return [given];
    const results = (Array.isArray(given) ? given : [given]) as (Value | Tensor)[];
    const model = inputs.find(Boolean)!;
    return results.map((result, i) => {
      if (result instanceof Value) return result;
      const type = step.types[i]!;
      return model.onDevice(result.dtype === dtypeOf(type) ? result : cast(result, dtypeOf(type)), type);
    });
  } catch (error) {
    throw blame(step.label, error);
  }
}

/** Runs steps in order on the `inputs` of these `names`, and gives every value by name. */
export function evaluateAll(
  steps: readonly Runnable[],
  names: readonly string[],
  inputs: readonly Value[],
  constants?: Map<string, Value>,
): Map<string, Value> {
  const values = new Map(names.map((name, i) => [name, inputs[i]!]));
  const find = (name: string) => values.get(name) ?? constants?.get(name);
  for (const step of steps) {
    const results = evaluate(step, step.inputs.map(find));
    for (const [i, name] of step.outputs.entries()) if (name) values.set(name, results[i]!);
  }
  return values;
}

/** Frees the tensors that `compute` makes, but for those of its results, which are the caller's own. */
export function scoped(ctx: Context, compute: () => readonly Value[]): Value[] {
  let results: Value[] = [];
  ctx.scope(() => {
    results = compute().map((value) => value.share());
    return results.flatMap((value) => value.items ?? value).flatMap((value) => (value.isOnDevice ? value.tensor : []));
  });
  return results;
}
