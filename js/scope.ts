// Scopes, which dispose of the tensors that a function makes and does not return.
import { callable, invalid } from './check.js';
import { WebGemmError } from './error.js';
import { Handle } from './handle.js';
import type { Runtime } from './runtime.js';
import { contents } from './structure.js';
import { TensorHandle } from './tensor.js';
import type { Tensor } from './types.js';

export function refusePromise(result: unknown, holder: string): void {
  const { then } = Object(result) as Partial<PromiseLike<unknown>>;
  if (typeof then !== 'function') return;
  // The body will go on to fail on its disposed tensors, and the error below already says why.
  then.call(result, undefined, () => {});
  throw new WebGemmError('invalid-argument', `body returned a promise, but ${holder} cannot span an await`);
}

export function scope<T>(runtime: Runtime, body: () => T): T {
  callable('body', body);
  runtime.check();
  const made: TensorHandle[] = [];
  let returned = new Set<unknown>();
  runtime.scopes.push(made);
  try {
    const result = body();
    refusePromise(result, 'a scope');
    returned = contents(result);
    return result;
  } finally {
    runtime.scopes.pop();
    for (const tensor of made) {
      if (returned.has(tensor)) runtime.scopes.at(-1)?.push(tensor);
      else Handle.endScope(tensor);
    }
  }
}

export function keep(runtime: Runtime, tensor: unknown): Tensor {
  runtime.check();
  runtime.refuseInBody('keep()');
  if (!Handle.is(tensor) || !(tensor instanceof TensorHandle)) throw invalid('tensor', tensor, 'a Tensor');
  Handle.idOf(tensor, runtime, 'tensor');
  Handle.keep(tensor);
  return tensor;
}
