// Tensors and weights: handles into a context's wasm instance.
import { checkNestable, nest } from './arrays.js';
import { invalid, optional, show } from './check.js';
import { dtypeName, dtypeOfCode, rowOf } from './dtypes.js';
import { WebGemmError } from './error.js';
import { Handle } from './handle.js';
import { inPieces } from './platform.js';
import type { Runtime } from './runtime.js';
import type { ArrayOf, DType, Nested, Shape, Tensor, Weights } from './types.js';
import type { WebGpuRuntime } from './webgpu/runtime.js';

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
    this.dtype = this.#dtype = dtypeOfCode(dtype);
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
    if (runtime.isLabelling) runtime.label('copy', [this.#shape], this.#shape);
    return [id, this.#count * rowOf(this.#dtype).bytes];
  }

  // These four are not async, so that a compiled function's body cannot go on past its mistake.
  data<D extends DType>(wanted?: D): Promise<ArrayOf[D]> {
    Handle.runtimeOf(this).refuseInBody('data()');
    return this.#data(wanted);
  }

  bytes(): Promise<Uint8Array<ArrayBuffer>> {
    Handle.runtimeOf(this).refuseInBody('bytes()');
    return this.#read((buffer) => new Uint8Array(buffer));
  }

  array(): Promise<Nested> {
    Handle.runtimeOf(this).refuseInBody('array()');
    return this.#array();
  }

  item(): Promise<number> {
    Handle.runtimeOf(this).refuseInBody('item()');
    return this.#item();
  }

  async #data<D extends DType>(wanted?: D): Promise<ArrayOf[D]> {
    const [runtime, dtype] = [Handle.runtimeOf(this), this.#dtype];
    const asked = optional(dtypeName, 'dtype', wanted) ?? dtype;
    if (asked !== dtype && !(asked === 'f32' && dtype === 'f16')) {
      throw invalid('dtype', asked, `the tensor's own, '${dtype}'; use cast to convert it`);
    }
    const { array } = rowOf(dtype);
    return this.#read(async (buffer) => {
      if (array !== 'Float16Array') return new globalThis[array](buffer) as ArrayOf[D];
      const floats = new Float32Array(this.#count);
      await inPieces(floats.length, (start, end) =>
        runtime.call('widenF16', new Uint8Array(buffer, 2 * start, 2 * (end - start)), floats.subarray(start, end)),
      );
      return floats as ArrayOf[D];
    });
  }

  /** What `convert` makes of a row-major copy. */
  async #read<T>(convert: (buffer: ArrayBuffer) => T | Promise<T>): Promise<T> {
    const runtime = Handle.runtimeOf(this);
    const [id, bytes] = this.#readable(runtime);
    try {
      return await convert(await runtime.guard(runtime.read(id, bytes)));
    } catch (cause) {
      if (!(cause instanceof RangeError)) throw cause;
      throw new WebGemmError('out-of-memory', `there is no room for a copy of ${bytes} bytes`, { cause });
    } finally {
      if (!runtime.ended) runtime.call('release', id);
    }
  }

  async #array(): Promise<Nested> {
    checkNestable(this.#shape);
    return nest(await this.#data(), this.#shape);
  }

  async #item(): Promise<number> {
    Handle.idOf(this, Handle.runtimeOf(this), 'the tensor');
    if (this.#count === 1) return (await this.#data())[0]!;
    throw new WebGemmError('shape-mismatch', `item() needs one element, but the shape is ${show(this.#shape)}`);
  }

  toGpuBuffer(): GPUBuffer {
    const runtime = requireGpu(Handle.runtimeOf(this), 'toGpuBuffer');
    runtime.refuseInBody('toGpuBuffer()');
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
