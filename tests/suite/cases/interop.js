// Sharing buffers with the app's own WebGPU passes. On wasm, the same calls must be refused.
import { laidOut } from '../inputs.js';
import { reference } from '../reference/index.js';
import { DTYPES, plain, vector } from '../reference/plain.js';

const APP_SHADER = `
  @group(0) @binding(0) var<storage, read_write> values: array<f32>;
  @compute @workgroup_size(1) fn main(@builtin(global_invocation_id) id: vec3u) {
    values[id.x] = 2 * values[id.x] + f32(id.x);
  }`;

/** The app's pass: doubles each value and adds its index. */
function runAppShader(device, buffer, count) {
  const pipeline = device.createComputePipeline({
    layout: 'auto',
    compute: { module: device.createShaderModule({ code: APP_SHADER }) },
  });
  const encoder = device.createCommandEncoder();
  const pass = encoder.beginComputePass();
  pass.setPipeline(pipeline);
  pass.setBindGroup(
    0,
    device.createBindGroup({ layout: pipeline.getBindGroupLayout(0), entries: [{ binding: 0, resource: { buffer } }] }),
  );
  pass.dispatchWorkgroups(count);
  pass.end();
  device.queue.submit([encoder.finish()]);
}

async function readFloats(device, buffer, count) {
  const staging = device.createBuffer({ size: 4 * count, usage: GPUBufferUsage.MAP_READ | GPUBufferUsage.COPY_DST });
  const encoder = device.createCommandEncoder();
  encoder.copyBufferToBuffer(buffer, 0, staging, 0, 4 * count);
  device.queue.submit([encoder.finish()]);
  await staging.mapAsync(GPUMapMode.READ);
  const values = new Float32Array(staging.getMappedRange()).slice();
  staging.destroy();
  return values;
}

const onWebGpu = (run) => (t) => {
  if (t.ctx.backend === 'webgpu') return run(t, t.ctx.gpuDevice);
  const codes = ['unavailable', 'invalid-argument'];
  t.throws(codes, [/webgpu/i], () => t.ctx.tensor(1).toGpuBuffer());
  return t.throws(codes, [/webgpu/i], () => t.ctx.fromGpuBuffer({}, [1]));
};

export default {
  "the app's shader feeds a product and reads its result": onWebGpu(async (t, device) => {
    const input = device.createBuffer({ size: 4 * 15, usage: GPUBufferUsage.STORAGE | GPUBufferUsage.COPY_SRC });
    runAppShader(device, input, 15);
    const a = t.own(t.ctx.fromGpuBuffer(input, [3, 5]));
    // The tensor is a copy, so the app may reuse or destroy its buffer at once.
    runAppShader(device, input, 15);
    input.destroy();

    const b = t.random.integers([5, 7]);
    const product = t.ctx.scope(() => t.g.transpose(t.g.matmul(a, t.upload(b))));
    const output = product.toGpuBuffer();
    runAppShader(device, output, 21);
    const expected = reference.transpose(
      reference.matmul(
        plain([3, 5], 'f32', (i) => i),
        b,
      ),
    );
    t.equal(
      [...(await readFloats(device, output, 21))],
      Array.from(expected.data, (value, i) => 2 * value + i),
      "the app's result",
    );
    output.destroy();
    t.expect(() => product, expected, 'the tensor, after the app changed its own buffer');
  }),

  'every dtype and view makes the round trip': onWebGpu((t) => {
    DTYPES.forEach((dtype, index) => {
      for (const shape of [[3, 5], [], [0]]) {
        const x = laidOut(t.random.values(shape, dtype), index);
        t.expect(
          () => {
            const buffer = t.upload(x).toGpuBuffer();
            const copy = t.ctx.fromGpuBuffer(buffer, shape, dtype);
            buffer.destroy();
            return copy;
          },
          x,
          `${dtype}[${shape}]`,
        );
      }
    });
  }),

  'unfit buffers are refused': onWebGpu((t, device) => {
    const [small, uncopyable] = [GPUBufferUsage.COPY_SRC, GPUBufferUsage.STORAGE].map((usage) =>
      device.createBuffer({ size: 16, usage }),
    );
    t.throws(['invalid-argument', 'shape-mismatch'], [16, 20], () => t.ctx.fromGpuBuffer(small, [5]));
    t.throws('invalid-argument', ['COPY_SRC'], () => t.ctx.fromGpuBuffer(uncopyable, [4]));
    t.throws('invalid-argument', [], () => t.ctx.fromGpuBuffer(new Float32Array(4), [4]));
    t.expect(() => t.ctx.fromGpuBuffer(small, [3]), vector([0, 0, 0]));
    for (const buffer of [small, uncopyable]) buffer.destroy();
  }),
};
