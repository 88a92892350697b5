// The hook by which Transformers.js takes another runtime.
import { env, Tensor } from 'onnxruntime-common';
import * as check from '../check.js';
import { context, readOptions } from './options.js';
import { createArguments, type DefaultLocation, Session } from './session.js';
import type { ContextOption } from './types.js';

/** With a hook, that library never asks for its cache to stay on the device. It only feeds these outputs back. */
const keepingCaches: DefaultLocation = (output) => (/^present(\.|_)/.test(output) ? 'gpu-buffer' : 'cpu');

/** Makes Transformers.js run its models on webgemm. Call it before that library is imported. */
export function installForTransformers(options?: ContextOption): void {
  const given = check.optional(context, 'context', check.options(options, ['context']).context);
  async function create(model: unknown, ...rest: unknown[]): Promise<Session> {
    const [source, sessionOptions] = createArguments(model, ...rest);
    const settings = readOptions(sessionOptions);
    return Session.open(source, { ...settings, context: settings.context ?? given }, keepingCaches);
  }
  Object.assign(globalThis, { [Symbol.for('onnxruntime')]: { InferenceSession: { create }, Tensor, env } });
}
