// Scopes, which dispose of the tensors that a function makes and does not return.
import { callable, invalid } from './check.js';
import { WebGemmError } from './error.js';
import type { Runtime } from './runtime.js';
import { Handle, TensorHandle } from './tensor.js';
import type { Tensor } from './types.js';

function isPlain(value: unknown): value is object {
  if (typeof value !== 'object' || value === null) return false;
  const prototype: unknown = Object.getPrototypeOf(value);
  return Array.isArray(value) || prototype === null || Object.getPrototypeOf(prototype) === null;
}

/** `root`, and everything inside its arrays and plain objects. */
function contents(root: unknown): Set<unknown> {
  const found = new Set([root]);
  // A set's iterator also visits what is added meanwhile, and a cycle adds nothing.
  for (const item of found) if (isPlain(item)) for (const child of Object.values(item)) found.add(child);
  return found;
}

export function scope<T>(runtime: Runtime, body: () => T): T {
  callable('body', body);
  runtime.check();
  const made: TensorHandle[] = [];
  let returned = new Set<unknown>();
  runtime.scopes.push(made);
  try {
    const result = body();
    const { then } = Object(result) as Partial<PromiseLike<unknown>>;
    if (typeof then === 'function') {
      // The body will go on to fail on its disposed tensors, and the error below already says why.
      then.call(result, undefined, () => {});
      throw new WebGemmError('invalid-argument', 'body returned a promise, but a scope cannot span an await');
    }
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
  if (!Handle.is(tensor) || !(tensor instanceof TensorHandle)) throw invalid('tensor', tensor, 'a Tensor');
  Handle.idOf(tensor, runtime, 'tensor');
  Handle.keep(tensor);
  return tensor;
}
