// Finds the files of the real models: in a folder of exports, or else where they are published.
import { existsSync } from 'node:fs';
import { readFile, writeFile } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import proto from 'onnx-proto';
import { MODEL_CACHE, modelFile } from '../../scripts/models.ts';
import { node } from '../libraries/onnx-graph.ts';
import type { RealModel } from './catalog.ts';

const { FLOAT } = proto.onnx.TensorProto.DataType;

/** Where tests/onnx/real/export.py writes, unless it is told otherwise. */
export const EXPORTED = join(MODEL_CACHE, 'exported');

type Source = Pick<RealModel, 'repo' | 'path' | 'published'>;

/** The weights that examples/minilm.ts reads. */
export const MINILM_WEIGHTS: Source = {
  repo: 'sentence-transformers/all-MiniLM-L6-v2',
  path: 'model.safetensors',
  published: true,
};

export async function locate({ repo, path, published }: Source, exported: string): Promise<string> {
  const file = resolve(exported, repo.split('/')[1]!, path);
  if (existsSync(file)) return file;
  if (published) return modelFile(repo, path);
  throw new Error(`${file} is missing. Make it with tests/onnx/real/export.py, or bench/onnx/export-seeded.py.`);
}

/** Makes all that read the value `name` read zeros of its shape. */
function withZerosFor(name: string, file: Uint8Array): Uint8Array {
  const model = proto.onnx.ModelProto.decode(file);
  const nodes = model.graph!.node!;
  const maker = nodes.findIndex(({ output }) => output!.includes(name));
  if (maker < 0) throw new Error(`The model has no value named ${name}.`);
  for (const each of nodes) each.input = each.input!.map((input) => (input === name ? 'zeros' : input));
  // A product with zero would keep NaNs, and a constant would let the value's own nodes be dropped.
  const zeros = [node('Less', [name, name], {}, ['never']), node('Cast', ['never'], { to: FLOAT }, ['zeros'])];
  nodes.splice(maker + 1, 0, ...zeros);
  return proto.onnx.ModelProto.encode(model).finish();
}

/** The file that is run: the model's own, or a copy in the folder `scratch` without its unsteady value. */
export async function graphFile(model: RealModel, exported: string, scratch: string): Promise<string> {
  const file = await locate(model, exported);
  if (!model.unsteady) return file;
  const copy = join(scratch, 'steady.onnx');
  await writeFile(copy, withZerosFor(model.unsteady, await readFile(file)));
  return copy;
}
