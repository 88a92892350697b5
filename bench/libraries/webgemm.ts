// Runs the rows on webgemm, through its public API.
import * as gemm from 'webgemm';
import type { Context, Tensor, Weights } from 'webgemm';
import { loadMiniLM } from '../../examples/minilm.ts';
import manifest from '../../package.json' with { type: 'json' };
import { makeTokens, type Operand } from '../workloads/operands.ts';
import { NORM_EPSILON, Q4_BLOCK, type SingleWorkload, type Workload, type WorkloadOf } from '../workloads/workloads.ts';
import type { Environment, Job, Library } from './library.ts';

/** The hooks that the package has for its own tests. */
const INTERNALS = Symbol.for('webgemm.internals');

export const describeContext = ({ info }: Context) =>
  info.adapter ?? `${info.simd} SIMD, ${info.threads} thread${info.threads === 1 ? '' : 's'}`;

export async function open({ backend, threads, readModel, tuning }: Environment): Promise<Library> {
  const ctx = await gemm.createContext(backend === 'wasm' ? { backend, threads, tuning } : { backend, tuning });
  const refusal = ctx.info.notes.find((note) => note.includes('tuning was ignored'));
  if (refusal) throw new Error(refusal);
  const { variants, force }: Pick<Library, 'variants' | 'force'> = Reflect.get(ctx, INTERNALS);
  return {
    version: manifest.version,
    description: `${manifest.version}, ${describeContext(ctx)}`,
    async prepare(w, operands) {
      if (w.op !== 'minilm') return operationJob(ctx, w, operands);
      return readModel && modelJob(ctx, w, await readModel('minilm.safetensors'));
    },
    sync: () => ctx.sync(),
    tune: (options) => ctx.tune(options),
    variants,
    force,
    kernelsOf: async (calls) => (await ctx.profile(calls)).map(({ variant }) => variant),
    reservedBytes: () => ctx.memory().reservedBytes,
    close: () => ctx.dispose(),
  };
}

export function readAndDispose(result: Tensor) {
  return result.data().finally(() => result.dispose());
}

async function modelJob(ctx: Context, w: WorkloadOf<'minilm'>, safetensors: ArrayBuffer): Promise<Job> {
  const model = loadMiniLM(ctx, safetensors, { bits: w.bits });
  const batch = makeTokens(w);
  // On a GPU, this compiles the shaders side by side.
  await model.prepare(batch);
  const read = () => readAndDispose(model.embed(batch));
  return { run: read, read, dispose: model.dispose };
}

export function operationJob(ctx: Context, w: SingleWorkload, operands: Operand[]): Job {
  const weights = packWeights(ctx, w, operands);
  const dtype = w.op === 'matmul' && w.f16 ? 'f16' : undefined;
  const tensors = operands.slice(0, weights ? 1 : undefined).map(({ data, shape }) => ctx.tensor(data, shape, dtype));
  const call = bind(w, tensors, weights);
  return {
    run: () => call().dispose(),
    read: () => readAndDispose(call()),
    dispose: () => [...tensors, weights].forEach((input) => input?.dispose()),
  };
}

function packWeights(ctx: Context, w: Workload, operands: Operand[]): Weights | undefined {
  if (w.op !== 'matmul' && w.op !== 'int8' && w.op !== 'q4') return undefined;
  const { k, n } = w;
  const { data } = operands[1]!;
  if (data instanceof Int8Array) return ctx.weights({ format: 'int8', layout: 'kn', k, n, data });
  if (data instanceof Uint8Array) {
    const scales = operands[2]!.data as Float32Array;
    return ctx.weights({ format: 'matmul-nbits', bits: 4, blockSize: Q4_BLOCK, k, n, data, scales });
  }
  if (w.op !== 'matmul' || !w.weights) return undefined;
  return ctx.weights({ format: 'dense', layout: 'kn', k, n, data: data as Float32Array });
}

/** The row's call, on these operands. */
export function bind(w: SingleWorkload, tensors: Tensor[], weights?: Weights): () => Tensor {
  const [a, b, c] = tensors as [Tensor, Tensor, Tensor];
  switch (w.op) {
    case 'matmul':
      return () => gemm.matmul(a, weights ?? b, { transposeA: w.transposeA, transposeB: w.transposeB });
    case 'int8':
      return () => gemm.matmulInteger(a, weights!);
    case 'q4':
      return () => gemm.matmul(a, weights!, { compute: 'int8' });
    case 'sum':
      return () => gemm.sum(a, { axis: w.axis });
    case 'mean':
      return () => gemm.mean(a, { axis: w.axis });
    case 'max':
      return () => gemm.max(a, { axis: w.axis });
    case 'logSumExp':
      return () => gemm.logSumExp(a, { axis: w.axis });
    case 'argmax':
      return () => gemm.argmax(a, { axis: w.axis });
    case 'softmax':
      return () => gemm.softmax(a, { axis: w.axis });
    case 'layerNorm':
      return () => gemm.layerNorm(a, { axis: w.axis, scale: b, bias: c, epsilon: NORM_EPSILON });
    case 'rmsNorm':
      return () => gemm.rmsNorm(a, { axis: w.axis, epsilon: NORM_EPSILON });
    case 'transpose':
      return () => {
        // No strides describe the view as one axis, so flattening it copies.
        const view = gemm.transpose(a, w.permutation);
        const copy = gemm.reshape(view, [-1]);
        view.dispose();
        return copy;
      };
    case 'concat':
      return () => gemm.concat(tensors, { axis: w.axis });
    case 'gather':
      return () => gemm.gather(a, b, { axis: w.axis });
    case 'globalMaxPool':
      return () => gemm.maxPool2d(a, { window: [w.shape[2], w.shape[3]] });
    case 'gelu':
      return () => gemm.gelu(a);
    case 'add':
      return () => gemm.add(a, b);
    case 'topK':
      return () => {
        const { values, indices } = gemm.topK(a, w.k);
        values.dispose();
        return indices;
      };
    case 'conv':
      return () => gemm.conv2d(a, b, { padding: 1, groups: w.depthwise ? w.channels : 1 });
  }
}
