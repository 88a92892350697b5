// Makes a value of a tensor in the file, in whichever form that holds its elements.
import type { Context } from 'webgemm';
import { show } from '../../check.js';
import { failure, limited } from '../../sources/failure.js';
import { byteLengthOf, type ElementType, encode, isNibble } from '../values/elements.js';
import { countOf, HOST_ELEMENTS, MAX_RANK, Value } from '../values/value.js';
import type { TensorProto } from './proto.js';

function joined(pieces: readonly Uint8Array[]): Uint8Array {
  if (pieces.length === 1) return pieces[0]!;
  const bytes = new Uint8Array(pieces.reduce((length, piece) => length + piece.length, 0));
  let filled = 0;
  for (const piece of pieces) {
    bytes.set(piece, filled);
    filled += piece.length;
  }
  return bytes;
}

function bytesOf({ raw, floats, integers }: TensorProto, type: ElementType): Uint8Array {
  if (raw) return raw;
  if (type === 'float32' || type === 'float64') return joined(floats);
  // The list holds the bits of an f16, and the bytes that pairs of 4-bit values make.
  return encode(type === 'float16' ? 'int16' : isNibble(type) ? 'uint8' : type, integers);
}

/** Zeros in the place of external data that is not read yet, which are enough to learn what a model needs. */
function standIn(ctx: Context, type: ElementType, dims: number[]): Value {
  const count = countOf(dims);
  return new Value(ctx, type, dims, count <= HOST_ELEMENTS ? { numbers: Array<number>(count).fill(0) } : {});
}

export function constantOf(ctx: Context, tensor: TensorProto, type: ElementType, file: string): Value {
  const { name = '', dims } = tensor;
  const damaged = (problem: string) =>
    failure(file, `is damaged: the tensor '${name}' is ${type} of shape ${show(dims)}${problem}`);
  limited(file, `the rank of '${name}'`, dims.length, MAX_RANK);
  if (dims.some((extent) => extent < 0)) throw damaged('');
  if (tensor.isExternal && !tensor.raw) return standIn(ctx, type, dims);
  const bytes = bytesOf(tensor, type);
  if (bytes.length !== byteLengthOf(type, countOf(dims))) throw damaged(`, in ${bytes.length} bytes`);
  return Value.ofBytes(ctx, type, dims, bytes);
}
