// Reads a model's file into one graph, with its functions spelled out and all its data at hand.
import { reasonOf } from '../../platform.js';
import { failure } from '../../sources/failure.js';
import { refuseImpostor, START_BYTES } from '../../sources/impostors.js';
import { isAddress, nameOf, urlOf } from '../../sources/sources.js';
import type { Source } from '../../sources/types.js';
import { type ExternalFile, resolveExternalData } from './external.js';
import { inlineFunctions } from './functions.js';
import { type GraphProto, MODEL, type ModelProto } from './proto.js';
import { decode } from './protobuf.js';
import { readWhole } from './read.js';

export interface ModelFile {
  /** What errors call it. */
  file: string;
  graph: GraphProto;
  /** The version of ONNX's own operators. */
  opset: number | undefined;
}

function parse(bytes: Uint8Array, file: string): ModelProto {
  refuseImpostor(file, bytes.slice(0, START_BYTES), 'an ONNX model');
  if (new TextDecoder().decode(bytes.slice(4, 8)) === 'ORTM') {
    throw failure(file, "is in ONNX Runtime's own format. Use the .onnx file that it was made from.");
  }
  try {
    return decode(MODEL, bytes);
  } catch (cause) {
    throw failure(file, `is cut short, damaged or not an ONNX model: ${reasonOf(cause)}`, cause);
  }
}

export async function readModel(source: Source, externalData: readonly ExternalFile[]): Promise<ModelFile> {
  const file = nameOf(source, 'the model');
  const bytes = await readWhole(source, file);
  const model = parse(bytes, file);
  if (!model.graph || model.opsets.length === 0) {
    const missing = model.graph ? 'opset' : 'graph';
    throw failure(file, `is cut short or not an ONNX model: its ${bytes.length} bytes hold no ${missing}`);
  }
  const graph = inlineFunctions(model, model.graph, file);
  const url = isAddress(source) ? urlOf(source, file) : undefined;
  await resolveExternalData(graph, { file, url, given: externalData });
  const opsets = [model, ...model.functions].flatMap((owner) => owner.opsets);
  return { file, graph, opset: opsets.find(({ domain }) => !domain || domain === 'ai.onnx')?.version };
}
