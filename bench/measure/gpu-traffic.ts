// Counts what one call asks of WebGPU, and tells from that whether a library did some of its work on the CPU.
import type { Workload } from '../workloads/workloads.ts';

export interface GpuTraffic {
  dispatches: number;
  readBacks: number;
  /** Without uniform buffers, which hold a kernel's parameters. */
  uploadedBytes: number;
}

/** Shows each call of a method to `see`, until the function that it returns is called. */
function watch<Owner, Name extends keyof Owner>(
  owner: Owner,
  name: Name,
  see: Owner[Name] extends (...args: infer Args) => unknown ? (this: Owner, ...args: Args) => unknown : never,
): () => void {
  const method = owner[name];
  owner[name] = function (this: Owner, ...args: unknown[]) {
    Reflect.apply(see, this, args);
    return Reflect.apply(method as () => unknown, this, args);
  } as Owner[Name];
  return () => (owner[name] = method);
}

/** It sees every device of this thread, so no other library may be at work meanwhile. */
export async function countTraffic(call: () => Promise<unknown>): Promise<GpuTraffic> {
  const traffic = { dispatches: 0, readBacks: 0, uploadedBytes: 0 };
  const upload = (usage: number, bytes: number) => {
    if (!(usage & GPUBufferUsage.UNIFORM)) traffic.uploadedBytes += bytes;
  };
  const watches = [
    watch(GPUComputePassEncoder.prototype, 'dispatchWorkgroups', () => traffic.dispatches++),
    watch(GPUComputePassEncoder.prototype, 'dispatchWorkgroupsIndirect', () => traffic.dispatches++),
    watch(GPUBuffer.prototype, 'mapAsync', function (mode, offset = 0, size) {
      if (mode & GPUMapMode.READ) traffic.readBacks++;
      else upload(this.usage, size ?? this.size - offset);
    }),
    watch(GPUDevice.prototype, 'createBuffer', ({ mappedAtCreation, usage, size }) => {
      if (mappedAtCreation) upload(usage, size);
    }),
    watch(GPUQueue.prototype, 'writeBuffer', (buffer, _offset, data, start = 0, count) => {
      const elementBytes = (data as Partial<Uint8Array>).BYTES_PER_ELEMENT ?? 1;
      upload(buffer.usage, count === undefined ? data.byteLength - start * elementBytes : count * elementBytes);
    }),
  ];
  await call().finally(() => watches.forEach((stop) => stop()));
  return traffic;
}

/** From now on, a pipeline's label also has its constants, which tell the variants of one shader apart. */
export function labelPipelines(): void {
  for (const method of ['createComputePipeline', 'createComputePipelineAsync'] as const) {
    watch(GPUDevice.prototype, method, (descriptor: GPUComputePipelineDescriptor) => {
      descriptor.label = `${descriptor.label} ${JSON.stringify(descriptor.compute.constants ?? {})}`;
    });
  }
}

/** The label of each pipeline that `call` sets, and the workgroups of each dispatch, such as '64x1'. */
export async function listDispatches(call: () => Promise<unknown>): Promise<string[]> {
  const steps: string[] = [];
  const watches = [
    watch(GPUComputePassEncoder.prototype, 'setPipeline', ({ label }) => steps.push(label)),
    watch(GPUComputePassEncoder.prototype, 'dispatchWorkgroups', (...size) => steps.push(size.join('x'))),
  ];
  await call().finally(() => watches.forEach((stop) => stop()));
  return steps;
}

/** Room for scalars and shapes that a library passes in storage buffers. */
const SMALL_UPLOAD_BYTES = 4096;
/** Room for a model's ids and masks. One token's hidden state is 24 times as large. */
const INPUT_BYTES_PER_TOKEN = 64;

/**
 * What shows that a call worked on the CPU, if anything does. Dispatches alone cannot: the products of a model may
 * run there between other kernels. But inputs and results lie on the GPU, so such work has to fetch its operands, or
 * to upload what it made from a copy of them.
 */
export function signOfCpu(w: Workload, { dispatches, readBacks, uploadedBytes }: GpuTraffic): string | undefined {
  // Only a model's call uploads its inputs and reads its result.
  const [ownReads, inputBytes] = w.op === 'minilm' ? [1, INPUT_BYTES_PER_TOKEN * w.batch * w.tokens] : [0, 0];
  const extraReads = readBacks - ownReads;
  if (dispatches === 0) return 'no dispatch';
  if (extraReads > 0) return `${extraReads} read-back${extraReads === 1 ? '' : 's'} within a call`;
  if (uploadedBytes > inputBytes + SMALL_UPLOAD_BYTES) return `${uploadedBytes} bytes uploaded within a call`;
  return undefined;
}
