// Runs a real model with onnxruntime-web.
import { bindResident } from '../../libraries/onnx-session.ts';
import { importRuntime, sessionOptions } from '../../libraries/onnxruntime.ts';
import { callOf, residentCaches, tensorsOf } from '../calls.ts';
import { GRAPH_FILE, type Open } from './entrant.ts';

export const open: Open = async (environment, { model, inputs, name }) => {
  const { backend, readModel } = environment;
  const { ort, description } = await importRuntime(environment);
  const file = new Uint8Array(await readModel!(GRAPH_FILE));
  const capture = name === 'onnxruntime-capture';
  // Fixed extents let it fold the graph's shape arithmetic away.
  const options = { ...sessionOptions(backend, { capture }), freeDimensionOverrides: model.extents };
  if (!capture) {
    // On wasm its API has no way to leave a tensor in place.
    const resident = backend === 'webgpu' && residentCaches(model);
    const session = await ort.InferenceSession.create(file, { ...options, ...resident });
    return { call: callOf(ort, session, model, inputs), description };
  }
  const bound = await bindResident(ort, file, options, tensorsOf(ort, inputs, Object.keys(inputs)));
  async function call() {
    bound.feed(tensorsOf(ort, inputs, bound.inputNames));
    await bound.run();
    return Promise.all(bound.outputNames.map(bound.readOutput)) as Promise<Float32Array[]>;
  }
  return { call, description };
};
