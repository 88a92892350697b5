// Generates with onnxruntime-web, on the graph that ../models/onnx.ts writes.
import type * as Ort from 'onnxruntime-web';
import type { Environment } from '../../libraries/library.ts';
import { gpuDevice, readThrough, type Tensors } from '../../libraries/onnx-session.ts';
import { importRuntime, sessionOptions } from '../../libraries/onnxruntime.ts';
import { argmax, CONTEXT_LENGTH, onnxFileOf, stepwise, weightsFileOf, type Engine, type EngineName } from './engine.ts';

type Port = Ort.InferenceSession.TensorValueMetadata;
/** Runs the graph on all its inputs but the cache, of which it keeps `position` positions. It gives the best token. */
type Step = (inputs: Tensors, position: number) => Promise<number>;

const cachePorts = (session: Ort.InferenceSession) =>
  session.inputMetadata.filter(({ name }) => name.startsWith('past')) as Port[];
const presentOf = (past: string) => past.replace('past', 'present');

/** The first `length` positions of [1, heads, positions, size]. */
function shortened(ort: typeof Ort, cache: Ort.Tensor, length: number): Ort.Tensor {
  const [, heads, held, size] = cache.dims as [number, number, number, number];
  if (held === length) return cache;
  const data = new Float32Array(heads * length * size);
  for (let head = 0; head < heads; head++) {
    const start = head * held * size;
    data.set((cache.data as Float32Array).subarray(start, start + length * size), head * length * size);
  }
  return new ort.Tensor(data, [1, heads, length, size]);
}

/** On wasm the API has no way to leave a tensor in place, so the cache goes in and out with each call. */
function stepOnHost(ort: typeof Ort, session: Ort.InferenceSession): Step {
  const ports = cachePorts(session);
  const empty = ({ shape }: Port) => new ort.Tensor('float32', [], shape.with(2, 0) as number[]);
  let last: Tensors = Object.fromEntries(ports.map((port) => [presentOf(port.name), empty(port)]));
  return async (inputs, position) => {
    const past = ports.map(({ name }) => [name, shortened(ort, last[presentOf(name)]!, position)]);
    last = await session.run({ ...inputs, ...Object.fromEntries(past) });
    return argmax(last['scores']!.data as Float32Array);
  };
}

/** A cache's past and present are one buffer, so that the runtime appends in place. */
async function stepOnGpu(ort: typeof Ort, session: Ort.InferenceSession): Promise<Step> {
  const device = await gpuDevice(ort);
  const allocate = ({ type, shape }: Port) => {
    const dims = shape.map((extent) => (typeof extent === 'string' ? CONTEXT_LENGTH : extent));
    const size = dims.reduce((bytes, extent) => bytes * extent, type === 'float16' ? 2 : 4);
    const usage = GPUBufferUsage.STORAGE | GPUBufferUsage.COPY_SRC | GPUBufferUsage.COPY_DST;
    return ort.Tensor.fromGpuBuffer(device.createBuffer({ size, usage }), { dataType: type as 'float32', dims });
  };
  const caches = cachePorts(session).map((port) => [port.name, allocate(port)] as const);
  const scores = allocate(session.outputMetadata.find(({ name }) => name === 'scores') as Port);
  const past = Object.fromEntries(caches);
  const outputs = { scores, ...Object.fromEntries(caches.map(([name, cache]) => [presentOf(name), cache])) };
  const source = scores.gpuBuffer as GPUBuffer;
  const staging = device.createBuffer({ size: source.size, usage: GPUBufferUsage.MAP_READ | GPUBufferUsage.COPY_DST });
  return async (inputs) => {
    await session.run({ ...inputs, ...past }, outputs);
    return argmax(new Float32Array(await readThrough(device, source, staging)));
  };
}

export async function open(environment: Environment, name: EngineName): Promise<Engine> {
  const { backend, readModel } = environment;
  const { ort, description } = await importRuntime(environment);
  const [graph, weights] = [onnxFileOf(name), weightsFileOf(onnxFileOf(name))];
  const session = await ort.InferenceSession.create(await readModel!(graph), {
    ...sessionOptions(backend, { capture: false }),
    externalData: [{ path: weights.split('/').at(-1)!, data: await readModel!(weights) }],
    ...(backend === 'webgpu' && { preferredOutputLocation: 'gpu-buffer' }),
  });
  const step = backend === 'wasm' ? stepOnHost(ort, session) : await stepOnGpu(ort, session);
  return stepwise(description, (tokens, position) => {
    const total = position + tokens.length;
    const inputs = {
      tokens: new ort.Tensor('int32', tokens, [1, tokens.length]),
      last_position: new ort.Tensor('int32', [total - 1]),
      total_length: new ort.Tensor('int32', [total]),
    };
    return step(inputs, position);
  });
}
