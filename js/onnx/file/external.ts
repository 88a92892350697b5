// Reads the bytes of tensors that lie in files of their own.
import { failure } from '../../sources/failure.js';
import { refuseImpostor, START_BYTES } from '../../sources/impostors.js';
import { nameOf } from '../../sources/sources.js';
import { byteLengthOf, typeOfCode } from '../values/elements.js';
import { countOf } from '../values/value.js';
import { LIMITS } from './limits.js';
import { type ExternalFile, locate, normalized } from './locations.js';
import type { ModelFile } from './model.js';
import { type GraphProto, subgraphsOf, type TensorProto } from './proto.js';
import { readWhole } from './read.js';

/** Weights may start with any few bytes, so a file that is long enough is doubted only for this. */
const DOCTYPE = /^\s*<!doctype html/i;

function* tensorsOf(graph: GraphProto): Iterable<TensorProto> {
  yield* graph.initializers;
  for (const node of graph.nodes) {
    for (const { tensor } of node.attributes) if (tensor) yield tensor;
    for (const subgraph of subgraphsOf(node)) yield* tensorsOf(subgraph);
  }
}

const entryOf = (tensor: TensorProto, key: string) => tensor.externalData.find((each) => each.key === key)?.value;

/** The tensors in each external file. */
export function externalTensorsOf(graph: GraphProto): Map<string, TensorProto[]> {
  const byLocation = new Map<string, TensorProto[]>();
  for (const tensor of tensorsOf(graph)) {
    if (!tensor.isExternal) continue;
    const location = normalized(entryOf(tensor, 'location') ?? '');
    if (!byLocation.has(location)) byLocation.set(location, []);
    byLocation.get(location)!.push(tensor);
  }
  return byLocation;
}

function rangeOf(tensor: TensorProto, file: string): { tensor: TensorProto; start: number; end: number } {
  const type = typeOfCode(tensor.type ?? 0) ?? 'uint8';
  const offset = entryOf(tensor, 'offset') ?? '0';
  const length = entryOf(tensor, 'length') ?? String(byteLengthOf(type, countOf(tensor.dims)));
  if (/^\d+$/.test(offset) && /^\d+$/.test(length)) {
    return { tensor, start: Number(offset), end: Number(offset) + Number(length) };
  }
  throw failure(file, `is damaged: the tensor '${tensor.name}' has the offset '${offset}' and the length '${length}'`);
}

/** Gives each of these tensors its `raw` bytes. Every location is checked before any file is read. */
export async function readExternalData(
  model: ModelFile,
  byLocation: Map<string, TensorProto[]>,
  externalData: readonly ExternalFile[],
): Promise<void> {
  const given = new Map(externalData.map(({ path, data }) => [normalized(path), data]));
  const files = [];
  for (const [location, tensors] of byLocation) {
    const source = await locate(location, model, given);
    const ranges = tensors.map((tensor) => rangeOf(tensor, model.file));
    files.push({ source, ranges, name: nameOf(source, `the external data '${location}'`) });
  }

  for (const { source, ranges, name } of files) {
    const bytes = await readWhole(source, name, LIMITS.externalBytes);
    const beyond = ranges.find(({ end }) => end > bytes.length);
    const head = bytes.slice(0, START_BYTES);
    if (beyond || DOCTYPE.test(new TextDecoder().decode(head))) refuseImpostor(name, head, "a model's data");
    if (beyond) {
      const place = `'${beyond.tensor.name}' ends at byte ${beyond.end}`;
      throw failure(name, `is cut short or not this model's: it has ${bytes.length} bytes, but ${place}`);
    }
    for (const { tensor, start, end } of ranges) tensor.raw = bytes.subarray(start, end);
  }
}
