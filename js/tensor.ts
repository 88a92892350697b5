// Tensors and weights: handles into a context's wasm instance.
import { checkNestable, nest } from './arrays.js';
import { invalid, oneOf, optional, show } from './check.js';
import { WebGemmError } from './error.js';
import type { Args, Core, Runtime } from './runtime.js';
import type { ArrayOf, DType, Nested, Shape, Tensor, Weights } from './types.js';
import type { WebGpuRuntime } from './webgpu/runtime.js';

/** In the order of Rust's `DType`. */
const DTYPES = ['f32', 'i32', 'u32', 'f16', 'i16', 'i8', 'u8'] as const;
export const dtypeName = oneOf(...DTYPES);
const ARRAYS = {
  f32: Float32Array,
  i32: Int32Array,
  u32: Uint32Array,
  f16: Uint16Array,
  i16: Int16Array,
  i8: Int8Array,
  u8: Uint8Array,
};

/** Where the engine lacks the symbol, this is the one that compilers of `using` fall back to. */
export const DISPOSE: typeof Symbol.dispose = Symbol.dispose ?? Symbol.for('Symbol.dispose');

export class Handle {
  readonly #runtime: Runtime;
  #id: number | undefined;
  #kept = false;
  #scopeEnded = false;

  constructor(runtime: Runtime, id: number) {
    this.#runtime = runtime;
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
    throw new WebGemmError('disposed', `${name}, of shape ${show((handle as TensorHandle).shape)}, was disposed${how}`);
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
    this.#runtime.finalizer.unregister(this);
    this.#runtime.release(this.#id);
    this.#id = undefined;
  }

  [DISPOSE](): void {
    this.dispose();
  }
}

export class WeightsHandle extends Handle implements Weights {
  readonly shape: readonly [number, number];

  constructor(runtime: Runtime, id: number, k: number, n: number) {
    super(runtime, id);
    this.shape = Object.freeze([k, n] as const);
  }

  get [Symbol.toStringTag](): string {
    return 'Weights';
  }
}

export class TensorHandle extends Handle implements Tensor {
  // These are own properties, so that a console shows them. Reads go by the private copies, which nothing can change.
  readonly shape: Shape;
  readonly dtype: DType;
  readonly #shape: Shape;
  readonly #dtype: DType;

  constructor(runtime: Runtime, id: number) {
    super(runtime, id);
    const [dtype, shape] = runtime.describe(id);
    this.shape = this.#shape = Object.freeze(shape);
    this.dtype = this.#dtype = DTYPES[dtype]!;
    runtime.scopes.at(-1)?.push(this);
  }

  get [Symbol.toStringTag](): string {
    return 'Tensor';
  }

  get #count(): number {
    return this.#shape.reduce((count, extent) => count * extent, 1);
  }

  /** A handle to the same values in row-major order, which the caller must release, and their size in bytes. */
  #readable(runtime: Runtime): [id: number, bytes: number] {
    const id = runtime.call('readable', Handle.idOf(this, runtime, 'the tensor'));
    return [id, this.#count * ARRAYS[this.#dtype].BYTES_PER_ELEMENT];
  }

  async data<D extends DType>(wanted?: D): Promise<ArrayOf[D]> {
    const [runtime, dtype] = [Handle.runtimeOf(this), this.#dtype];
    const asked = optional(dtypeName, 'dtype', wanted) ?? dtype;
    if (asked !== dtype && !(asked === 'f32' && dtype === 'f16')) {
      throw invalid('dtype', asked, `the tensor's own, '${dtype}'; use cast to convert it`);
    }
    const [id, bytes] = this.#readable(runtime);
    try {
      const buffer = await runtime.guard(runtime.read(id, bytes));
      if (dtype !== 'f16') return new ARRAYS[dtype](buffer) as ArrayOf[D];
      const floats = new Float32Array(this.#count);
      runtime.call('widenF16', new Uint8Array(buffer), floats);
      return floats as ArrayOf[D];
    } catch (cause) {
      if (!(cause instanceof RangeError)) throw cause;
      throw new WebGemmError('out-of-memory', `there is no room for a copy of ${bytes} bytes`, { cause });
    } finally {
      if (!runtime.ended) runtime.call('release', id);
    }
  }

  async array(): Promise<Nested> {
    checkNestable(this.#shape);
    return nest(await this.data(), this.#shape);
  }

  async item(): Promise<number> {
    Handle.idOf(this, Handle.runtimeOf(this), 'the tensor');
    if (this.#count === 1) return (await this.data())[0]!;
    throw new WebGemmError('shape-mismatch', `item() needs one element, but the shape is ${show(this.#shape)}`);
  }

  toGpuBuffer(): GPUBuffer {
    const runtime = requireGpu(Handle.runtimeOf(this), 'toGpuBuffer');
    const [id, bytes] = this.#readable(runtime);
    try {
      return runtime.exportBuffer(id, bytes);
    } finally {
      if (!runtime.ended) runtime.call('release', id);
    }
  }
}

export function requireGpu(runtime: Runtime, method: string): WebGpuRuntime {
  runtime.check();
  if (runtime.backend === 'webgpu') return runtime as WebGpuRuntime;
  throw new WebGemmError('unavailable', `${method} needs the 'webgpu' back end, but this context uses 'wasm'`);
}

interface Argument {
  handle: Handle;
  name: string;
  earlier: Argument | undefined;
}

/** Reads the tensors of one call, which must all belong to the context of the first. */
export class Call {
  readonly runtime: Runtime;
  /** The last handle that was read, which leads to the earlier ones. */
  #read: Argument | undefined;

  constructor(name: string, first: unknown, expected = 'a Tensor') {
    if (!Handle.is(first)) throw invalid(name, first, expected);
    this.runtime = Handle.runtimeOf(first);
  }

  #idOf(handle: Handle, name: string): number {
    this.#read = { handle, name, earlier: this.#read };
    return Handle.idOf(handle, this.runtime, name);
  }

  tensor(name: string, value: unknown, expected = 'a Tensor'): number {
    if (!Handle.is(value) || value instanceof WeightsHandle) throw invalid(name, value, expected);
    return this.#idOf(value, name);
  }

  optional(name: string, value: unknown): number | undefined {
    return value === undefined ? undefined : this.tensor(name, value);
  }

  tensorOrWeights(name: string, value: unknown): number {
    if (!Handle.is(value)) throw invalid(name, value, 'a Tensor or Weights');
    return this.#idOf(value, name);
  }

  /** A number or a tensor, as the pair that Rust takes: a handle or -1, then the number. */
  value(name: string, value: unknown): [handle: number, number: number] {
    return typeof value === 'number' ? [-1, value] : [this.tensor(name, value, 'a number or a Tensor'), 0];
  }

  /** Call it last before the export: a getter may have disposed of an argument, whose id may be another's by now. */
  confirm(): Runtime {
    for (let read = this.#read; read; read = read.earlier) Handle.idOf(read.handle, this.runtime, read.name);
    return this.runtime;
  }

  /** Calls an export that makes a tensor. */
  make<K extends keyof Core>(name: K, ...args: Args<Core[K]>): Tensor {
    return new TensorHandle(this.runtime, this.confirm().call(name, ...args) as number);
  }
}
