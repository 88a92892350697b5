// What GGUF and safetensors have in common: a table of tensors, and then their bytes.
import { show } from '../../check.js';
import type { StoredTensor, TensorInfo } from '../types.js';
import type { ByteReader } from './bytes.js';
import { failure, limited } from '../../sources/failure.js';

export const MAX_TENSORS = 1 << 16;
/** The core's limit on one source array. */
const MAX_TENSOR_BYTES = 2 ** 32 - 1;

export interface Header<Value = unknown, Type extends string = string> {
  metadata: Map<string, Value>;
  /** In the order of their bytes. */
  tensors: TensorInfo<Type>[];
  /** Reads what the format allows after the last tensor. */
  readEnd(): Promise<void>;
}

export type HeaderReader<Value = unknown, Type extends string = string> = (
  reader: ByteReader,
) => Promise<Header<Value, Type>>;

/** What errors call a tensor. */
export const labelOf = (name: string): string => `tensor ${show(name)}`;

/** The bytes of `shape`, in a type that packs `blockValues` values into `blockBytes`. */
export function byteLengthOf(file: string, name: string, shape: number[], blockValues: number, blockBytes: number) {
  const values = shape.reduce((count, extent) => count * BigInt(extent), 1n);
  const bytes = (values / BigInt(blockValues)) * BigInt(blockBytes);
  return limited(file, `the bytes of ${labelOf(name)}, of shape ${show(shape)},`, bytes, MAX_TENSOR_BYTES);
}

/** Sorts tensors by their place. They must follow each other from `start`, with only the padding to `alignment` between. */
export function arrange<T extends TensorInfo>(reader: ByteReader, tensors: T[], start: number, alignment: number): T[] {
  const sorted = tensors.toSorted((a, b) => a.byteOffset - b.byteOffset || a.byteLength - b.byteLength);
  let expected = start;
  let before = 'the header';
  for (const { name, byteOffset, byteLength } of sorted) {
    if (byteOffset !== expected) {
      const place = `${labelOf(name)} has the offset ${byteOffset - start}`;
      throw failure(reader.name, `is damaged: ${place}, but the data after ${before} is at ${expected - start}`);
    }
    reader.expect(byteOffset + byteLength, labelOf(name));
    expected += Math.ceil(byteLength / alignment) * alignment;
    before = labelOf(name);
  }
  return sorted;
}

/**
 * Goes through the rest of the file, and stops before each wanted tensor, for `takeTensor`. It does not give their
 * bytes itself, since a loop keeps its last item alive while it waits for the next.
 */
export async function* seekTensors<Type extends string>(
  reader: ByteReader,
  header: Header<unknown, Type>,
  isWanted: (tensor: TensorInfo<Type>) => boolean,
): AsyncGenerator<TensorInfo<Type>, void> {
  for (const tensor of header.tensors) {
    const what = labelOf(tensor.name);
    await reader.skip(tensor.byteOffset - reader.position, `the padding before ${what}`);
    if (isWanted(tensor)) yield tensor;
    else await reader.skip(tensor.byteLength, what);
  }
  await header.readEnd();
}

export async function takeTensor<Type extends string>(
  reader: ByteReader,
  tensor: TensorInfo<Type>,
): Promise<StoredTensor<Type>> {
  return { ...tensor, data: await reader.take(tensor.byteLength, labelOf(tensor.name)) };
}
