// What tensors, weights and caches have in common: an entry in a context's wasm instance, and the end of its life.
import { show } from './check.js';
import { WebGemmError } from './error.js';
import type { Runtime } from './runtime.js';
import type { Shape } from './types.js';

/** Where the engine lacks the symbol, this is the one that compilers of `using` fall back to. */
export const DISPOSE: typeof Symbol.dispose = Symbol.dispose ?? Symbol.for('Symbol.dispose');

export abstract class Handle {
  abstract readonly shape: Shape;
  readonly #runtime: Runtime;
  /** The compiled function's body that made it, if one did. */
  readonly #body: object | undefined;
  #id: number | undefined;
  #kept = false;
  #scopeEnded = false;

  constructor(runtime: Runtime, id: number) {
    this.#runtime = runtime;
    this.#body = runtime.body;
    this.#id = id;
    runtime.live++;
    runtime.finalizer.register(this, id, this);
    runtime.touch();
  }

  static is(value: unknown): value is Handle {
    return typeof value === 'object' && value !== null && #id in value;
  }

  static runtimeOf(handle: Handle): Runtime {
    return handle.#runtime;
  }

  static idOf(handle: Handle, runtime: Runtime, name: string): number {
    if (handle.#runtime !== runtime) throw new WebGemmError('invalid-argument', `${name} belongs to another context`);
    if (handle.#id !== undefined) return handle.#id;
    const how = handle.#scopeEnded ? ' when its scope ended; return it from the scope, or pass it to keep()' : '';
    throw new WebGemmError('disposed', `${name}, of shape ${show(handle.shape)}, was disposed${how}`);
  }

  /** Takes a handle out of every open scope. */
  static keep(handle: Handle): void {
    handle.#kept = true;
  }

  /** Disposes of a handle whose scope has ended without returning it, unless it is kept. */
  static endScope(handle: Handle): void {
    if (handle.#kept || handle.#id === undefined) return;
    handle.#scopeEnded = true;
    handle.dispose();
  }

  dispose(): void {
    if (this.#id === undefined) return;
    if (this.#body !== this.#runtime.body)
      this.#runtime.refuseInBody('dispose() of an input, or of anything from outside,');
    this.#runtime.finalizer.unregister(this);
    this.#runtime.release(this.#id);
    this.#id = undefined;
  }

  [DISPOSE](): void {
    this.dispose();
  }
}
