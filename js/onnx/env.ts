// onnxruntime-web's `env`, whose GPU device is that of the shared context.
import { type Env, env as common } from 'onnxruntime-common';
import { WebGemmError } from 'webgemm';
import { sharedContext, startedDevice } from './contexts.js';

/** Apps read it with `await`, or without once they have a session. It is not enumerable, so a log starts no GPU. */
const device: PropertyDescriptor = {
  get: () => startedDevice() ?? sharedContext(['webgpu']).then((ctx) => ctx.gpuDevice),
  set(value: unknown) {
    if (value === undefined || value === startedDevice()) return;
    throw new WebGemmError(
      'invalid-argument',
      'env.webgpu.device cannot be set, since webgemm makes its own; await it',
    );
  },
};
Object.defineProperty(common.webgpu, 'device', device);

/** Settings of the contexts that sessions share. They count until the first session of a back end is made. */
export const env: Env = common;
