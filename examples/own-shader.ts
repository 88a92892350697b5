// An app's own shaders before and after a product, on webgemm's device, with no trip through the CPU between them.
import { matmul, type Context, type Tensor } from 'webgemm';

const UNITS = 64;

/** Runs `statement` for each index `i` of the f32 array `values`, which is `buffer`. */
function forEachValue(device: GPUDevice, buffer: GPUBuffer, statement: string): void {
  const code = `
    @group(0) @binding(0) var<storage, read_write> values: array<f32>;
    @compute @workgroup_size(${UNITS}) fn main(@builtin(global_invocation_id) id: vec3u) {
      let i = id.x;
      if (i < arrayLength(&values)) { ${statement} }
    }`;
  const pipeline = device.createComputePipeline({
    layout: 'auto',
    compute: { module: device.createShaderModule({ code }) },
  });
  const entries = [{ binding: 0, resource: { buffer } }];
  const encoder = device.createCommandEncoder();
  const pass = encoder.beginComputePass();
  pass.setPipeline(pipeline);
  pass.setBindGroup(0, device.createBindGroup({ layout: pipeline.getBindGroupLayout(0), entries }));
  pass.dispatchWorkgroups(Math.ceil(buffer.size / 4 / UNITS));
  pass.end();
  device.queue.submit([encoder.finish()]);
}

/** Shades `count` points of the unit circle. A shader makes their normals, webgemm takes each one's product with the
 *  direction of the light, and a shader turns those into brightness. */
export function shadeCircle(ctx: Context, count: number, light: readonly [x: number, y: number]): Tensor {
  const device = ctx.gpuDevice;
  if (!device) throw new Error(`This needs the WebGPU back end, not ${ctx.backend}`);
  return ctx.scope(() => {
    const normals = device.createBuffer({ size: 8 * count, usage: GPUBufferUsage.STORAGE | GPUBufferUsage.COPY_SRC });
    const angle = `f32(i / 2) * ${(2 * Math.PI) / count}`;
    forEachValue(device, normals, `values[i] = select(cos(${angle}), sin(${angle}), i % 2 == 1);`);

    const facing = matmul(ctx.fromGpuBuffer(normals, [count, 2]), ctx.tensor(light)).toGpuBuffer();
    forEachValue(device, facing, 'values[i] = 0.1 + 0.9 * max(values[i], 0);');

    const brightness = ctx.fromGpuBuffer(facing, [count]);
    // Both buffers are the app's own, and `fromGpuBuffer` has copied them.
    normals.destroy();
    facing.destroy();
    return brightness;
  });
}
