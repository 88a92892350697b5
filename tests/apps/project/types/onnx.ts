// A strict app that was written for onnxruntime-web. Only the name in its imports differs.
import * as ort from 'webgemm/onnx';
import byDefault, { type Env, env, InferenceSession, Tensor, type TypedTensor } from 'webgemm/onnx';

env.wasm.numThreads = 2;
ort.env.wasm.wasmPaths = { wasm: '/ort.wasm' } satisfies Env.WasmFilePaths;
byDefault.env.logLevel = 'error';

const provider: InferenceSession.WebGpuExecutionProviderOption = { name: 'webgpu', preferredLayout: 'NHWC' };
const data: ort.ExternalDataFileType = { path: 'weights.bin', data: new Blob() };
const place: ort.OnnxValueDataLocation = 'gpu-buffer';
const options: ort.InferenceSession.SessionOptions = {
  executionProviders: [provider, 'wasm'],
  externalData: [data, 'more.bin'],
  freeDimensionOverrides: { batch: 1 },
  preferredOutputLocation: { logits: place },
  graphOptimizationLevel: 'all',
};

const factory: ort.InferenceSessionFactory = InferenceSession;
await factory.create(new Uint8Array(8));
await byDefault.InferenceSession.create(new ArrayBuffer(8), 2, 4, options);
const session: ort.InferenceSession = await ort.InferenceSession.create('/model.onnx', options);

const ids: TypedTensor<'int64'> = new Tensor('int64', BigInt64Array.of(1n), [1, 1]);
const image: byDefault.Tensor = await Tensor.fromImage(new ImageData(1, 1), { tensorFormat: 'RGB' });
const feeds: InferenceSession.FeedsType = { ids, image };
const fetches: InferenceSession.NullableOnnxValueMapType = { logits: null };
const results: InferenceSession.ReturnType = await session.run(feeds, fetches, { tag: 'first' });
const logits: ort.OnnxValue = results.logits;
const type: Tensor.Type = logits.type;
((await logits.getData(true)) as Float32Array).at(0);

for (const input of session.inputMetadata) if (input.isTensor && input.type === type) input.shape.join();
await session.run(feeds, session.outputNames);
await session.release();

// @ts-expect-error A feed is a Tensor.
await session.run({ ids: [1] });
// @ts-expect-error There is no such location.
await InferenceSession.create('/model.onnx', { preferredOutputLocation: 'disk' });
