// One recording of a compiled function: how its body is run to make it, and how its results are rebuilt.
import { CacheHandle } from './cache.js';
import { WebGemmError } from './error.js';
import { Handle } from './handle.js';
import type { Runtime } from './runtime.js';
import { refusePromise } from './scope.js';
import { mapLeaves } from './structure.js';
import { TensorHandle } from './tensor.js';

/** A body that calls itself for ever must meet this before it overflows the stack inside wasm. */
const MAX_NESTING = 64;
let nesting = 0;

/** Stands for a tensor in the structure that a body returned. */
class ResultIndex {
  constructor(readonly index: number) {}
}

/** Stands for a cache that a body was given, and returned. */
class InputIndex extends ResultIndex {}

export type Input = TensorHandle | CacheHandle;

export interface InputList {
  handles: readonly Input[];
  ids: Uint32Array;
}

export class Recording {
  readonly #runtime: Runtime;
  readonly #id: number;
  readonly #template: unknown;
  #isKept = true;

  constructor(runtime: Runtime, id: number, template: unknown) {
    this.#runtime = runtime;
    this.#id = id;
    this.#template = template;
  }

  /** It is not, if it reads tensors of a body around it. */
  get isReusable(): boolean {
    return this.#runtime.call('isReusable', this.#id);
  }

  accepts(inputs: Uint32Array): boolean {
    return this.#runtime.call('accepts', this.#id, inputs);
  }

  replay({ handles, ids }: InputList): unknown {
    const runtime = this.#runtime;
    const results = Array.from(runtime.call('replay', this.#id, ids), (id) => new TensorHandle(runtime, id));
    // It may have appended to a cache, and have no results.
    runtime.touch();
    return mapLeaves(this.#template, (leaf) => {
      if (leaf instanceof InputIndex) return handles[leaf.index];
      return leaf instanceof ResultIndex ? results[leaf.index] : leaf;
    });
  }

  prepare(inputs: Uint32Array): Promise<void> {
    return this.#runtime.guard(this.#runtime.prepare(this.#id, inputs, () => this.#isKept));
  }

  free(): void {
    this.#isKept = false;
    this.#runtime.free(this.#id);
  }
}

/** Runs `body` on tensors that stand for `inputs`. Nothing is queued, and all the tensors that it made are disposed. */
export function record(runtime: Runtime, inputs: InputList, body: (standIns: readonly Input[]) => unknown): Recording {
  if (nesting === MAX_NESTING) {
    throw new WebGemmError('too-large', `compiled functions call each other deeper than the limit, ${MAX_NESTING}`);
  }
  const standInIds = runtime.call('beginRecording', inputs.ids);
  const made: TensorHandle[] = [];
  runtime.scopes.push(made);
  // They are made before the body opens, so that it may not dispose of them.
  const standIns = Array.from(
    standInIds,
    (id, i) => new (inputs.handles[i] instanceof CacheHandle ? CacheHandle : TensorHandle)(runtime, id),
  );
  const outerBody = runtime.body;
  runtime.body = {};
  nesting++;
  try {
    return finish(runtime, body(standIns), standIns);
  } catch (cause) {
    if (!runtime.ended) runtime.call('abandonRecording');
    throw cause;
  } finally {
    nesting--;
    runtime.scopes.pop();
    // Outside any body, all tensors may be disposed of.
    runtime.body = undefined;
    for (const handle of [...made, ...standIns]) Handle.endScope(handle);
    runtime.body = outerBody;
  }
}

function finish(runtime: Runtime, result: unknown, standIns: readonly Input[]): Recording {
  refusePromise(result, 'a recording');
  const places = new Map<TensorHandle, ResultIndex>();
  const template = mapLeaves(result, (leaf) => {
    if (leaf instanceof CacheHandle && standIns.includes(leaf)) return new InputIndex(standIns.indexOf(leaf));
    if (!Handle.is(leaf) || !(leaf instanceof TensorHandle)) return leaf;
    if (!places.has(leaf)) places.set(leaf, new ResultIndex(places.size));
    return places.get(leaf);
  });
  const ids = Uint32Array.from(places.keys(), (tensor) => Handle.idOf(tensor, runtime, 'a result of body'));
  return new Recording(runtime, runtime.call('finishRecording', ids), template);
}
