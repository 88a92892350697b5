// Between onnxruntime-web's tensors and the values of a graph.
import { Tensor } from 'onnxruntime-common';
import { type Context, WebGemmError } from 'webgemm';
import { bytesOf } from '../arrays.js';
import { invalid, show } from '../check.js';
import type { Port } from './graph/build.js';
import { scoped } from './run/evaluate.js';
import { byteLengthOf, dtypeOf, type ElementType, encode, narrowInt64, viewAs } from './values/elements.js';
import { reshape } from './values/layout.js';
import { mismatch } from './values/shapes.js';
import { countOf, Value } from './values/value.js';

/** The outputs that stayed on a device. */
const resident = new WeakMap<object, Value>();

function checkShape({ name, shape }: Port, dims: readonly number[]): void {
  if (!dims.every((extent) => Number.isInteger(extent) && extent >= 0))
    throw invalid(`the dims of '${name}'`, dims, 'extents');
  const fits =
    shape?.length === dims.length && shape.every((extent, axis) => typeof extent === 'string' || extent === dims[axis]);
  if (shape && !fits) throw mismatch(`the input '${name}' has shape ${show(dims)}, but the model takes ${show(shape)}`);
}

function fromHost(ctx: Context, { name, type }: Port, { dims, data }: Tensor): Value {
  const bytes = bytesOf(`the data of '${name}'`, data);
  if (bytes.length !== byteLengthOf(type, countOf(dims))) {
    throw mismatch(`the input '${name}' has shape ${show(dims)}, but ${data.length} elements`);
  }
  const refuse = (value: bigint, index: number) => {
    throw invalid(`${name}[${index}]`, value, 'within the range of int32, in which int64 is held');
  };
  const tensor =
    type === 'int64' ? ctx.tensor(narrowInt64(bytes, refuse), dims) : ctx.fromBytes(bytes, dims, dtypeOf(type));
  // If a shape depends on a small input, the host need not ask the device for it.
  return new Value(ctx, type, tensor.shape, {
    tensor,
    bytes: bytes.length <= SMALL_INPUT_BYTES ? bytes.slice() : undefined,
  });
}

const SMALL_INPUT_BYTES = 256;

function fromDevice(ctx: Context, { name, type }: Port, given: Tensor): Value {
  const own = resident.get(given);
  if (own?.ctx === ctx && own.count === countOf(given.dims)) return reshapedCopy(own, given.dims);
  if (own) throw invalid(`the input '${name}'`, given.dims, 'of the shape and the context that it was made with');
  if (type === 'int64')
    throw invalid(`the type of '${name}'`, type, 'another, for a GPU buffer; int64 is held as int32');
  const tensor = ctx.fromGpuBuffer(given.gpuBuffer as GPUBuffer, given.dims, dtypeOf(type));
  return new Value(ctx, type, tensor.shape, { tensor });
}

const reshapedCopy = (value: Value, dims: readonly number[]): Value =>
  scoped(value.ctx, () => [reshape(value, dims)])[0]!;

/** The caller owns the value. Another copy of onnxruntime-common may have made the tensor. */
export function valueOf(ctx: Context, port: Port, given: unknown): Value {
  const { type, dims, location } = Object(given) as Partial<Tensor>;
  const what = `the input '${port.name}'`;
  if (typeof type !== 'string' || !Array.isArray(dims)) throw invalid(what, given, 'a Tensor');
  if (type !== port.type) throw invalid(`the type of ${what}`, type, `'${port.type}'`);
  checkShape(port, dims);
  if (location === 'none') throw new WebGemmError('disposed', `${what} was disposed`);
  if (location === 'gpu-buffer') return fromDevice(ctx, port, given as Tensor);
  if (location === undefined || location.startsWith('cpu')) return fromHost(ctx, port, given as Tensor);
  throw invalid(`the location of ${what}`, location, "'cpu' or 'gpu-buffer'");
}

type Data = Tensor.DataTypeMap[Exclude<ElementType, 'int4' | 'uint4'>];

async function dataOf(value: Value): Promise<Data> {
  const { type, numbers } = value;
  if (numbers && type !== 'float16') return viewAs(type, encode(type, numbers));
  const bytes = await value.bytes();
  if (type === 'int64') return BigInt64Array.from(viewAs('int32', bytes), BigInt);
  const data = viewAs(type, bytes);
  const { Float16Array } = globalThis as { Float16Array?: new (buffer: ArrayBufferLike) => unknown };
  return type === 'float16' && Float16Array ? (new Float16Array(data.buffer) as Data) : data;
}

export async function hostTensorOf(value: Value): Promise<Tensor> {
  return new Tensor(value.type, await dataOf(value), [...value.dims]) as Tensor;
}

/** It takes over the value. Its GPUBuffer is a copy, which is made only if the app asks for it. */
export function deviceTensorOf(value: Value): Tensor {
  let buffer: GPUBuffer | undefined;
  const exported = () => (buffer ??= value.tensor.toGpuBuffer());
  function dispose(): void {
    (buffer as { destroy(): void } | undefined)?.destroy();
    value.dispose();
  }
  const options = {
    dataType: value.type as 'float32',
    dims: [...value.dims],
    download: () => dataOf(value) as Promise<Float32Array>,
    dispose,
  };
  const tensor = Tensor.fromGpuBuffer(undefined as never, options);
  resident.set(tensor, value);
  return Object.defineProperty(tensor, 'gpuBuffer', {
    get() {
      if (value.isOnDevice) return exported();
      throw new WebGemmError('disposed', 'the tensor was disposed');
    },
  });
}

/** Copies a result into a tensor that the app gave for it. */
export async function fill(name: string, target: Tensor, value: Value): Promise<Tensor> {
  if (target.type !== value.type || `${target.dims}` !== `${value.dims}`) {
    throw mismatch(
      `fetches.${name} is ${target.type} of shape ${show(target.dims)}, but the output is ${value.type} of shape ${show(value.dims)}`,
    );
  }
  if (target.location !== 'cpu')
    throw invalid(`the location of fetches.${name}`, target.location, "'cpu'; use preferredOutputLocation");
  bytesOf(name, target.data).set(bytesOf(name, await dataOf(value)));
  return target;
}
