// Writes ONNX models for tests. It checks nothing, so that it can write bad ones too.
//
//   model({
//     inputs: { x: 'float32[batch,3]' },
//     initializers: { w: tensor('float32', [3], [1, 2, 3]) },
//     nodes: [node('Add', 'x w', 'sum'), node('LeakyRelu', 'sum', 'y', { alpha: 0.5 })],
//     outputs: { y: 'float32' },
//   });
import { PbfWriter } from 'pbf';

/** The number of each type in onnx.proto, and the array that holds it. float16 is given as bits, and int4 as pairs. */
const TYPES = {
  float32: [1, Float32Array],
  uint8: [2, Uint8Array],
  int8: [3, Int8Array],
  uint16: [4, Uint16Array],
  int16: [5, Int16Array],
  int32: [6, Int32Array],
  int64: [7, BigInt64Array],
  string: [8, Uint8Array],
  bool: [9, Uint8Array],
  float16: [10, Uint16Array],
  float64: [11, Float64Array],
  uint32: [12, Uint32Array],
  uint64: [13, BigUint64Array],
  complex64: [14, Float32Array],
  bfloat16: [16, Uint16Array],
  uint4: [21, Uint8Array],
  int4: [22, Uint8Array],
};

/** For attributes such as Cast's `to`. */
export const typeNumber = (type) => TYPES[type][0];

/** A protobuf message, from pairs of a field's number and its value. A list repeats the field. */
export function message(...fields) {
  const writer = new PbfWriter();
  for (const [number, values] of fields) {
    for (const value of [values ?? []].flat()) {
      if (typeof value === 'string') writer.writeStringField(number, value);
      else if (typeof value === 'number') writer.writeVarintField(number, value);
      else if (value instanceof Uint8Array) writer.writeBytesField(number, value);
      else writer.writeFloatField(number, value.float);
    }
  }
  return writer.finish().slice();
}

const each = (record = {}, write) => Object.entries(record).map(([key, value]) => write(key, value));
const namesOf = (names = []) => (typeof names === 'string' ? (names.match(/\S+/g) ?? []) : names);

export function rawOf(type, values) {
  const elements = TYPES[type][1].from(values, type.endsWith('64') && type.includes('int') ? BigInt : Number);
  return new Uint8Array(elements.buffer);
}

/** An initializer, or an attribute. */
export const tensor = (type, dims, values) => ({ tensor: { type, dims, fields: [[9, rawOf(type, values)]] } });

/** A tensor whose bytes lie in another file. `place` has its `location`, and may have `offset` and `length`. */
export function external(type, dims, place) {
  const entries = each(place, (key, value) => message([1, key], [2, String(value)]));
  return {
    tensor: {
      type,
      dims,
      fields: [
        [13, entries],
        [14, 1],
      ],
    },
  };
}

const writeTensor = (name, { tensor: { type, dims, fields } }) =>
  message([1, dims], [2, typeNumber(type)], [8, name], ...fields);

/** Marks a whole number, or a list of them, as an attribute of floats. */
export const float = (value) => (Array.isArray(value) ? value.map(float) : { float: value });

/** An attribute that is a subgraph. It takes what `model` does, but for opsets and functions. */
export const graph = (parts) => ({ graph: parts });

/** In a function's body: the caller's attribute of that name. */
export const reference = (name) => ({ reference: name });

/** The field that holds an attribute's value, the number of its type, and the value. */
function attributeParts(value) {
  if (value.tensor) return [5, 4, writeTensor('', value)];
  if (value.graph) return [6, 5, writeGraph(value.graph)];
  if (value.reference) return [21, 0, value.reference];
  const [items, isList] = [[value].flat(), Array.isArray(value)];
  if (typeof items[0] === 'string') return isList ? [9, 8, items] : [4, 3, items];
  if (items.every(Number.isInteger)) return isList ? [8, 7, items] : [3, 2, items];
  const floats = items.map((item) => (typeof item === 'number' ? float(item) : item));
  return isList ? [7, 6, floats] : [2, 1, floats];
}

function writeAttribute(name, value) {
  const [field, type, content] = attributeParts(value);
  return message([1, name], [field, content], [20, type]);
}

/** `op` may start with a domain, as in 'com.microsoft.Gelu'. Names are parted by spaces, or a list with '' for a gap. */
export const node = (op, inputs, outputs, attributes) => ({ op, inputs, outputs, attributes });

const domainOf = (op) => op.slice(0, Math.max(op.lastIndexOf('.'), 0));
const typeOf = (op) => op.slice(op.lastIndexOf('.') + 1);

const writeNode = ({ op, inputs, outputs, attributes, name }) =>
  message(
    [1, namesOf(inputs)],
    [2, namesOf(outputs)],
    [3, name],
    [4, typeOf(op)],
    [5, each(attributes, writeAttribute)],
    [7, domainOf(op)],
  );

/** From 'float32[batch,3]', 'float32[]' for a scalar, 'float32' for any shape, or 'sequence<float32>'. */
function writeType(text) {
  const [, element] = /^sequence<(.*)>$/.exec(text) ?? [];
  if (element) return message([4, message([1, writeType(element)])]);
  const [, type, dims] = /^(\w+)(?:\[(.*)\])?$/.exec(text);
  const writeDim = (dim) => (dim === '?' ? message() : message(/^-?\d/.test(dim) ? [1, Number(dim)] : [2, dim]));
  const shape = dims === undefined ? undefined : message([1, (dims.match(/[^, ]+/g) ?? []).map(writeDim)]);
  return message([1, message([1, typeNumber(type)], [2, shape])]);
}

/** Types by name, or only names, as a subgraph may have. */
function writeValues(values = {}) {
  if (typeof values === 'string') return namesOf(values).map((name) => message([1, name]));
  return each(values, (name, type) => message([1, name], [2, writeType(type)]));
}

const writeGraph = ({ nodes = [], initializers, inputs, outputs, fields = [] }) =>
  message(
    [1, nodes.map(writeNode)],
    [2, 'graph'],
    [5, each(initializers, writeTensor)],
    [11, writeValues(inputs)],
    [12, writeValues(outputs)],
    ...fields,
  );

const writeOpsets = (opsets) => each(opsets, (domain, version) => message([1, domain], [2, version]));

const writeFunction = (op, { inputs, outputs, nodes, defaults, opsets }) =>
  message(
    [1, typeOf(op)],
    [4, namesOf(inputs)],
    [5, namesOf(outputs)],
    [7, nodes.map(writeNode)],
    [9, writeOpsets(opsets)],
    [10, domainOf(op)],
    [11, each(defaults, writeAttribute)],
  );

/** The bytes of a model. `functions` maps names such as 'local.Twice' to `{ inputs, outputs, nodes, defaults }`. */
export function model({ opset = 17, opsets: given, functions = {}, ...parts }) {
  const domains = ['com.microsoft', ...Object.keys(functions).map(domainOf)];
  const opsets = given ?? { ...Object.fromEntries(domains.map((domain) => [domain, 1])), '': opset };
  const bodies = each(functions, (op, body) => writeFunction(op, { opsets, ...body }));
  return message([1, 10], [7, writeGraph(parts)], [8, writeOpsets(opsets)], [25, bodies]);
}
