// The header of a GGUF file, of version 2 or 3.
import { show } from '../../check.js';
import type { GgufType, GgufValue, TensorInfo } from '../types.js';
import { type ByteReader, refuseImpostorAfter } from './bytes.js';
import { failure, limited } from '../../sources/failure.js';
import { layoutOf } from './gguf-types.js';
import { ValueReader } from './gguf-values.js';
import { arrange, byteLengthOf, labelOf, type Header, MAX_TENSORS } from './tensors.js';

const MAX_KEYS = 1 << 16;
const MAX_NAME_BYTES = 65_535;
const MAX_RANK = 4;
const DEFAULT_ALIGNMENT = 32;
const MAX_ALIGNMENT = 1 << 20;

/** The magic number and the version. */
async function readStart(reader: ByteReader): Promise<void> {
  const start = await reader.take(8, 'the magic number and the version of a GGUF file');
  const text = String.fromCharCode(...start);
  if (!text.startsWith('GGUF')) {
    await refuseImpostorAfter(reader, start, 'a GGUF file');
    throw failure(reader.name, `is not a GGUF file: it starts with ${JSON.stringify(text)}, not the magic "GGUF"`);
  }
  const view = new DataView(start.buffer);
  const isKnown = (version: number) => version === 2 || version === 3;
  if (isKnown(view.getUint32(4, true))) return;
  if (isKnown(view.getUint32(4, false))) throw failure(reader.name, 'is big-endian, which is not supported');
  throw failure(reader.name, `has GGUF version ${view.getUint32(4, true)}, but only 2 and 3 are supported`);
}

async function readMetadata(file: string, values: ValueReader, count: number): Promise<Map<string, GgufValue>> {
  const metadata = new Map<string, GgufValue>();
  while (metadata.size < count) {
    const key = await values.string(`key ${metadata.size}`, MAX_NAME_BYTES);
    if (metadata.has(key)) throw failure(file, `has the key ${show(key)} twice`);
    metadata.set(key, await values.value(show(key)));
  }
  return metadata;
}

/** Its offset counts from the start of the data. */
async function readTensorInfo(file: string, values: ValueReader, index: number): Promise<TensorInfo<GgufType>> {
  const name = await values.string(`the name of tensor ${index}`, MAX_NAME_BYTES);
  const what = labelOf(name);
  const rank = limited(file, `the number of dimensions of ${what}`, await values.uint32(what), MAX_RANK);
  // The file lists the innermost extent first.
  const shape: number[] = [];
  while (shape.length < rank) shape.unshift(await values.size(`a dimension of ${what}`, 2 ** 32 - 1));

  const code = await values.uint32(what);
  const layout = layoutOf(code);
  if (!layout) throw failure(file, `gives ${what} the unknown type ${code}`);
  const [type, blockValues, blockBytes] = layout;
  if ((shape.at(-1) ?? 1) % blockValues !== 0) {
    throw failure(file, `gives ${what} the shape ${show(shape)}, but a row of ${type} has blocks of ${blockValues}`);
  }
  const byteLength = byteLengthOf(file, name, shape, blockValues, blockBytes);
  const byteOffset = await values.size(`the offset of ${what}`, Number.MAX_SAFE_INTEGER);
  return { name, type, shape, byteOffset, byteLength };
}

function alignmentOf(file: string, metadata: Map<string, GgufValue>): number {
  const alignment = metadata.get('general.alignment') ?? DEFAULT_ALIGNMENT;
  const isValid = typeof alignment === 'number' && alignment >= 1 && Number.isInteger(Math.log2(alignment));
  if (!isValid) throw failure(file, `gives general.alignment as ${show(alignment)}, which is not a power of two`);
  return limited(file, 'general.alignment', alignment, MAX_ALIGNMENT);
}

export async function readGgufHeader(reader: ByteReader): Promise<Header<GgufValue, GgufType>> {
  const [file, values] = [reader.name, new ValueReader(reader)];
  await readStart(reader);
  const tensorCount = await values.size('the count of tensors', MAX_TENSORS);
  const metadata = await readMetadata(file, values, await values.size('the count of metadata keys', MAX_KEYS));

  const table = new Map<string, TensorInfo<GgufType>>();
  while (table.size < tensorCount) {
    const tensor = await readTensorInfo(file, values, table.size);
    if (table.has(tensor.name)) throw failure(file, `has ${labelOf(tensor.name)} twice`);
    table.set(tensor.name, tensor);
  }

  const alignment = alignmentOf(file, metadata);
  const start = Math.ceil(reader.position / alignment) * alignment;
  const placed = Array.from(table.values(), (tensor) => ({ ...tensor, byteOffset: start + tensor.byteOffset }));
  return {
    metadata,
    tensors: arrange(reader, placed, start, alignment),
    // The last padding may be missing. Like llama.cpp, we do not look at what follows it.
    async readEnd() {
      while (reader.position % alignment !== 0 && (await reader.hasMore())) reader.advance(1);
    },
  };
}
