// Sessions on the context that WEBGEMM_TARGET names.
import { InferenceSession, Tensor } from 'webgemm/onnx';
import { ctx } from '../context.js';
import { model } from './writer.js';

export { ctx, openContext, typedError } from '../context.js';

/** `source` is a model's bytes or address, or the parts that the writer takes. */
export const open = (source, options) =>
  InferenceSession.create(source.outputs ? model(source) : source, { context: ctx, ...options });

/** Makes a session, runs it once and releases it. */
export async function runOnce(source, feeds, options) {
  const session = await open(source, options);
  return session.run(feeds).finally(() => session.release());
}

export const floats = (values, dims) => new Tensor('float32', values, dims);
export const longs = (values, dims) => new Tensor('int64', BigInt64Array.from(values, BigInt), dims);

/** The elements of a tensor on the host, as plain numbers. */
export const numbersOf = ({ data }) => Array.from(data, Number);
