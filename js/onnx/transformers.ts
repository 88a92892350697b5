// The hook by which Transformers.js takes another runtime.
import { Tensor } from 'onnxruntime-common';
import * as check from '../check.js';
import { env } from './env.js';
import { load, type Placement } from './load.js';
import { context, readArguments } from './options.js';
import { Session } from './session.js';
import type { ContextOption } from './types.js';
import { isFloat } from './values/elements.js';

/** With a hook, that library never asks for its cache to stay on the device. It only feeds these outputs back. */
const isCache: Placement = ({ name, type }) => /^present[._]/.test(name) && isFloat(type);

/** Makes Transformers.js run its models on webgemm. Call it before that library is imported. */
export function installForTransformers(options?: ContextOption): void {
  const given = check.optional(context, 'context', check.options(options, ['context']).context);
  async function create(...args: unknown[]): Promise<Session> {
    const settings = readArguments(args);
    return new Session(await load({ ...settings, context: settings.context ?? given }, isCache));
  }
  Object.assign(globalThis, { [Symbol.for('onnxruntime')]: { InferenceSession: { create }, Tensor, env } });
}
