// Checks an app's feeds against a model's inputs, and copies them to the device.
import type { Tensor } from 'onnxruntime-common';
import { type Context, WebGemmError } from 'webgemm';
import { bytesOf } from '../../arrays.js';
import { invalid, oneOf, record, show } from '../../check.js';
import type { Port } from '../graph/model.js';
import { blame } from '../run/evaluate.js';
import { byteLengthOf, dtypeOf, narrowInt64 } from '../values/elements.js';
import { mismatch } from '../values/shapes.js';
import { countOf, disposeAll, Value } from '../values/value.js';
import { valueOfResident } from './resident.js';

/** If a shape depends on an input of up to this size, the host need not ask the device for it. */
const SMALL_INPUT_BYTES = 256;

/** It goes by the fields, since another copy of onnxruntime-common may have made the tensor. */
export function isTensor(value: unknown): value is Tensor {
  const { type, dims } = Object(value) as Partial<Tensor>;
  return typeof type === 'string' && Array.isArray(dims);
}

/** Whether a tensor's elements are in a GPU buffer, and not on the host. Any other place is refused. */
export function isOnDevice(what: string, { location = 'cpu' }: Partial<Tensor>): boolean {
  if (location === 'none') throw new WebGemmError('disposed', `${what} was disposed`);
  return oneOf('cpu', 'cpu-pinned', 'gpu-buffer')(`the location of ${what}`, location) === 'gpu-buffer';
}

/** The bytes of a tensor on the host. An app may have written to its dims. */
export function hostBytesOf(what: string, { data, dims }: Tensor, type: Port['type']): Uint8Array {
  const bytes = bytesOf(`the data of ${what}`, data);
  if (bytes.length === byteLengthOf(type, countOf(dims))) return bytes;
  throw mismatch(`${what} has shape ${show(dims)}, but ${data.length} elements`);
}

function checkShape(what: string, dims: readonly number[], shape: Port['shape']): void {
  if (!dims.every((extent) => Number.isInteger(extent) && extent >= 0)) {
    throw invalid(`the shape of ${what}`, dims, 'a list of integers that are not negative');
  }
  const fits = (extent: number | string, axis: number) => typeof extent === 'string' || extent === dims[axis];
  if (shape && !(shape.length === dims.length && shape.every(fits))) {
    throw mismatch(`${what} has shape ${show(dims)}, but the model takes ${show(shape)}`);
  }
}

function fromHost(ctx: Context, { name, type }: Port, dims: readonly number[], bytes: Uint8Array): Value {
  const refuse = (value: bigint, index: number) => {
    throw invalid(`${name}[${index}]`, value, 'within the range of int32, in which int64 is held');
  };
  const tensor = ctx.fromBytes(type === 'int64' ? narrowInt64(bytes, refuse) : bytes, dims, dtypeOf(type));
  const copy = bytes.length <= SMALL_INPUT_BYTES ? bytes.slice() : undefined;
  return new Value(ctx, type, tensor.shape, { tensor, bytes: copy });
}

function inputOf(ctx: Context, port: Port, given: unknown): Value {
  const what = `the input '${port.name}'`;
  if (!isTensor(given)) throw invalid(what, given, 'a Tensor');
  if (given.type !== port.type) throw invalid(`the type of ${what}`, given.type, `'${port.type}'`);
  checkShape(what, given.dims, port.shape);
  const bytes = isOnDevice(what, given) ? undefined : hostBytesOf(what, given, port.type);
  try {
    return bytes ? fromHost(ctx, port, given.dims, bytes) : valueOfResident(ctx, given, port.type);
  } catch (error) {
    throw blame(what, error);
  }
}

/** A value for each port, which the caller owns. */
export function inputsOf(ctx: Context, ports: readonly Port[], feeds: unknown): Value[] {
  const given = record('feeds', feeds);
  const names = new Set(ports.map(({ name }) => name));
  const stranger = Object.keys(given).find((name) => !names.has(name) && given[name] !== undefined);
  if (stranger !== undefined) throw invalid('a name in feeds', stranger, `one of ${show([...names])}`);

  const values: Value[] = [];
  try {
    for (const port of ports) values.push(inputOf(ctx, port, given[port.name]));
    return values;
  } catch (error) {
    disposeAll(values);
    throw error;
  }
}
