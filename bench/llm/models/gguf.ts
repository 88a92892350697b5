// Writes a llama as a GGUF file, a tensor at a time.
import { appendFileSync, writeFileSync } from 'node:fs';
import { bytesOf, rowBytes, TYPES, type Matrix } from './blocks.ts';
import { EPSILON, headSize, partSizes, ROPE_BASE, type Field, type Llama } from './llama.ts';

const VERSION = 3;
const ALIGNMENT = 32;
const F32_TENSOR = 0;
const FIELD_TYPES = { u32: 4, i32: 5, f32: 6, bool: 7, string: 8, array: 9 };
const TRAINED_CONTEXT = 8192;

const u32 = (value: number) => bytesOf(Uint32Array.of(value));
const u64 = (value: number) => bytesOf(BigUint64Array.of(BigInt(value)));
const text = (value: string) => [u64(Buffer.byteLength(value)), Buffer.from(value)];
const padding = ({ length }: Uint8Array) => new Uint8Array(-length & (ALIGNMENT - 1));

/** Its type, and then its value. */
function encodeField(value: Field): Uint8Array[] {
  if (typeof value === 'string') return [u32(FIELD_TYPES.string), ...text(value)];
  if (typeof value === 'boolean') return [u32(FIELD_TYPES.bool), Uint8Array.of(Number(value))];
  if (typeof value === 'number') return [u32(FIELD_TYPES.u32), u32(value)];
  if ('f32' in value) return [u32(FIELD_TYPES.f32), bytesOf(Float32Array.of(value.f32))];
  const start = (type: number) => [u32(FIELD_TYPES.array), u32(type), u64(value.length)];
  if (Array.isArray(value)) return [...start(FIELD_TYPES.string), ...value.flatMap(text)];
  return [...start(value instanceof Int32Array ? FIELD_TYPES.i32 : FIELD_TYPES.f32), bytesOf(value)];
}

function metadataOf({ shape, tokenizer }: Llama): [key: string, Field][] {
  const llama = {
    context_length: TRAINED_CONTEXT,
    block_count: shape.layers,
    embedding_length: shape.width,
    feed_forward_length: shape.hidden,
    'attention.head_count': shape.heads,
    'attention.head_count_kv': shape.kvHeads,
    'attention.layer_norm_rms_epsilon': { f32: EPSILON },
    'rope.dimension_count': headSize(shape),
    'rope.freq_base': { f32: ROPE_BASE },
  };
  const groups = { general: { architecture: 'llama', quantization_version: 2 }, llama, 'tokenizer.ggml': tokenizer };
  return Object.entries(groups).flatMap(([group, fields]) =>
    Object.entries<Field>(fields).map(([key, value]): [string, Field] => [`${group}.${key}`, value]),
  );
}

/** GGUF's llama turns neighbours, so the two halves of each head's rows are dealt together. */
function interleaved(matrix: Matrix, size: number): Matrix {
  const length = rowBytes(matrix.type, matrix.k);
  const data = new Uint8Array(matrix.data.length);
  for (let row = 0; row < matrix.n; row++) {
    const place = row % size;
    const from = row - place + (place % 2) * (size / 2) + (place >> 1);
    data.set(matrix.data.subarray(from * length, (from + 1) * length), row * length);
  }
  return { ...matrix, data };
}

function* tensorsOf({ shape, matrix, gains }: Llama): Generator<[name: string, Matrix | Float32Array]> {
  for (const name of ['token_embd', ...(shape.untied ? ['output'] : [])])
    yield [name, matrix(name, shape.vocabulary, shape.width)];
  yield ['output_norm', gains('output_norm')];
  for (let layer = 0; layer < shape.layers; layer++) {
    for (const name of [`blk.${layer}.attn_norm`, `blk.${layer}.ffn_norm`]) yield [name, gains(name)];
    for (const [part, sizes] of Object.entries(partSizes(shape))) {
      const values = matrix(`blk.${layer}.${part}`, ...sizes);
      yield [`blk.${layer}.${part}`, /attn_[qk]/.test(part) ? interleaved(values, headSize(shape)) : values];
    }
  }
}

function storedForm(tensor: Matrix | Float32Array) {
  if (tensor instanceof Float32Array) return { type: F32_TENSOR, extents: [tensor.length], data: bytesOf(tensor) };
  return { type: TYPES[tensor.type].id, extents: [tensor.k, tensor.n], data: tensor.data };
}

function headerOf(model: Llama): Uint8Array {
  const table: Uint8Array[][] = [];
  let offset = 0;
  for (const [name, tensor] of tensorsOf(model)) {
    const { type, extents, data } = storedForm(tensor);
    table.push([...text(`${name}.weight`), u32(extents.length), ...extents.map(u64), u32(type), u64(offset)]);
    offset += data.length + padding(data).length;
  }
  const fields = metadataOf(model).map(([key, value]) => [...text(key), ...encodeField(value)]);
  const start = [Buffer.from('GGUF'), u32(VERSION), u64(table.length), u64(fields.length)];
  return Buffer.concat([start, ...fields, ...table].flat());
}

/** The header lists every tensor, so each is made twice rather than held. */
export function writeGguf(path: string, model: Llama): void {
  const append = (data: Uint8Array) => [data, padding(data)].forEach((bytes) => appendFileSync(path, bytes));
  writeFileSync(path, '');
  append(headerOf(model));
  for (const [, tensor] of tensorsOf(model)) append(storedForm(tensor).data);
}
