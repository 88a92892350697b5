// An onnxruntime-web session tied to its inputs and to its result y, which lie either on the host or on the GPU.
import type * as Ort from 'onnxruntime-web';

export type Tensors = Record<string, Ort.Tensor>;
export type Options = Ort.InferenceSession.SessionOptions;

export interface BoundSession {
  /** Gives the inputs new values, of the same shapes. */
  feed(inputs: Tensors): void;
  /** Issues one call. */
  run(): Promise<unknown>;
  /** Makes one call and reads its result. */
  read(): Promise<ArrayLike<number | bigint>>;
  release(): Promise<void>;
}

/** It exists once a session does. */
export const gpuDevice = async (ort: typeof Ort) => (await ort.env.webgpu.device) as GPUDevice;

export async function bindOnHost(
  ort: typeof Ort,
  model: Uint8Array,
  options: Options,
  inputs: Tensors,
): Promise<BoundSession> {
  const session = await ort.InferenceSession.create(model, options);
  let feeds = inputs;
  const read = async () => (await session.run(feeds))['y']!.data as Float32Array;
  return { feed: (values) => (feeds = values), run: read, read, release: () => session.release() };
}

const ARRAYS = { float32: Float32Array, int32: Int32Array, int64: BigInt64Array };

const pick = (tensors: Tensors, names: readonly string[]) =>
  Object.fromEntries(names.map((name) => [name, tensors[name]!]));

function blankOutputs(ort: typeof Ort, session: Ort.InferenceSession): Tensors {
  const outputs = session.outputMetadata as Ort.InferenceSession.TensorValueMetadata[];
  const blanks = outputs.map(({ name, type, shape }) => {
    const dims = shape as number[];
    const zeros = new ARRAYS[type as keyof typeof ARRAYS](dims.reduce((size, extent) => size * extent, 1));
    return [name, new ort.Tensor(zeros, dims)];
  });
  return Object.fromEntries(blanks);
}

/**
 * Copies tensors to the GPU as the outputs of another session. The runtime drops its handle to a caller's own buffer
 * after each run, which breaks the replay of a captured graph. It keeps those of buffers that it made itself.
 */
async function upload(ort: typeof Ort, { executionProviders, logSeverityLevel }: Options, tensors: Tensors) {
  // Loaded here, so that a model's cold start does not pay for it.
  const { copyingModel } = await import('./onnx-graph.ts');
  const options = { executionProviders, logSeverityLevel, preferredOutputLocation: 'gpu-buffer' } as const;
  const owner = await ort.InferenceSession.create(copyingModel(tensors), options);
  const feeds = Object.fromEntries(Object.entries(tensors).map(([name, tensor]) => [`${name} in`, tensor]));
  const resident: Tensors = await owner.run(feeds);
  const release = () => {
    for (const tensor of Object.values(resident)) tensor.dispose();
    return owner.release();
  };
  return { resident, release };
}

/** As many of the bytes of `source` as `staging` holds. */
export async function readThrough(device: GPUDevice, source: GPUBuffer, staging: GPUBuffer): Promise<ArrayBuffer> {
  const encoder = device.createCommandEncoder();
  encoder.copyBufferToBuffer(source, 0, staging, 0, staging.size);
  device.queue.submit([encoder.finish()]);
  await staging.mapAsync(GPUMapMode.READ);
  const bytes = staging.getMappedRange().slice(0);
  staging.unmap();
  return bytes;
}

/** A session whose inputs and outputs keep their buffers on the GPU, as a captured graph needs. */
export async function bindResident(ort: typeof Ort, model: Uint8Array, options: Options, inputs: Tensors) {
  const session = await ort.InferenceSession.create(model, { ...options, preferredOutputLocation: 'gpu-buffer' });
  const { inputNames, outputNames } = session;
  const device = await gpuDevice(ort);
  const blanks = blankOutputs(ort, session);
  const { resident, release } = await upload(ort, options, { ...inputs, ...blanks });
  const [feeds, fetches] = [pick(resident, inputNames), pick(resident, outputNames)];
  const run = () => session.run(feeds, fetches);
  const feed = (values: Tensors) => {
    for (const [name, { data }] of Object.entries(values)) {
      const { buffer, byteOffset, byteLength } = data as Float32Array<ArrayBuffer>;
      device.queue.writeBuffer(resident[name]!.gpuBuffer as GPUBuffer, 0, buffer, byteOffset, byteLength);
    }
  };
  // The first run is the one that is captured. Its result is wiped, so that the check sees what a replay makes.
  await run();
  feed(blanks);

  const usage = GPUBufferUsage.MAP_READ | GPUBufferUsage.COPY_DST;
  const stagingFor = (name: string) =>
    device.createBuffer({ size: (blanks[name]!.data as Float32Array).byteLength, usage });
  const staging = new Map(outputNames.map((name) => [name, stagingFor(name)]));
  return {
    inputNames,
    outputNames,
    feed,
    run,
    async readOutput(name: string) {
      const bytes = await readThrough(device, resident[name]!.gpuBuffer as GPUBuffer, staging.get(name)!);
      return new ARRAYS[blanks[name]!.type as keyof typeof ARRAYS](bytes);
    },
    async release() {
      for (const buffer of staging.values()) buffer.destroy();
      await session.release();
      await release();
    },
  };
}

export async function bindOnGpu(...args: Parameters<typeof bindResident>): Promise<BoundSession> {
  const bound = await bindResident(...args);
  return { ...bound, read: () => bound.run().then(() => bound.readOutput('y')) };
}
