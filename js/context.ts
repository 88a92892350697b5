// The context that users hold, over either runtime.
import { bytesOf, flatten, typedArray } from './arrays.js';
import { newCache } from './cache.js';
import * as check from './check.js';
import { compile } from './compile.js';
import { dtypeName } from './dtypes.js';
import { DISPOSE } from './handle.js';
import { fromImage } from './image.js';
import { profile } from './profile.js';
import type { Runtime } from './runtime.js';
import { keep, scope } from './scope.js';
import { requireGpu, TensorHandle } from './tensor.js';
import { tune } from './tune.js';
import { Tuner } from './tuning.js';
import type { Context } from './types.js';
import type { WebGpuRuntime } from './webgpu/runtime.js';
import { importWeights, loadWeights } from './weights.js';

const storedType = check.oneOf('f32', 'f16', 'bf16', 'i32', 'u32', 'i16', 'i8', 'u8');

export function makeContext(runtime: Runtime, notes: string[], tuning?: unknown): Context {
  const tuner = new Tuner(runtime);
  const refusal = tuning === undefined ? undefined : tuner.adopt(tuning);
  const allNotes = refusal ? [...notes, `The tuning was ignored, since ${refusal}. Call tune() again.`] : notes;
  const made = (id: number) => new TensorHandle(runtime, id);
  const filled = (name: string, id: number) => {
    const tensor = made(id);
    if (runtime.isLabelling) runtime.label(name, [], tensor.shape);
    return tensor;
  };
  const dtypeOrF32 = (dtype: unknown) => check.optional(dtypeName, 'dtype', dtype) ?? 'f32';
  /** A method that a compiled function's body may not call. It throws there, even if it is async. */
  const outsideBodies =
    <A extends unknown[], R>(action: string, method: (...args: A) => R) =>
    (...args: A): R => {
      runtime.refuseInBody(action);
      return method(...args);
    };
  const dispose = outsideBodies("the context's dispose()", () => runtime.dispose());

  const context: Context = {
    backend: runtime.backend,
    info: Object.freeze({
      ...runtime.info,
      notes: Object.freeze(allNotes),
      maxTensorBytes: runtime.call('maxTensorBytes'),
    }),
    lost: runtime.lost,
    gpuDevice: (runtime as Partial<WebGpuRuntime>).device,
    tensor(data, shape, dtype) {
      const extents = check.optional(check.integers, 'shape', shape);
      const own = ArrayBuffer.isView(data) ? { array: typedArray('data', data), shape: [data.length] } : flatten(data);
      return made(
        runtime.call(
          'tensor',
          own.array,
          extents ?? Float64Array.from(own.shape),
          check.optional(dtypeName, 'dtype', dtype),
        ),
      );
    },
    fromBytes(bytes, shape, dtype) {
      const extents = check.integers('shape', shape);
      return made(
        runtime.call('tensor', { bytes: bytesOf('bytes', bytes), element: storedType('dtype', dtype) }, extents),
      );
    },
    full(shape, value, dtype) {
      const extents = check.integers('shape', shape);
      return filled('full', runtime.call('full', extents, check.number('value', value), dtypeOrF32(dtype)));
    },
    arange(start, end, step = 1, dtype) {
      const range = [check.finite('start', start), check.finite('end', end), check.finite('step', step)] as const;
      const stored = check.optional(dtypeName, 'dtype', dtype) ?? (range.every(Number.isInteger) ? 'i32' : 'f32');
      return filled('arange', runtime.call('arange', ...range, stored));
    },
    fromImage: (source, options) => fromImage(runtime, source, options),
    fromGpuBuffer: (buffer, shape, dtype) =>
      made(
        requireGpu(runtime, 'fromGpuBuffer').importBuffer(buffer, check.integers('shape', shape), dtypeOrF32(dtype)),
      ),
    weights: outsideBodies('weights()', (source) => importWeights(runtime, source)),
    loadWeights: outsideBodies('loadWeights()', (source, options) => loadWeights(runtime, source, options)),
    kvCache: outsideBodies('kvCache()', (options) => newCache(runtime, options)),
    scope: (body) => scope(runtime, body),
    keep: (tensor) => keep(runtime, tensor),
    compile: (body) => compile(runtime, body) as never,
    profile: outsideBodies('profile()', (body) => profile(runtime, body)),
    sync: outsideBodies('sync()', async () => runtime.guard(runtime.sync())),
    memory: () =>
      runtime.ended
        ? { tensors: 0, bytes: 0, reservedBytes: 0 }
        : { tensors: runtime.live, bytes: runtime.call('liveBytes'), reservedBytes: runtime.call('reservedBytes') },
    tune: outsideBodies('tune()', (options) => tune(context, tuner, options)),
    dispose,
    [DISPOSE]: dispose,
  };
  // For the project's own tests, which force each kernel variant. It is no part of the API.
  const internals = {
    variants: () => tuner.families(),
    force: (family: string, variant?: string) => tuner.force(family, variant),
    heapBytes: () => runtime.memory?.buffer.byteLength ?? 0,
  };
  return Object.defineProperty(context, Symbol.for('webgemm.internals'), { value: internals });
}
