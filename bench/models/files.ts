// Writes the files of MiniLM that the libraries load: with the published weights, or with seeded random ones.
import { existsSync } from 'node:fs';
import { copyFile, mkdir, readFile, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { pathToFileURL } from 'node:url';
import proto, { type onnx as Onnx } from 'onnx-proto';
import type { Parameter } from '../../examples/safetensors.ts';
import { MODEL_CACHE, modelFile } from '../../scripts/models.ts';
import type { Backend, ModelFile } from '../libraries/library.ts';
import { withMatMulNBits } from './nbits.ts';
import { encodeSafetensors } from './safetensors.ts';
import { transposed } from '../workloads/operands.ts';
import { seededRandom } from '../workloads/random.ts';
import { EMBEDDING_WIDTH } from '../workloads/workloads.ts';

const { ModelProto, TensorProto } = proto.onnx;

/** The initializers that make up nearly all of a graph's bytes. */
const MATRIX = /^(onnx::MatMul_\d+|embeddings\.word_embeddings\.weight)(_quantized)?$/;

const readGraph = async (file: string) => ModelProto.decode(await readFile(file));
const writeGraph = (file: string, model: Onnx.IModelProto) => writeFile(file, ModelProto.encode(model).finish());
const published = async (name: string) => readGraph(await modelFile('Xenova/all-MiniLM-L6-v2', `onnx/${name}`));
const initializers = (model: Onnx.IModelProto) => model.graph!.initializer!;

export async function writeModelFiles(folder: string, backend: Backend, randomWeights: boolean): Promise<void> {
  const path = (file: ModelFile) => join(folder, file);
  const source = randomWeights ? stripped : published;
  const [float, quantized] = [await source('model.onnx'), await source('model_quantized.onnx')];
  if (randomWeights) {
    refill(float, quantized);
    await writeFile(path('minilm.safetensors'), encodeSafetensors(parametersOf(float)));
  } else {
    const safetensors = await modelFile('sentence-transformers/all-MiniLM-L6-v2', 'model.safetensors');
    await copyFile(safetensors, path('minilm.safetensors'));
  }
  await writeGraph(path('minilm.onnx'), withPooling(float));
  if (backend === 'wasm') return writeGraph(path('minilm-8bit.onnx'), withPooling(quantized));
  // onnxruntime-web has no GPU kernel for the published 8-bit graph's MatMulInteger.
  for (const activations of ['int8', 'f32'] as const) {
    await writeGraph(path(`minilm-nbits-${activations}.onnx`), withMatMulNBits(float, quantized, activations));
  }
}

/** Reads those files back. Each is large enough for Node to give it a buffer of its own. */
export function modelReader(folder: string) {
  return async (file: ModelFile): Promise<ArrayBuffer> => (await readFile(join(folder, file))).buffer;
}

/** What a process under Node is told of that folder. */
export const modelAccess = (folder: string) => ({
  readModel: modelReader(folder),
  models: `${pathToFileURL(folder)}/`,
});

/**
 * Ends the graph with the mean over tokens, so that the peer reads no more back from a GPU than webgemm does. Its
 * inputs become int32, since the peer prepares an int64 mask on the CPU.
 */
function withPooling(model: Onnx.ModelProto): Onnx.ModelProto {
  const graph = model.graph!;
  const rows = (name: string, length: Onnx.TensorShapeProto.IDimension) => {
    const shape = { dim: [{ dimParam: 'batch_size' }, { dimValue: 1 }, length] };
    return { name, type: { tensorType: { elemType: TensorProto.DataType.FLOAT, shape } } };
  };
  for (const input of graph.input!) input.type!.tensorType!.elemType = TensorProto.DataType.INT32;
  // The types noted for inner values no longer hold.
  graph.valueInfo = [];
  graph.input!.push(rows('share_of_mean', { dimParam: 'sequence_length' }));
  graph.node!.push({ opType: 'MatMul', input: ['share_of_mean', 'last_hidden_state'], output: ['y'] });
  graph.output = [rows('y', { dimValue: EMBEDDING_WIDTH })];
  return model;
}

/** A published graph without its matrices. It is kept in the cache, to be carried to a machine with no network. */
async function stripped(name: string): Promise<Onnx.ModelProto> {
  const file = join(MODEL_CACHE, 'stripped', name);
  if (!existsSync(file)) {
    const model = await published(name);
    for (const tensor of initializers(model)) if (MATRIX.test(tensor.name!)) tensor.rawData = null;
    await mkdir(dirname(file), { recursive: true });
    await writeGraph(file, model);
  }
  return readGraph(file);
}

/** Draws the 8-bit codes. With the published scales and zero points, those give the f32 graph its matrices too. */
function refill(float: Onnx.IModelProto, quantized: Onnx.IModelProto): void {
  const random = seededRandom(1);
  for (const matrix of initializers(float).filter(({ name }) => MATRIX.test(name!))) {
    const part = (suffix: string) => initializers(quantized).find(({ name }) => name === `${matrix.name}_${suffix}`)!;
    const [scales, zeroPoints] = [part('scale').floatData!, part('zero_point').int32Data!];
    const size = Number(matrix.dims![0]) * Number(matrix.dims![1]);
    const [codes, values] = [new Uint8Array(size), new Float32Array(size)];
    for (let i = 0; i < size; i++) {
      // About as widely spread as the published codes.
      const step = Math.round(48 * (random() - 0.5));
      codes[i] = step + zeroPoints[i % zeroPoints.length]!;
      values[i] = step * scales[i % scales.length]!;
    }
    part('quantized').rawData = codes;
    matrix.rawData = new Uint8Array(values.buffer);
  }
}

/** The graph's f32 initializers, with the names and layout that PyTorch gives them. */
function parametersOf(model: Onnx.IModelProto): [name: string, Parameter][] {
  const floats = initializers(model).filter(({ dataType }) => dataType === TensorProto.DataType.FLOAT);
  return floats.map(({ name, dims, rawData }) => {
    const [shape, data] = [dims!.map(Number), new Float32Array(new Uint8Array(rawData!).buffer)];
    const product = model.graph!.node!.find(({ opType, input }) => opType === 'MatMul' && input![1] === name);
    if (!product) return [name!, { shape, data }];
    // The node /encoder/layer.0/output/dense/MatMul holds encoder.layer.0.output.dense.weight.
    const layer = product.name!.split('/').slice(1, -1).join('.');
    return [`${layer}.weight`, { shape: [shape[1]!, shape[0]!], data: transposed(data, shape[0]!) }];
  });
}
