// Finds the bytes of tensors that lie in files of their own.
import { builtin } from '../../platform.js';
import { failure } from '../../sources/failure.js';
import { isLocal, nameOf } from '../../sources/sources.js';
import type { Source } from '../../sources/types.js';
import { type GraphProto, subgraphsOf, type TensorProto } from './proto.js';
import { readWhole } from './read.js';

export interface ExternalFile {
  /** As the model names it. */
  path: string;
  data: Source;
}

export interface Whereabouts {
  /** What errors call the model. */
  file: string;
  url: URL | undefined;
  given: readonly ExternalFile[];
}

function* tensorsOf(graph: GraphProto): Iterable<TensorProto> {
  yield* graph.initializers;
  for (const node of graph.nodes) {
    for (const { tensor } of node.attributes) if (tensor) yield tensor;
    for (const subgraph of subgraphsOf(node)) yield* tensorsOf(subgraph);
  }
}

const withoutDot = (path: string) => path.replace(/^\.\//, '');

/** Links may lead anywhere, so on a disk the real paths count. A cache may link the model and its data to one folder. */
async function isBeside(model: URL, data: URL): Promise<boolean> {
  const [{ realpath }, { dirname, sep }] = [builtin!('node:fs/promises'), builtin!('node:path')];
  const folders = [await realpath(new URL('.', model)), dirname(await realpath(model))];
  // One that is missing is reported when it is read.
  const path = await realpath(data).catch(() => undefined);
  return !path || folders.some((folder) => path.startsWith(folder + sep));
}

async function sourceOf(location: string, { file, url, given }: Whereabouts): Promise<Source> {
  const match = given.find(({ path }) => withoutDot(path) === withoutDot(location));
  if (match) return match.data;
  const problem = `keeps data in '${location}'`;
  if (!url || !/^(https?|file):/.test(url.protocol))
    throw failure(file, `${problem}, which externalData does not give`);

  const segments = location.split(/[/\\]/);
  const data = new URL(segments.map(encodeURIComponent).join('/'), url);
  const isInside = !segments.some((segment) => segment === '' || segment === '..' || segment.includes(':'));
  if (isInside && (!isLocal(url) || (await isBeside(url, data)))) return data;
  throw failure(file, `${problem}, which is outside its folder`);
}

function partOf(tensor: TensorProto, bytes: Uint8Array, name: string): Uint8Array {
  const entry = (key: string) => tensor.externalData.find((each) => each.key === key)?.value;
  const offset = Number(entry('offset') ?? 0);
  const length = Number(entry('length') ?? bytes.length - offset);
  if ([offset, length].every((n) => Number.isInteger(n) && n >= 0) && offset + length <= bytes.length) {
    return bytes.subarray(offset, offset + length);
  }
  const place = `${entry('length') ?? 'the'} bytes from ${entry('offset') ?? 0} on`;
  throw failure(
    name,
    `is cut short or not this model's: it has ${bytes.length} bytes, but '${tensor.name}' is ${place}`,
  );
}

/** Gives each such tensor its `raw` bytes. */
export async function resolveExternalData(graph: GraphProto, whereabouts: Whereabouts): Promise<void> {
  const byLocation = new Map<string, TensorProto[]>();
  for (const tensor of tensorsOf(graph)) {
    if (!tensor.isExternal) continue;
    const location = tensor.externalData.find(({ key }) => key === 'location')?.value ?? '';
    if (!byLocation.has(location)) byLocation.set(location, []);
    byLocation.get(location)!.push(tensor);
  }
  for (const [location, tensors] of byLocation) {
    const source = await sourceOf(location, whereabouts);
    const name = nameOf(source, `the external data '${location}'`);
    const bytes = await readWhole(source, name);
    for (const tensor of tensors) tensor.raw = partOf(tensor, bytes, name);
  }
}
