// Tells a model from its external data among the files that a visitor gives.
import { formatMegabytes } from '../shared/format.ts';
import { Refusal } from './refusal.ts';

/** Protobuf's own limit. */
const MAX_MODEL_BYTES = 2 ** 31 - 1;

export interface ModelFiles {
  readonly model: File;
  readonly data: readonly File[];
}

const isOnnx = ({ name }: File) => /\.onnx$/i.test(name);

function findModel(files: readonly File[]): File {
  const models = files.length === 1 ? files : files.filter(isOnnx);
  if (models.length === 1) return models[0]!;
  if (models.length === 0) throw new Refusal('None of these files is an ONNX model, whose name ends in .onnx.');
  throw new Refusal('Choose one model at a time. These are all models:', { items: models.map(({ name }) => name) });
}

/** Adds external data to the files of a model that asked for it. Another model starts afresh. */
export const withData = (given: readonly File[], added: readonly File[]) =>
  added.some(isOnnx) ? added : [...given, ...added];

export function sortFiles(files: readonly File[]): ModelFiles {
  const model = findModel(files);
  const { name, size } = model;
  if (size === 0) throw new Refusal(`${name} is empty.`);
  if (size > MAX_MODEL_BYTES) {
    const rule = 'An ONNX file is under 2 GiB: a larger model keeps its weights in external data files.';
    throw new Refusal(`${name} is too large, at ${formatMegabytes(size)}. ${rule}`);
  }
  return { model, data: files.filter((file) => file !== model) };
}
