// With WebGPU's types, the device and the buffers are the real ones.
/// <reference types="@webgpu/types" />
import type { Context, Tensor } from 'webgemm';

export function roundTrip(ctx: Context, x: Tensor): Tensor {
  const buffer: GPUBuffer = x.toGpuBuffer();
  ctx.gpuDevice?.queue.writeBuffer(buffer, 0, new Float32Array(buffer.size / 4));
  return ctx.fromGpuBuffer(buffer, x.shape);
}
