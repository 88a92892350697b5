// Runs the rows on jax-js, each compiled by `jit`.
import { defaultDevice, devicePut, getWebGPUDevice, init, jit, lax, nn, numpy as np } from '@jax-js/jax';
// It exports neither its version nor its manifest.
import manifest from '../../node_modules/@jax-js/jax/package.json' with { type: 'json' };
import type { Operand } from '../workloads/operands.ts';
import { NORM_EPSILON, type Workload } from '../workloads/workloads.ts';
import type { Environment, Job, Library } from './library.ts';

export async function open({ backend }: Environment): Promise<Library> {
  const devices = await init(backend);
  if (!devices.includes(backend)) throw new Error(`jax-js could not start its ${backend} back end`);
  defaultDevice(backend);
  if (backend === 'webgpu') await skipEmptyReads();
  return {
    version: manifest.version,
    description: `${manifest.version}, with jit`,
    prepare: async (w, operands) => prepare(w, operands),
    sync: async () => backend === 'webgpu' && getWebGPUDevice().queue.onSubmittedWorkDone(),
  };
}

interface GpuBackend {
  read(slot: number, start?: number, count?: number): Promise<Uint8Array>;
}

/** jax-js submits nothing until `blockUntilReady`, which then waits for a read of no bytes. Without that round trip,
 *  its calls queue up as the others' do. The back end is not exported, but `devicePut` hands it to the array. */
async function skipEmptyReads(): Promise<void> {
  const probe = np.zeros([1]);
  const patch = async (backend: GpuBackend) => {
    const read = backend.read.bind(backend);
    backend.read = async (slot, start, count) => (count === 0 ? new Uint8Array() : read(slot, start, count));
  };
  await devicePut(Object.assign(probe, { _put: patch }), 'webgpu');
  probe.dispose();
}

function prepare(w: Workload, operands: Operand[]): Job | undefined {
  const apply = operation(w);
  if (!apply) return undefined;
  const compiled = jit(apply);
  const inputs = operands.map(({ data, shape }) => np.array(data as Float32Array<ArrayBuffer>, { shape }));
  const call = () => compiled(...(inputs.map((input) => input.ref) as Inputs));
  return {
    run: async () => (await call().blockUntilReady()).dispose(),
    read: () => call().data(),
    dispose: () => [compiled, ...inputs].forEach((held) => held.dispose()),
  };
}

type Inputs = [np.Array, np.Array, np.Array, ...np.Array[]];

function operation(w: Workload): ((...inputs: Inputs) => np.Array) | undefined {
  switch (w.op) {
    case 'matmul':
      return (a, b) => np.matmul(w.transposeA ? np.matrixTranspose(a) : a, w.transposeB ? np.matrixTranspose(b) : b);
    case 'sum':
      return (x) => np.sum(x, w.axis);
    case 'mean':
      return (x) => np.mean(x, w.axis);
    case 'max':
      return (x) => np.max(x, w.axis);
    case 'argmax':
      return (x) => np.argmax(x, w.axis);
    case 'logSumExp':
      return (x) => nn.logsumexp(x, w.axis);
    case 'softmax':
      return (x) => nn.softmax(x, w.axis);
    // Alone it is a view, but `jit` stores each of its results contiguously.
    case 'transpose':
      return (x) => np.transpose(x, w.permutation);
    case 'concat':
      return (...parts) => np.concatenate(parts, w.axis);
    case 'gather':
      return (x, indices) => np.take(x, indices, w.axis);
    case 'add':
      return (a, b) => np.add(a, b);
    case 'gelu':
      return (x) => nn.gelu(x, { approximate: false });
    case 'layerNorm':
      if (!w.affine) return undefined;
      return (x, scale, bias) => nn.standardize(x, w.axis, { epsilon: NORM_EPSILON }).mul(scale).add(bias);
    case 'topK':
      return (x) => {
        const [values, indices] = lax.topK(x, w.k);
        values.dispose();
        return indices;
      };
    case 'conv':
      return (x, filter) =>
        lax.convGeneralDilated(x, filter, [1, 1], 'SAME', { featureGroupCount: w.depthwise ? w.channels : 1 });
    default:
      return undefined;
  }
}
