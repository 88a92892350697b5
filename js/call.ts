// One call of an operation: reads its tensors, enters wasm, and wraps the result.
import { invalid } from './check.js';
import { Handle } from './handle.js';
import type { Args, Core, Runtime } from './runtime.js';
import { TensorHandle, WeightsHandle } from './tensor.js';
import type { Shape, Tensor } from './types.js';

interface Argument {
  handle: Handle;
  name: string;
  earlier: Argument | undefined;
}

/** Reads the tensors of one call, which must all belong to the context of the first. */
export class Call {
  readonly runtime: Runtime;
  readonly #operation: string;
  /** The last handle that was read, which leads to the earlier ones. */
  #read: Argument | undefined;

  constructor(operation: string, name: string, first: unknown, expected = 'a Tensor') {
    if (!Handle.is(first)) throw invalid(name, first, expected);
    this.runtime = Handle.runtimeOf(first);
    this.#operation = operation;
  }

  handle(name: string, handle: Handle): number {
    this.#read = { handle, name, earlier: this.#read };
    return Handle.idOf(handle, this.runtime, name);
  }

  tensor(name: string, value: unknown, expected = 'a Tensor'): number {
    if (!Handle.is(value) || !(value instanceof TensorHandle)) throw invalid(name, value, expected);
    return this.handle(name, value);
  }

  optional(name: string, value: unknown): number | undefined {
    return value === undefined ? undefined : this.tensor(name, value);
  }

  tensorOrWeights(name: string, value: unknown): number {
    const isWeights = Handle.is(value) && value instanceof WeightsHandle;
    return isWeights ? this.handle(name, value) : this.tensor(name, value, 'a Tensor or Weights');
  }

  /** A number or a tensor, as the pair that Rust takes: a handle or -1, then the number. */
  value(name: string, value: unknown): [handle: number, number: number] {
    return typeof value === 'number' ? [-1, value] : [this.tensor(name, value, 'a number or a Tensor'), 0];
  }

  /** The same in the form that a parameter of type `&[f64]` takes. */
  pair(name: string, value: unknown): Float64Array {
    return Float64Array.from(this.value(name, value));
  }

  /** Call it last before the export: a getter may have disposed of an argument, whose id may be another's by now. */
  confirm(): Runtime {
    for (let read = this.#read; read; read = read.earlier) Handle.idOf(read.handle, this.runtime, read.name);
    return this.runtime;
  }

  /** Calls an export that makes a tensor. */
  make<K extends keyof Core>(name: K, ...args: Args<Core[K]>): Tensor {
    return this.result(this.confirm().call(name, ...args) as number);
  }

  /** Wraps a handle that the export gave. */
  result(id: number): Tensor {
    const tensor = new TensorHandle(this.runtime, id);
    this.label(tensor.shape);
    return tensor;
  }

  /** Describes the work that was just queued, for a profile. */
  label(resultShape: Shape): void {
    if (this.runtime.isLabelling) this.runtime.label(this.#operation, this.#shapes(), resultShape);
  }

  #shapes(): Shape[] {
    const shapes: Shape[] = [];
    for (let read = this.#read; read; read = read.earlier) shapes.push(read.handle.shape);
    return shapes.toReversed();
  }
}
