// Runs a real model with `webgemm/onnx`.
import { createContext } from 'webgemm';
import { InferenceSession, Tensor } from 'webgemm/onnx';
import { describeContext } from '../../libraries/webgemm.ts';
import { callOf, residentCaches } from '../calls.ts';
import { GRAPH_FILE, type Open } from './entrant.ts';

export const open: Open = async ({ backend, threads, readModel }, { model, inputs }) => {
  const file = await readModel!(GRAPH_FILE);
  const context = await createContext(backend === 'wasm' ? { backend, threads } : { backend });
  const session = await InferenceSession.create(new Uint8Array(file), { context, ...residentCaches(model) });
  return { call: callOf({ Tensor }, session, model, inputs), description: describeContext(context) };
};
