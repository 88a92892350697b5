// The header of a safetensors file: a 64-bit length, and then that many bytes of JSON.
import { show } from '../../check.js';
import type { SafetensorsType, TensorInfo } from '../types.js';
import { type ByteReader, refuseImpostorAfter } from './bytes.js';
import { failure, limited } from '../../sources/failure.js';
import { isObject, ObjectParser } from './json.js';
import { arrange, byteLengthOf, labelOf, type Header, MAX_TENSORS } from './tensors.js';

/** The format's own limit. */
const MAX_HEADER_BYTES = 100_000_000;
const MAX_RANK = 8;

const TYPE_BYTES: Record<SafetensorsType, number> = {
  BOOL: 1,
  U8: 1,
  I8: 1,
  F8_E5M2: 1,
  F8_E4M3: 1,
  F8_E8M0: 1,
  U16: 2,
  I16: 2,
  F16: 2,
  BF16: 2,
  U32: 4,
  I32: 4,
  F32: 4,
  U64: 8,
  I64: 8,
  F64: 8,
};

const isType = (value: unknown): value is SafetensorsType =>
  typeof value === 'string' && Object.hasOwn(TYPE_BYTES, value);

const areSizes = (value: unknown): value is number[] =>
  Array.isArray(value) && value.every((item) => Number.isSafeInteger(item) && item >= 0);

async function readHeaderLength(reader: ByteReader): Promise<number> {
  const start = await reader.take(8, 'the length of a safetensors header');
  const length = new DataView(start.buffer).getBigUint64(0, true);
  // Any eight bytes of text make such a length.
  if (length > MAX_HEADER_BYTES) await refuseImpostorAfter(reader, start, 'a safetensors file');
  return limited(reader.name, 'the length of its safetensors header', length, MAX_HEADER_BYTES);
}

function tensorInfo(file: string, name: string, entry: unknown, start: number): TensorInfo<SafetensorsType> {
  const what = labelOf(name);
  if (!isObject(entry)) throw failure(file, `describes ${what} by ${show(entry)}, not an object`);
  const { dtype: type, shape, data_offsets: offsets } = entry;
  if (!isType(type)) throw failure(file, `gives ${what} the unknown type ${show(type)}`);
  if (!areSizes(shape)) throw failure(file, `gives ${what} the invalid shape ${show(shape)}`);
  limited(file, `the rank of ${what}`, shape.length, MAX_RANK);
  const byteLength = byteLengthOf(file, name, shape, 1, TYPE_BYTES[type]);
  if (!areSizes(offsets) || offsets.length !== 2 || offsets[1]! - offsets[0]! !== byteLength) {
    const need = `${type} of shape ${show(shape)} has a length of ${byteLength} bytes`;
    throw failure(file, `gives ${what} the offsets ${show(offsets)}, but ${need}`);
  }
  return { name, type, shape, byteOffset: start + offsets[0]!, byteLength };
}

function metadataOf(file: string, value: unknown): Map<string, string> {
  if (isObject(value) && Object.values(value).every((item) => typeof item === 'string')) {
    return new Map(Object.entries(value) as [string, string][]);
  }
  throw failure(file, `has __metadata__ that is ${show(value)}, but must be an object of strings`);
}

export async function readSafetensorsHeader(reader: ByteReader): Promise<Header<string, SafetensorsType>> {
  const file = reader.name;
  const parser = new ObjectParser(file, 'a header');
  await reader.skip(await readHeaderLength(reader), 'the header', (piece) => parser.push(piece));
  const entries = parser.end();
  const names = Object.keys(entries).filter((name) => name !== '__metadata__');
  limited(file, 'the count of tensors', names.length, MAX_TENSORS);

  const start = reader.position;
  const tensors: TensorInfo<SafetensorsType>[] = [];
  for (const name of names) {
    await reader.pause();
    tensors.push(tensorInfo(file, name, entries[name], start));
  }
  return {
    metadata: metadataOf(file, entries.__metadata__ ?? {}),
    tensors: arrange(reader, tensors, start, 1),
    async readEnd() {
      if (await reader.hasMore()) throw failure(file, `goes on after its last tensor, at byte ${reader.position}`);
    },
  };
}
