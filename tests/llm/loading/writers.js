// Writes GGUF and safetensors files, in any host. A tensor is { name, type, shape, data }, outermost extent first.
const encoder = new TextEncoder();

export function join(pieces) {
  const bytes = new Uint8Array(pieces.reduce((total, piece) => total + piece.length, 0));
  let at = 0;
  for (const piece of pieces) {
    bytes.set(piece, at);
    at += piece.length;
  }
  return bytes;
}

const bytesOf = (array) => new Uint8Array(array.buffer);
export const u32 = (value) => bytesOf(Uint32Array.of(value));
export const u64 = (value) => bytesOf(BigUint64Array.of(BigInt(value)));
export const utf8 = (text) => encoder.encode(text);
const string = (text) => [u64(utf8(text).length), utf8(text)];

const VALUE_TYPES = {
  u8: [0, Uint8Array],
  i8: [1, Int8Array],
  u16: [2, Uint16Array],
  i16: [3, Int16Array],
  u32: [4, Uint32Array],
  i32: [5, Int32Array],
  f32: [6, Float32Array],
  bool: [7, Uint8Array],
  string: [8],
  array: [9],
  u64: [10, BigUint64Array],
  i64: [11, BigInt64Array],
  f64: [12, Float64Array],
};

/** A metadata value, or a list of them, of another type than its JavaScript type suggests. */
export const typed = (type, value) => ({ type, value });

function typeOf(value) {
  if (Array.isArray(value)) return 'array';
  if (typeof value === 'number') return Number.isInteger(value) ? 'u32' : 'f32';
  return typeof value === 'string' ? 'string' : 'bool';
}

function encodeItems(type, items) {
  if (type === 'string') return items.flatMap(string);
  if (type === 'array') return items.flatMap((item) => encodeArray(typeOf(item[0]), item));
  return [bytesOf(VALUE_TYPES[type][1].from(items))];
}

const encodeArray = (type, items) => [u32(VALUE_TYPES[type][0]), u64(items.length)].concat(encodeItems(type, items));

function encodeValue(given) {
  const value = given.value ?? given;
  if (Array.isArray(value)) return [u32(9)].concat(encodeArray(given.type ?? typeOf(value[0]), value));
  const type = given.type ?? typeOf(value);
  return [u32(VALUE_TYPES[type][0]), ...encodeItems(type, [value])];
}

export const GGML_TYPES = {
  F32: 0,
  F16: 1,
  Q4_0: 2,
  Q5_0: 6,
  Q8_0: 8,
  Q2_K: 10,
  Q3_K: 11,
  Q4_K: 12,
  Q5_K: 13,
  Q6_K: 14,
  IQ2_XXS: 16,
  IQ4_XS: 23,
  I32: 26,
  BF16: 30,
};

/** Undefined values are left out. To make a bad file, a tensor may have a number as its type, and an `offset`. */
export function writeGguf({ metadata, tensors, version = 3 }) {
  const entries = Object.entries(metadata).filter(([, value]) => value !== undefined);
  const alignment = metadata['general.alignment'] || 32;
  const padding = (length) => new Uint8Array((alignment - (length % alignment)) % alignment);
  const pairs = entries.flatMap(([key, value]) => string(key).concat(encodeValue(value)));
  let next = 0;
  const table = tensors.flatMap(({ name, type, shape, data, offset = next }) => {
    next += data.length + padding(data.length).length;
    const extents = shape.toReversed().map(u64);
    return [...string(name), u32(shape.length), ...extents, u32(GGML_TYPES[type] ?? type), u64(offset)];
  });
  const header = join([utf8('GGUF'), u32(version), u64(tensors.length), u64(entries.length)].concat(pairs, table));
  return join([header, padding(header.length), ...tensors.flatMap(({ data }) => [data, padding(data.length)])]);
}

/** As llama-gguf-split does it: the metadata goes in the first part only. Each of `cuts` starts a part. */
export function writeSplitGguf({ metadata, tensors }, cuts) {
  return [0, ...cuts].map((start, index) =>
    writeGguf({
      metadata: {
        ...(index === 0 && metadata),
        'split.no': typed('u16', index),
        'split.count': typed('u16', cuts.length + 1),
        'split.tensors.count': typed('i32', tensors.length),
      },
      tensors: tensors.slice(start, cuts[index]),
    }),
  );
}

/** To make a bad file, a tensor may have `offsets`. */
export function writeSafetensors(tensors, metadata = { format: 'pt' }) {
  let next = 0;
  const entries = tensors.map(({ name, type, shape, data, offsets }) => {
    const own = [next, (next += data.length)];
    return [name, { dtype: type, shape, data_offsets: offsets ?? own }];
  });
  const header = utf8(JSON.stringify({ __metadata__: metadata, ...Object.fromEntries(entries) }));
  return join([u64(header.length), header, ...tensors.map(({ data }) => data)]);
}
