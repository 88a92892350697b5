// Sessions on the context that WEBGEMM_TARGET names.
import assert from 'node:assert/strict';
import { InferenceSession, Tensor } from 'webgemm/onnx';
import { ctx, typedError } from '../context.js';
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

/** What is alive on the context. */
export function held() {
  const { tensors, bytes } = ctx.memory();
  return { tensors, bytes };
}

/** The attempt must fail in this way, and leave nothing on the context. */
export async function assertRefused(attempt, code, message) {
  const before = held();
  await assert.rejects(attempt, typedError(code, message));
  assert.deepEqual(held(), before);
}

/** A session that is released when the test ends. */
export async function openDuring(t, source, options) {
  const session = await open(source, options);
  t.after(() => session.release());
  return session;
}
