// Runs the rows on TensorFlow.js. Images are channels last, which is its fast layout.
import * as tf from '@tensorflow/tfjs-core';
import { transposed, type Operand } from '../workloads/operands.ts';
import { NORM_EPSILON, type Workload } from '../workloads/workloads.ts';
import { withCoreCount, type Environment, type Job, type Library } from './library.ts';

export async function open(environment: Environment): Promise<Library> {
  const started = await (environment.backend === 'wasm' ? startWasm(environment) : startWebGpu());
  return { ...started, version: tf.version_core, prepare: async (w, operands) => prepare(w, operands) };
}

async function select(backend: string): Promise<void> {
  if (!(await tf.setBackend(backend))) throw new Error(`TensorFlow.js could not start its ${backend} back end`);
}

async function startWasm({ modules, threads }: Environment) {
  const wasm = await import('@tensorflow/tfjs-backend-wasm');
  if (!tf.engine().registry['wasm']) {
    wasm.setWasmPaths(`${modules}@tensorflow/tfjs-backend-wasm/dist/`);
    wasm.setThreadsCount(threads);
  }
  // It uses half of the cores at most.
  await withCoreCount(2 * threads, () => select('wasm'));
  return { description: `${tf.version_core}, threads: ${wasm.getThreadsCount()}`, sync: async () => {} };
}

async function startWebGpu() {
  const { WebGPUBackend } = await import('@tensorflow/tfjs-backend-webgpu');
  await select('webgpu');
  // Otherwise small inputs never reach the GPU.
  tf.env().set('WEBGPU_CPU_FORWARD', false);
  const backend = tf.backend() as InstanceType<typeof WebGPUBackend>;
  const sync = () => {
    backend.ensureCommandEncoderReady();
    backend.endComputePassEncoder();
    backend.submitQueue();
    return backend.queue.onSubmittedWorkDone();
  };
  return { description: tf.version_core, sync };
}

function prepare(w: Workload, operands: Operand[]): Job | undefined {
  const apply = operation(w);
  if (!apply) return undefined;
  const laidOut = w.op === 'conv' ? channelsLast(operands, w.depthwise) : operands;
  const inputs = laidOut.map(({ data, shape }) => tf.tensor(data as Float32Array, shape));
  const call = () => apply(...(inputs as Inputs));
  return {
    run: () => call().dispose(),
    async read() {
      const result = call();
      const values = await result.data().finally(() => result.dispose());
      return w.op === 'conv' ? transposed(values, w.height * w.width) : values;
    },
    dispose: () => tf.dispose(inputs),
  };
}

/** The image as NHWC, and the filter as HWIO. */
function channelsLast([image, filter]: Operand[], depthwise?: boolean): Operand[] {
  const [, channels, height, width] = image!.shape as [number, number, number, number];
  const inputsFirst = transposed(filter!.data, channels);
  const taps = new Float32Array(inputsFirst.length);
  const inputs = filter!.shape[1]!;
  for (let row = 0; row < 9 * inputs; row++) {
    const target = (row % 9) * inputs + Math.floor(row / 9);
    taps.set(inputsFirst.subarray(row * channels, (row + 1) * channels), target * channels);
  }
  return [
    { data: transposed(image!.data, channels), shape: [1, height, width, channels] },
    { data: taps, shape: [3, 3, channels, depthwise ? 1 : channels] },
  ];
}

type Inputs = [tf.Tensor4D, tf.Tensor4D, tf.Tensor4D, ...tf.Tensor4D[]];

function operation(w: Workload): ((...inputs: Inputs) => tf.Tensor) | undefined {
  switch (w.op) {
    case 'matmul':
      return (a, b) => tf.matMul(a, b, w.transposeA, w.transposeB);
    case 'sum':
      return (x) => tf.sum(x, w.axis);
    case 'mean':
      return (x) => tf.mean(x, w.axis);
    case 'max':
      return (x) => tf.max(x, w.axis);
    case 'logSumExp':
      return (x) => tf.logSumExp(x, w.axis);
    case 'argmax':
      return (x) => tf.argMax(x, w.axis);
    case 'softmax':
      return (x) => tf.softmax(x, w.axis);
    case 'transpose':
      return (x) => tf.transpose(x, w.permutation);
    case 'concat':
      return (...parts) => tf.concat(parts, w.axis);
    case 'gather':
      return (x, indices) => tf.gather(x, indices, w.axis);
    case 'add':
      return (a, b) => tf.add(a, b);
    case 'topK':
      return (x) => tf.tidy(() => tf.topk(x, w.k).indices);
    case 'conv':
      return (x, filter) => (w.depthwise ? tf.depthwiseConv2d : tf.conv2d)(x, filter, 1, 'same');
    // It has no kernel for the next two, so they are composed, as its layers API does.
    case 'gelu':
      return (x) => tf.tidy(() => tf.mul(tf.mul(x, 0.5), tf.add(tf.erf(tf.mul(x, Math.SQRT1_2)), 1)));
    case 'layerNorm':
      if (!w.affine) return undefined;
      return (x, scale, bias) =>
        tf.tidy(() => {
          const centred = tf.sub(x, tf.mean(x, w.axis, true));
          const inverse = tf.rsqrt(tf.add(tf.mean(tf.square(centred), w.axis, true), NORM_EPSILON));
          return tf.add(tf.mul(tf.mul(centred, inverse), scale), bias);
        });
    default:
      return undefined;
  }
}
