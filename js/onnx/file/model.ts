// Reads a model's file into one graph, with its functions spelled out. External data is not read yet.
import { failure } from '../../sources/failure.js';
import { refuseImpostor, START_BYTES } from '../../sources/impostors.js';
import { isAddress, nameOf, urlOf } from '../../sources/sources.js';
import type { Source } from '../../sources/types.js';
import { inlineFunctions } from './functions.js';
import { LIMITS } from './limits.js';
import { domainOf, type GraphProto, MODEL, type ModelProto } from './proto.js';
import { decode } from './protobuf.js';
import { readWhole } from './read.js';

export interface ModelFile {
  /** What errors call it. */
  file: string;
  url: URL | undefined;
  graph: GraphProto;
  /** The version of each domain. ONNX's own is ''. */
  opsets: Map<string, number>;
}

function refuseOtherFormats(bytes: Uint8Array, file: string): void {
  const start = bytes.slice(0, START_BYTES);
  refuseImpostor(file, start, 'an ONNX model');
  if (String.fromCharCode(...start.subarray(4, 8)) === 'ORTM') {
    throw failure(file, "is in ONNX Runtime's own format. Use the .onnx file that it was made from.");
  }
}

/** A function may use a domain that the model itself does not. Where both do, the model's version counts. */
function opsetsOf(model: ModelProto): Map<string, number> {
  const all = [...model.functions, model].flatMap((owner) => owner.opsets);
  return new Map(all.map((opset) => [domainOf(opset), opset.version ?? 0]));
}

export async function readModel(source: Source): Promise<ModelFile> {
  const file = nameOf(source, 'the model');
  const bytes = await readWhole(source, file, LIMITS.modelBytes);
  refuseOtherFormats(bytes, file);
  const model = decode<ModelProto>(MODEL, bytes, file);
  const lacking = (what: string) =>
    failure(file, `is cut short or not an ONNX model: its ${bytes.length} bytes hold no ${what}`);
  if (!model.graph) throw lacking('graph');
  if (model.opsets.length === 0) throw lacking('opset');
  return {
    file,
    url: isAddress(source) ? urlOf(source, file) : undefined,
    graph: inlineFunctions(model.graph, model.functions, file),
    opsets: opsetsOf(model),
  };
}
