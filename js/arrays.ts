// The caller's data, in whatever form it is held, as bytes and an element type.
import { invalid, show, tagOf } from './check.js';
import { WebGemmError } from './error.js';
import type { Nested, Shape } from './types.js';

export interface HostArray {
  bytes: Uint8Array;
  element: string;
}

const MAX_NESTING = 8;
/** Nested arrays are flattened into f64 first, which this holds to 1 GiB. */
const MAX_NESTED_VALUES = 2 ** 27;

const ELEMENTS: Record<string, string | undefined> = {
  Float32Array: 'f32',
  Float16Array: 'f16',
  Float64Array: 'f64',
  Int32Array: 'i32',
  Uint32Array: 'u32',
  Int16Array: 'i16',
  Int8Array: 'i8',
  Uint8Array: 'u8',
  Uint8ClampedArray: 'u8',
  BigInt64Array: 'i64',
};

export function bytesOf(name: string, value: unknown): Uint8Array {
  const isView = ArrayBuffer.isView(value);
  if (!isView && !/^(Shared)?ArrayBuffer$/.test(tagOf(value))) throw invalid(name, value, 'an ArrayBuffer or a view');
  let bytes;
  try {
    // A typed array whose buffer has shrunk under it only looks empty, until it is used.
    if (isView) (value as Partial<Uint8Array>).at?.(0);
    bytes = isView
      ? new Uint8Array(value.buffer, value.byteOffset, value.byteLength)
      : new Uint8Array(value as ArrayBuffer);
  } catch (cause) {
    throw new WebGemmError('invalid-argument', `the buffer of ${name} is detached, or has shrunk`, { cause });
  }
  if (bytes.length >= 2 ** 32) throw new WebGemmError('too-large', `${name} has ${bytes.length} bytes, over 4 GiB`);
  return bytes;
}

export function typedArray(name: string, value: unknown): HostArray {
  const element = ArrayBuffer.isView(value) && ELEMENTS[tagOf(value)];
  if (!element) throw invalid(name, value, `one of ${Object.keys(ELEMENTS).join(', ')}`);
  return { bytes: bytesOf(name, value), element };
}

/** Nested numbers in row-major order, and the shape of their nesting. */
export function flatten(data: unknown): { array: HostArray; shape: number[] } {
  const shape: number[] = [];
  for (let level = data; Array.isArray(level); level = level[0]) {
    if (shape.push(level.length) > MAX_NESTING) {
      throw new WebGemmError('too-large', `data is nested deeper than the limit on rank, ${MAX_NESTING}`);
    }
  }
  const visits = shape.reduce((count, extent) => count * (extent || 1), 1);
  if (visits > MAX_NESTED_VALUES) {
    throw new WebGemmError('too-large', `data of shape ${show(shape)} is over the limit of nested arrays, 2^27 values`);
  }
  const values = new Float64Array(shape.includes(0) ? 0 : visits);
  const path: number[] = [];
  const place = () => `data${path.map((index) => `[${index}]`).join('')}`;
  let count = 0;

  const visit = (item: unknown): void => {
    const extent = shape[path.length];
    if (extent === undefined && typeof item === 'number') {
      values[count++] = item;
    } else if (Array.isArray(item) && item.length === extent) {
      for (let i = 0; i < extent; i++) {
        path.push(i);
        if (!(i in item)) throw new WebGemmError('invalid-argument', `${place()} is a hole (undefined) in its array`);
        visit(item[i]);
        path.pop();
      }
    } else if (Array.isArray(item) || typeof item === 'number') {
      const expected = extent === undefined ? 'a number' : `an array of length ${extent}`;
      throw new WebGemmError('shape-mismatch', `data is ragged: ${place()} is ${show(item)}, but must be ${expected}`);
    } else {
      const expected = path.length === 0 ? 'a typed array, a number or nested numbers' : 'a number';
      throw invalid(place(), item, `${expected} (its type is ${typeof item})`);
    }
  };
  visit(data);
  return { array: { bytes: new Uint8Array(values.buffer), element: 'f64' }, shape };
}

export function nest(values: ArrayLike<number>, shape: Shape): Nested {
  let next = 0;
  const build = (axis: number): Nested =>
    axis === shape.length ? values[next++]! : Array.from({ length: shape[axis]! }, () => build(axis + 1));
  return build(0);
}

/** Refuses a shape whose nested form would be too many objects. */
export function checkNestable(shape: Shape): void {
  const outer = shape.includes(0) ? shape.slice(0, shape.indexOf(0)) : shape;
  if (outer.reduce((count, extent) => count * extent, 1) > MAX_NESTED_VALUES / 4) {
    throw new WebGemmError('too-large', `shape ${show(shape)} is over the limit of array(), 2^25 values; use data()`);
  }
}
