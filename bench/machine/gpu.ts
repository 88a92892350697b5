// Shaders that measure a GPU's multiply-add peak, its reading speed, and the host's time for a dispatch.
import type { Probes } from './limits.ts';

const UNITS = 256;
const FMA = { workgroups: 64, steps: 64, unroll: 16, vectors: 4 };
const VECTORS_READ_PER_UNIT = 4;

const vectors = Array.from({ length: FMA.vectors }, (_, i) => `v${i}`);

// Both shaders store only a value that never comes up, which the compiler cannot know.
const FMA_SHADER = `
  @group(0) @binding(0) var<storage, read_write> sink: array<vec4f>;
  @compute @workgroup_size(${UNITS})
  fn main(@builtin(local_invocation_index) unit: u32) {
    let x = f32(unit) / ${2 * UNITS}.0;
    ${vectors.map((v, i) => `var ${v} = x + vec4f(1, 2, 3, 4) + ${4 * i}.0;`).join('')}
    for (var step = 0; step < ${FMA.steps}; step++) {
      ${vectors
        .map((v) => `${v} = fma(${v}, vec4f(x), vec4f(x));`)
        .join('')
        .repeat(FMA.unroll)}
    }
    let total = ${vectors.join(' + ')};
    if (dot(total, total) == 12345.0) { sink[0] = total; }
  }`;

const READ_SHADER = `
  @group(0) @binding(0) var<storage, read_write> sink: array<vec4f>;
  @group(0) @binding(1) var<storage, read> source: array<vec4f>;
  @compute @workgroup_size(${UNITS})
  fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) unit: u32) {
    var total = vec4f();
    for (var i = 0u; i < ${VECTORS_READ_PER_UNIT}; i++) {
      total += source[(group.x * ${VECTORS_READ_PER_UNIT} + i) * ${UNITS} + unit];
    }
    if (dot(total, total) == 12345.0) { sink[0] = total; }
  }`;

export async function openGpuProbes(): Promise<Probes> {
  const adapter = await navigator.gpu.requestAdapter({ powerPreference: 'high-performance' });
  if (!adapter) throw new Error('There is no WebGPU adapter');
  const device = await adapter.requestDevice();
  const storage = (size: number) =>
    device.createBuffer({ size, usage: GPUBufferUsage.STORAGE | GPUBufferUsage.COPY_DST });
  const sink = storage(16);
  const compile = (code: string) =>
    device.createComputePipelineAsync({ layout: 'auto', compute: { module: device.createShaderModule({ code }) } });
  const [fma, read] = await Promise.all([compile(FMA_SHADER), compile(READ_SHADER)]);

  const bind = (pipeline: GPUComputePipeline, ...buffers: GPUBuffer[]) => {
    const entries = [sink, ...buffers].map((buffer, binding) => ({ binding, resource: { buffer } }));
    return device.createBindGroup({ layout: pipeline.getBindGroupLayout(0), entries });
  };

  async function submit(pipeline: GPUComputePipeline, dispatch: (pass: GPUComputePassEncoder) => void) {
    device.pushErrorScope('validation');
    const encoder = device.createCommandEncoder();
    const pass = encoder.beginComputePass();
    pass.setPipeline(pipeline);
    dispatch(pass);
    pass.end();
    device.queue.submit([encoder.finish()]);
    const [error] = await Promise.all([device.popErrorScope(), device.queue.onSubmittedWorkDone()]);
    if (error) throw new Error(error.message);
  }

  return {
    fma: (calls) =>
      submit(fma, (pass) => {
        pass.setBindGroup(0, bind(fma));
        pass.dispatchWorkgroups(FMA.workgroups, calls);
      }),
    fmaFlops: FMA.workgroups * UNITS * FMA.steps * FMA.unroll * FMA.vectors * 4 * 2,
    async reader(bytes, copies) {
      // Some GPUs compress memory that holds only zeros.
      const contents = new Float32Array(bytes / 4).map((_, i) => i % 8191);
      const groups = Array.from({ length: copies }, () => {
        const buffer = storage(bytes);
        device.queue.writeBuffer(buffer, 0, contents);
        return bind(read, buffer);
      });
      let turn = 0;
      return (calls) =>
        submit(read, (pass) => {
          for (let call = 0; call < calls; call++) {
            pass.setBindGroup(0, groups[turn++ % copies]!);
            pass.dispatchWorkgroups(Math.ceil(bytes / (16 * UNITS * VECTORS_READ_PER_UNIT)));
          }
        });
    },
  };
}

const TINY_SHADER = `
  @group(0) @binding(0) var<storage, read_write> count: u32;
  @compute @workgroup_size(1) fn main() { count++; }`;

/** A function that submits `count` dispatches in the cheapest way, with their pipeline and bind group ready. */
export async function rawDispatches(device: GPUDevice, count: number): Promise<() => void> {
  const compute = { module: device.createShaderModule({ code: TINY_SHADER }) };
  const pipeline = await device.createComputePipelineAsync({ layout: 'auto', compute });
  const entries = [
    { binding: 0, resource: { buffer: device.createBuffer({ size: 4, usage: GPUBufferUsage.STORAGE }) } },
  ];
  const group = device.createBindGroup({ layout: pipeline.getBindGroupLayout(0), entries });
  return () => {
    const encoder = device.createCommandEncoder();
    const pass = encoder.beginComputePass();
    for (let i = 0; i < count; i++) {
      pass.setPipeline(pipeline);
      pass.setBindGroup(0, group);
      pass.dispatchWorkgroups(1);
    }
    pass.end();
    device.queue.submit([encoder.finish()]);
  };
}
