// Runs the rows on onnxruntime-web: a session for each, with inputs and results left on the device.
import type * as Ort from 'onnxruntime-web';
import { makeTokens, transposed, type Operand } from '../workloads/operands.ts';
import type { Workload, WorkloadOf } from '../workloads/workloads.ts';
import { ORT_BUILDS, ortBuildFor } from './library.ts';
import type { Activations, Backend, Environment, Job, Library, ModelFile } from './library.ts';
import { bindOnGpu, bindOnHost, gpuDevice, type BoundSession, type Options, type Tensors } from './onnx-session.ts';

interface Setting {
  capture: boolean;
  activations: Activations;
}

const DEFAULT_SETTING: Setting = { capture: false, activations: 'int8' };
const GPU_SETTINGS: Record<string, Setting> = {
  'no capture': DEFAULT_SETTING,
  capture: { capture: true, activations: 'int8' },
};
const QUANTIZED_GPU_SETTINGS: Record<string, Setting> = {
  ...GPU_SETTINGS,
  'f32 activations': { capture: false, activations: 'f32' },
  'f32 activations, capture': { capture: true, activations: 'f32' },
};

function settingsOf(backend: Backend, w: Workload): Record<string, Setting> {
  if (backend === 'wasm') return {};
  return w.op === 'q4' || (w.op === 'minilm' && w.bits) ? QUANTIZED_GPU_SETTINGS : GPU_SETTINGS;
}

export function sessionOptions(backend: Backend, { capture }: Pick<Setting, 'capture'>): Options {
  // Given as a string, the provider is never told to capture. Its default validation waits for the GPU on every run.
  const provider = backend === 'wasm' ? backend : ({ name: backend, validationMode: 'wgpuOnly' } as const);
  return {
    executionProviders: [provider],
    enableGraphCapture: capture,
    graphOptimizationLevel: 'all',
    logSeverityLevel: 3,
  };
}

function modelFileOf(backend: Backend, w: WorkloadOf<'minilm'>, { activations }: Setting): ModelFile {
  if (!w.bits) return 'minilm.onnx';
  return backend === 'wasm' ? 'minilm-8bit.onnx' : `minilm-nbits-${activations}.onnx`;
}

export async function importRuntime({ backend, threads, modules }: Environment) {
  const build = ortBuildFor(backend);
  // Imported by URL, since it finds its workers and its wasm beside its own file.
  const ort: typeof Ort = await import(modules + ORT_BUILDS[build][0]);
  ort.env.wasm.numThreads = threads;
  ort.env.logLevel = 'error';
  const version = ort.env.versions.web ?? ort.env.versions.common;
  return { ort, version, description: backend === 'webgpu' ? `${version}, ${build} build` : version };
}

export async function open(environment: Environment): Promise<Library> {
  const { backend, readModel } = environment;
  const onGpu = backend === 'webgpu';
  const { ort, version, description } = await importRuntime(environment);
  return {
    version,
    description,
    settings: (w) => Object.keys(settingsOf(backend, w)),
    async prepare(w, operands) {
      const setting = w.setting ? settingsOf(backend, w)[w.setting]! : DEFAULT_SETTING;
      const options = sessionOptions(backend, setting);
      // Buffers on the GPU repay their set-up only over many calls.
      const bind = onGpu && w.timing !== 'cold' ? bindOnGpu : bindOnHost;
      if (w.op === 'minilm') {
        if (!readModel) return undefined;
        const model = new Uint8Array(await readModel(modelFileOf(backend, w, setting)));
        // Fixed sizes let it fold the graph's shape arithmetic away.
        const freeDimensionOverrides = { batch_size: w.batch, sequence_length: w.tokens };
        const batch = makeTokens(w);
        const inputs = () => modelInputs(ort, batch, w.tokens);
        return modelJob(await bind(ort, model, { ...options, freeDimensionOverrides }, inputs()), inputs);
      }
      // Loaded here, so that a model's cold start does not pay for it.
      const { buildModel } = await import('./onnx-graph.ts');
      const built = buildModel(w, operands, { channelsLast: onGpu, activations: setting.activations });
      return built && operationJob(await bind(ort, built.model, options, tensorsOf(ort, built.inputs)), w, onGpu);
    },
    sync: async () => onGpu && (await gpuDevice(ort)).queue.onSubmittedWorkDone(),
  };
}

function modelInputs(ort: typeof Ort, batch: number[][], tokens: number): Tensors {
  const size = batch.length * tokens;
  const [ids, mask, shares] = [new Int32Array(size), new Int32Array(size), new Float32Array(size)];
  batch.forEach((sequence, row) => {
    const start = row * tokens;
    ids.set(sequence, start);
    mask.fill(1, start, start + sequence.length);
    shares.fill(1 / sequence.length, start, start + sequence.length);
  });
  return {
    input_ids: new ort.Tensor(ids, [batch.length, tokens]),
    attention_mask: new ort.Tensor(mask, [batch.length, tokens]),
    token_type_ids: new ort.Tensor(new Int32Array(size), [batch.length, tokens]),
    share_of_mean: new ort.Tensor(shares, [batch.length, 1, tokens]),
  };
}

function modelJob(session: BoundSession, inputs: () => Tensors): Job {
  const read = () => {
    session.feed(inputs());
    return session.read();
  };
  return { run: read, read, dispose: session.release };
}

function tensorsOf(ort: typeof Ort, operands: Record<string, Operand>): Tensors {
  // The type follows from the array's, whichever that is.
  const tensor = ({ data, shape }: Operand) => new ort.Tensor(data as Float32Array, shape);
  return Object.fromEntries(Object.entries(operands).map(([name, operand]) => [name, tensor(operand)]));
}

function operationJob(session: BoundSession, w: Workload, channelsLast: boolean): Job {
  const read = async () => {
    const values = await session.read();
    return w.op === 'conv' && channelsLast ? transposed(values as Float32Array, w.height * w.width) : values;
  };
  return { run: session.run, read, dispose: session.release };
}
