// Tensors whose location is 'gpu-buffer': outputs that stayed on the back end, and those of an app's own buffers.
import { Tensor } from 'onnxruntime-common';
import { type Context, reshape, WebGemmError } from 'webgemm';
import { invalid, show } from '../../check.js';
import { USAGE } from '../../webgpu/staging.js';
import { byteLengthOf, dtypeOf, type ElementType } from '../values/elements.js';
import { mismatch } from '../values/shapes.js';
import { countOf, Value } from '../values/value.js';
import { hostTensorOf } from './host.js';

function refuseInt64(type: ElementType): void {
  if (type === 'int64') throw new WebGemmError('unavailable', 'int64 is held as int32, so it has no GPUBuffer');
}

function copyOfBuffer(ctx: Context, buffer: GPUBuffer, type: ElementType, dims: readonly number[]): Value {
  refuseInt64(type);
  const tensor = ctx.fromGpuBuffer(buffer, dims, dtypeOf(type));
  return new Value(ctx, type, tensor.shape, { tensor });
}

/** An output that stayed. It has no GPUBuffer of its own until the app asks for one. */
class Resident {
  #buffer: GPUBuffer | undefined;

  constructor(readonly value: Value) {}

  get buffer(): GPUBuffer {
    if (!this.value.isOnDevice) throw new WebGemmError('disposed', 'the tensor was disposed');
    refuseInt64(this.value.type);
    return (this.#buffer ??= this.value.tensor.toGpuBuffer());
  }

  /** Its elements, for the caller to dispose of. The app may have written to a buffer that it has seen. */
  current(dims: readonly number[]): Value {
    const { value } = this;
    if (countOf(dims) !== value.count) throw mismatch(`its shape is ${show(dims)}, but it has ${value.count} elements`);
    if (this.#buffer) return copyOfBuffer(value.ctx, this.#buffer, value.type, dims);
    return value.onDevice(reshape(value.tensor, dims));
  }

  async download(): Promise<Tensor.DataType> {
    const current = this.current(this.value.dims);
    return (await hostTensorOf(current).finally(() => current.dispose())).data;
  }

  dispose(): void {
    this.#buffer?.destroy();
    this.value.dispose();
  }
}

const residents = new WeakMap<Tensor, Resident>();

/** It takes over the value. */
export function residentTensorOf(value: Value): Tensor {
  const resident = new Resident(value);
  const tensor = Tensor.fromGpuBuffer(undefined as never, {
    dataType: value.type as 'float32',
    dims: [...value.dims],
    download: () => resident.download() as Promise<Float32Array>,
    dispose: () => resident.dispose(),
  });
  residents.set(tensor, resident);
  return Object.defineProperty(tensor, 'gpuBuffer', { get: () => resident.buffer });
}

/** The caller owns the value. */
export function valueOfResident(ctx: Context, tensor: Tensor, type: ElementType): Value {
  const resident = residents.get(tensor);
  if (!resident) return copyOfBuffer(ctx, tensor.gpuBuffer as GPUBuffer, type, tensor.dims);
  if (resident.value.ctx === ctx) return resident.current(tensor.dims);
  throw new WebGemmError('invalid-argument', 'it is on another context; await its getData() first');
}

/** Copies a value that is on the device into the buffer of an app's tensor. */
export async function fillBuffer(target: Tensor, value: Value): Promise<void> {
  refuseInt64(value.type);
  const device = value.ctx.gpuDevice;
  if (!device) throw new WebGemmError('unavailable', 'on wasm, only a tensor on the CPU can be filled');
  const buffer = target.gpuBuffer as GPUBuffer;
  if (!(buffer.usage & USAGE.copyDst)) throw invalid("its buffer's usage", buffer.usage, 'one that includes COPY_DST');

  const source = value.tensor.toGpuBuffer();
  try {
    const size = 4 * Math.ceil(byteLengthOf(value.type, value.count) / 4);
    if (buffer.size < size) throw invalid("its buffer's size", buffer.size, `at least ${size}`);
    // Only the device knows whether the buffer is its own, and still alive.
    device.pushErrorScope('validation');
    const encoder = device.createCommandEncoder();
    encoder.copyBufferToBuffer(source, 0, buffer, 0, size);
    device.queue.submit([encoder.finish()]);
    const error = await device.popErrorScope();
    if (error) throw new WebGemmError('invalid-argument', `the GPU refused its buffer: ${error.message}`);
  } finally {
    source.destroy();
  }
}
