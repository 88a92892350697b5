// Runs the rows on onnxruntime-web: a session for each, with inputs and results left on the device.
import type * as Ort from 'onnxruntime-web';
import { makeTokens, transposed, type Operand } from '../operands.ts';
import type { Workload, WorkloadOf } from '../workloads.ts';
import { PEER_FILES, type Environment, type Job, type Library } from './library.ts';

export async function open({ backend, threads, modules, readModel }: Environment): Promise<Library> {
  // Imported by URL, since it finds its workers and its wasm beside its own file.
  const ort: typeof Ort = await import(modules + PEER_FILES[backend][0]);
  ort.env.wasm.numThreads = threads;
  ort.env.logLevel = 'error';
  const options = { executionProviders: [backend], graphOptimizationLevel: 'all', logSeverityLevel: 3 } as const;
  return {
    description: ort.env.versions.web ?? ort.env.versions.common,
    async prepare(w, operands) {
      if (w.op !== 'minilm') return operationJob(ort, options, w, operands);
      return readModel && modelJob(ort, options, w, await readModel(w.bits ? 'minilm-8bit.onnx' : 'minilm.onnx'));
    },
    sync: async () => backend === 'webgpu' && (await gpuDevice(ort)).queue.onSubmittedWorkDone(),
  };
}

type Options = Ort.InferenceSession.SessionOptions;

/** It exists once a session does. */
const gpuDevice = async (ort: typeof Ort) => (await ort.env.webgpu.device) as GPUDevice;

async function modelJob(ort: typeof Ort, options: Options, w: WorkloadOf<'minilm'>, model: ArrayBuffer): Promise<Job> {
  // Fixed sizes let it fold the graph's shape arithmetic away.
  const freeDimensionOverrides = { batch_size: w.batch, sequence_length: w.tokens };
  const session = await ort.InferenceSession.create(new Uint8Array(model), { ...options, freeDimensionOverrides });
  const batch = makeTokens(w);
  const read = async () => {
    const size = w.batch * w.tokens;
    const [ids, mask, shares] = [new BigInt64Array(size), new BigInt64Array(size), new Float32Array(size)];
    batch.forEach((sequence, row) => {
      const start = row * w.tokens;
      ids.set(sequence.map(BigInt), start);
      mask.fill(1n, start, start + sequence.length);
      shares.fill(1 / sequence.length, start, start + sequence.length);
    });
    const { embedding } = await session.run({
      input_ids: new ort.Tensor(ids, [w.batch, w.tokens]),
      attention_mask: new ort.Tensor(mask, [w.batch, w.tokens]),
      token_type_ids: new ort.Tensor(new BigInt64Array(size), [w.batch, w.tokens]),
      share_of_mean: new ort.Tensor(shares, [w.batch, 1, w.tokens]),
    });
    return embedding!.data as Float32Array;
  };
  return { run: read, read, dispose: () => session.release() };
}

async function operationJob(
  ort: typeof Ort,
  options: Options,
  w: Exclude<Workload, { op: 'minilm' }>,
  operands: Operand[],
): Promise<Job> {
  // It has no GPU kernel for an integer product, and copies there and back would only slow its CPU one.
  const onGpu = options.executionProviders?.[0] === 'webgpu' && w.op !== 'int8';
  // Loaded here, so that a model's cold start does not pay for it.
  const { buildModel } = await import('./onnx-graph.ts');
  const { model, inputs } = buildModel(w, operands, onGpu);
  // Graph capture stays off: it saves a fifth of the host time, but its replays fail on some of these rows.
  const preferredOutputLocation = onGpu ? 'gpu-buffer' : 'cpu';
  const session = await ort.InferenceSession.create(model, { ...options, preferredOutputLocation });
  const device = onGpu ? await gpuDevice(ort) : undefined;
  const buffers: GPUBuffer[] = [];

  const resident = ({ data, shape }: Operand): Ort.Tensor => {
    if (!device)
      return data instanceof Float32Array
        ? new ort.Tensor(data, shape)
        : new ort.Tensor('uint8', data as Uint8Array, shape);
    const usage = GPUBufferUsage.STORAGE | GPUBufferUsage.COPY_SRC | GPUBufferUsage.COPY_DST;
    const buffer = device.createBuffer({ size: 16 * Math.ceil(data.byteLength / 16), usage });
    device.queue.writeBuffer(buffer, 0, data);
    buffers.push(buffer);
    return ort.Tensor.fromGpuBuffer(buffer, { dataType: 'float32', dims: shape });
  };
  const feeds = Object.fromEntries(Object.entries(inputs).map(([name, operand]) => [name, resident(operand)]));
  const disposeAll = (results: Ort.InferenceSession.ReturnType) => Object.values(results).forEach((y) => y.dispose());

  return {
    run: async () => disposeAll(await session.run(feeds)),
    async read() {
      const results = await session.run(feeds);
      const values = (await results['y']!.getData()) as Float32Array;
      disposeAll(results);
      return w.op === 'conv' && onGpu ? transposed(values, w.height * w.width) : values;
    },
    async dispose() {
      await session.release();
      buffers.forEach((buffer) => buffer.destroy());
    },
  };
}
