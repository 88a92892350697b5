// Loads and runs one model with onnxruntime-web, with the benchmark's settings for it.
import type * as Ort from 'onnxruntime-web';
import type { Backend, Environment } from '../../bench/libraries/library.ts';
import { bindResident, type Options, type Tensors } from '../../bench/libraries/onnx-session.ts';
import { importRuntime, sessionOptions } from '../../bench/libraries/onnxruntime.ts';
import { countTraffic } from '../../bench/measure/gpu-traffic.ts';
import { formatCount } from '../shared/format.ts';
import { bytesOf, makeFeeds, type InputPlan } from './inputs.ts';
import type { Output } from './outputs.ts';
import { serve } from './remote.ts';
import { runFirst, timeRuns, type Run } from './runs.ts';

/** Room for the scalars and shapes that a kernel is given. */
const SMALL_UPLOAD_BYTES = 4096;

export interface PeerTask {
  readonly model: File;
  readonly externalData: readonly { path: string; data: File }[];
  readonly plan: InputPlan;
  /** Asks for graph capture. A captured graph fills buffers of known types and shapes, which these give. */
  readonly captured?: readonly Output[];
}

let ort: typeof Ort;
let backend: Backend;
let run: Run;

async function openPlain(model: Uint8Array, options: Options, feeds: Tensors): Promise<Run> {
  const session = await ort.InferenceSession.create(model, options);
  return () => session.run(feeds);
}

async function openCaptured(
  model: Uint8Array,
  options: Options,
  feeds: Tensors,
  outputs: readonly Output[],
): Promise<Run> {
  const bound = await bindResident(ort, model, options, feeds);
  const read = async ({ name, type, dims }: Output) => [name, { type, dims, data: await bound.readOutput(name) }];
  return async () => {
    bound.feed(feeds);
    await bound.run();
    return Object.fromEntries(await Promise.all(outputs.map(read)));
  };
}

const service = {
  /** It fetches and starts the rest of itself with its first session, which is no part of a model's time to load. */
  async start(environment: Environment, wasm: Blob) {
    const runtime = await importRuntime(environment);
    [ort, backend] = [runtime.ort, environment.backend];
    ort.env.wasm.wasmBinary = await wasm.arrayBuffer();
    const { copyingModel } = await import('../../bench/libraries/onnx-graph.ts');
    const trivial = copyingModel({ x: { type: 'float32' } });
    await ort.InferenceSession.create(trivial, sessionOptions(backend, { capture: false }));
    return runtime.description;
  },
  async loadAndRun({ model, externalData, plan, captured }: PeerTask) {
    const feeds = makeFeeds(ort.Tensor, plan);
    // Fixed extents let it fold the graph's shape arithmetic away.
    const given = { externalData, freeDimensionOverrides: plan.extents };
    const options = { ...sessionOptions(backend, { capture: Boolean(captured) }), ...given };
    const start = performance.now();
    const bytes = new Uint8Array(await model.arrayBuffer());
    run = await (captured ? openCaptured(bytes, options, feeds, captured) : openPlain(bytes, options, feeds));
    return { loadMs: performance.now() - start, ...(await runFirst(run)) };
  },
  time: (count: number) => timeRuns(run, count),
  /** Work on the CPU has to fetch its operands from the GPU, or to upload what it made. */
  async signOfCpu({ inputs }: InputPlan, outputCount: number) {
    const { dispatches, readBacks, uploadedBytes } = await countTraffic(run);
    const extraBytes = inputs.reduce((left, input) => left - bytesOf(input), uploadedBytes);
    if (dispatches === 0) return 'it gave the GPU no work';
    if (readBacks > outputCount) return `it read ${formatCount(readBacks - outputCount, 'value')} back in mid-run`;
    return extraBytes > SMALL_UPLOAD_BYTES ? `it uploaded ${formatCount(extraBytes, 'byte')} in mid-run` : undefined;
  },
};

export type PeerService = typeof service;
serve(service);
