// A value of the graph. Its shape is always known. Its elements are on the device, on the host, or both.
import { type Context, reshape, type Shape, type Tensor, WebGemmError } from 'webgemm';
import { show } from '../../check.js';
import { decode, dtypeOf, type ElementType, isNibble, narrowInt64, saturate, unpackNibbles } from './elements.js';

export const MAX_RANK = 8;
/** Shapes and constants of up to this many elements are computed with on the host. */
export const HOST_ELEMENTS = 1024;
/** The most elements of a value that an operator needs on the host, as Reshape does its shape. */
const MAX_READ_ELEMENTS = 1 << 16;

export const countOf = (dims: Shape): number => dims.reduce((count, extent) => count * extent, 1);

export const haveSameItems = (a: readonly number[] | undefined, b: readonly number[] | undefined): boolean =>
  a === b || (a?.length === b?.length && a!.every((item, i) => Object.is(item, b![i])));

interface Contents {
  numbers?: readonly number[];
  /** Little-endian, as in a file. */
  bytes?: Uint8Array;
  tensor?: Tensor;
  /** Those of a sequence, whose own shape is its length. */
  items?: readonly Value[];
}

export class Value {
  /** The elements, if the host knows them. */
  readonly numbers: readonly number[] | undefined;
  readonly items: readonly Value[] | undefined;
  #bytes: Uint8Array | undefined;
  #tensor: Tensor | undefined;

  constructor(
    readonly ctx: Context,
    readonly type: ElementType,
    readonly dims: Shape,
    contents: Contents,
  ) {
    ({ numbers: this.numbers, items: this.items, bytes: this.#bytes, tensor: this.#tensor } = contents);
  }

  static ofBytes(ctx: Context, type: ElementType, dims: Shape, bytes: Uint8Array): Value {
    const count = countOf(dims);
    return new Value(ctx, type, dims, {
      bytes,
      numbers: count > HOST_ELEMENTS ? undefined : decode(type, bytes, count),
    });
  }

  get count(): number {
    return countOf(this.dims);
  }

  get rank(): number {
    return this.dims.length;
  }

  get isOnDevice(): boolean {
    return this.#tensor !== undefined;
  }

  /** The elements on the device. Unless they are there, this uploads them, and the open scope owns the copy. */
  get tensor(): Tensor {
    return this.#tensor ?? this.#upload();
  }

  #upload(): Tensor {
    const { ctx, type, dims, numbers } = this;
    const [bytes, dtype] = [this.#bytes, dtypeOf(type)];
    if (type === 'float64') throw new WebGemmError('unavailable', `float64 of shape ${show(dims)} cannot be computed`);
    if (numbers) return ctx.tensor(type === 'int64' ? numbers.map(saturate) : numbers, dims, dtype);
    if (!bytes) throw new WebGemmError('invalid-argument', 'a sequence stands where a tensor is needed');
    if (type === 'int64')
      return ctx.tensor(
        narrowInt64(bytes, (value) => saturate(Number(value))),
        dims,
      );
    return ctx.fromBytes(isNibble(type) ? unpackNibbles(type, bytes, this.count) : bytes, dims, dtype);
  }

  /** The one element, if there is only one and the host knows it. */
  get scalar(): number | undefined {
    return this.numbers?.length === 1 ? this.numbers[0] : undefined;
  }

  /** For the core's arguments that may be numbers, which cost no buffer. A number has no rank. */
  get operand(): Tensor | number {
    const { scalar, type } = this;
    if (scalar === undefined || type === 'float64') return this.tensor;
    return type === 'int64' ? saturate(scalar) : scalar;
  }

  /** The elements of an input that its operator has asked to have on the host. */
  get list(): readonly number[] {
    if (this.numbers) return this.numbers;
    const message = `a value of shape ${show(this.dims)} is needed on the host, which computes at most ${HOST_ELEMENTS}`;
    throw new WebGemmError('too-large', message);
  }

  /** The same, for one element. */
  get item(): number {
    if (this.list.length === 1) return this.list[0]!;
    throw new WebGemmError('shape-mismatch', `one element is needed, but the shape is ${show(this.dims)}`);
  }

  onHost(dims: Shape, numbers: readonly number[], type = this.type): Value {
    return new Value(this.ctx, type, dims, { numbers });
  }

  onDevice(tensor: Tensor, type = this.type): Value {
    return new Value(this.ctx, type, tensor.shape, { tensor });
  }

  /** The stored elements. A device gives int64 as i32, and one byte for 4 bits. */
  async bytes(): Promise<Uint8Array> {
    if (this.#bytes) return this.#bytes;
    const tensor = this.#tensor ?? this.#upload();
    return tensor.bytes().finally(() => tensor === this.#tensor || tensor.dispose());
  }

  /** The same value on the host alone. It waits for the device only if it must. */
  async read(): Promise<Value> {
    const { dims, count } = this;
    if (this.numbers) return this.onHost(dims, this.numbers);
    if (count > MAX_READ_ELEMENTS) {
      throw new WebGemmError('too-large', `a shape depends on ${count} values, over the limit of ${MAX_READ_ELEMENTS}`);
    }
    const bytes = this.#bytes;
    return this.onHost(dims, bytes ? decode(this.type, bytes, count) : Array.from(await this.tensor.data()));
  }

  /** The same value on the device alone, for its caller to dispose of. */
  uploaded(): Value {
    return this.onDevice(this.#tensor ? reshape(this.#tensor, this.dims) : this.#upload());
  }

  /** The same value for another owner. Each disposes of its own, and nothing is copied. */
  share(): Value {
    if (this.numbers) return this.onHost(this.dims, this.numbers);
    if (!this.items) return this.uploaded();
    return new Value(this.ctx, this.type, this.dims, { items: this.items.map((item) => item.share()) });
  }

  /** Keeps a constant on the device, for as long as its session lives. */
  pin(): void {
    this.#tensor ??= this.#upload();
  }

  /** Lets go of the file. */
  forgetBytes(): void {
    this.#bytes = undefined;
  }

  dispose(): void {
    this.#tensor?.dispose();
    this.#tensor = undefined;
    for (const item of this.items ?? []) item.dispose();
  }
}

export function disposeAll(values: Iterable<Value | undefined>): void {
  for (const value of values) value?.dispose();
}
