// Moves the elements of values: on the host while they are few and known there, and else through the core.
import * as core from 'webgemm';
import type { Shape, Tensor } from 'webgemm';
import { show } from '../../check.js';
import { axisOf, commonShape, indicesTo, mismatch, rowMajor } from './shapes.js';
import { countOf, haveSameItems, HOST_ELEMENTS, type Value } from './value.js';

/** Whether the host computes a result of `dims` from these. It never makes much more than it was given. */
export const suitsHost = (dims: Shape, inputs: readonly Value[]): boolean =>
  inputs.every(({ numbers }) => numbers) &&
  countOf(dims) <= inputs.reduce((most, { count }) => Math.max(most, count), HOST_ELEMENTS);

/** The elements of a strided view, in row-major order. */
function viewed(numbers: readonly number[], dims: Shape, strides: readonly number[], offset = 0): number[] {
  const result: number[] = [];
  const visit = (axis: number, at: number): void => {
    if (axis === dims.length) return void result.push(numbers[at]!);
    for (let i = 0; i < dims[axis]!; i++) visit(axis + 1, at + i * strides[axis]!);
  };
  if (countOf(dims) > 0) visit(0, offset);
  return result;
}

/** One extent may be -1. */
export function reshape(x: Value, shape: Shape): Value {
  const dims = shape.map((extent) => (extent === -1 ? x.count / -countOf(shape) || 0 : extent));
  if (countOf(dims) !== x.count || !dims.every((extent) => Number.isInteger(extent) && extent >= 0)) {
    throw mismatch(`cannot reshape ${show(x.dims)} to ${show(shape)}`);
  }
  return x.numbers ? x.onHost(dims, x.numbers) : x.onDevice(core.reshape(x.tensor, dims));
}

export const unsqueeze = (x: Value, axis: number): Value =>
  reshape(x, x.dims.toSpliced(axisOf(axis, x.rank + 1), 0, 1));

export function transpose(x: Value, order: readonly number[]): Value {
  const isPermutation = haveSameItems(order.toSorted(), indicesTo(x.rank));
  if (!x.numbers || !isPermutation) return x.onDevice(core.transpose(x.tensor, order));
  const permuted = (items: readonly number[]) => order.map((axis) => items[axis]!);
  return x.onHost(permuted(x.dims), viewed(x.numbers, permuted(x.dims), permuted(rowMajor(x.dims))));
}

/** Moves the last axis to the second place. */
export const channelsFirst = (x: Tensor): Tensor =>
  core.transpose(x, indicesTo(x.shape.length - 1).toSpliced(1, 0, x.shape.length - 1));

export const channelsLast = (x: Tensor): Tensor => core.transpose(x, [0, ...indicesTo(x.shape.length, 2), 1]);

/** `count` entries of an axis, which the caller has found to be in range. */
export function take(x: Value, axis: number, start: number, count: number, step = 1): Value {
  if (count <= 1) step = 1;
  if (count === 0) start = 0;
  if (count === x.dims[axis] && step === 1) return x;
  if (x.numbers) {
    const [dims, strides] = [x.dims.with(axis, count), rowMajor(x.dims)];
    return x.onHost(dims, viewed(x.numbers, dims, strides.with(axis, strides[axis]! * step), start * strides[axis]!));
  }
  const end = start + count * step;
  return x.onDevice(core.slice(x.tensor, { axis, start, end: end < 0 ? -Infinity : end, step }));
}

/** One entry of an axis, without that axis. */
export const entry = (x: Value, axis: number, index: number): Value =>
  reshape(take(x, axis, index, 1), x.dims.toSpliced(axis, 1));

/** The same, for a tensor. */
export const entryOf = (x: Tensor, axis: number, index: number): Tensor =>
  core.reshape(core.slice(x, { axis, start: index, end: index + 1 }), x.shape.toSpliced(axis, 1));

export function padAxis(x: Tensor, axis: number, before: number, after: number, value = 0): Tensor {
  if (before === 0 && after === 0) return x;
  const pads = x.shape.map((): [number, number] => [0, 0]);
  return core.pad(x, pads.with(axis, [before, after]), { value });
}

/** Parts of an axis, of the given lengths. */
export function split(x: Value, axis: number, lengths: readonly number[]): Value[] {
  const total = lengths.reduce((sum, length) => sum + length, 0);
  if (total !== x.dims[axis] || lengths.some((length) => length < 0)) {
    throw mismatch(`cannot split axis ${axis} of ${show(x.dims)} into ${show(lengths)}`);
  }
  let end = 0;
  return lengths.map((length) => take(x, axis, (end += length) - length, length));
}

/** The numbers of `x`, repeated to fill a shape that it broadcasts to. */
export function spread(x: Value, dims: Shape): readonly number[] {
  if (x.count === countOf(dims)) return x.list;
  const own = rowMajor(x.dims).map((stride, axis) => (x.dims[axis] === 1 ? 0 : stride));
  return viewed(x.list, dims, [...indicesTo(dims.length - x.rank).fill(0), ...own]);
}

export function expand(x: Value, shape: Shape): Value {
  const dims = commonShape(x.dims, shape);
  const isOnHost = suitsHost(dims, [x]) && dims.every((extent) => extent >= 0);
  return isOnHost ? x.onHost(dims, spread(x, dims)) : x.onDevice(core.broadcastTo(x.tensor, dims));
}

export function concat(all: readonly Value[], along: number): Value {
  // Exporters write an empty part with any shape.
  const filled = all.filter(({ count }) => count > 0);
  const parts = filled.length > 0 ? filled : all;
  const first = parts[0]!;
  const axis = axisOf(along, first.rank);
  if (parts.length === 1) return first;
  const extent = parts.reduce((sum, part) => sum + part.dims[axis]!, 0);
  const dims = first.dims.with(axis, extent);
  if (!suitsHost(dims, parts) || !parts.every((part) => haveSameItems(part.dims.toSpliced(axis, 1, extent), dims))) {
    const tensors = parts.map((part) => part.tensor);
    return first.onDevice(core.concat(tensors, { axis }));
  }

  const [numbers, rows] = [[] as number[], countOf(dims) && countOf(dims.slice(0, axis))];
  for (let row = 0; row < rows; row++) {
    for (const { list } of parts)
      numbers.push(...list.slice((row * list.length) / rows, ((row + 1) * list.length) / rows));
  }
  return first.onHost(dims, numbers);
}

/** Joins values along a new axis. */
export function stack(items: readonly Value[], axis: number): Value {
  const parts = items.map((item) => unsqueeze(item, axis));
  return concat(parts, axis);
}

/** `x` moved on along an axis, with `fill` in the places that it leaves. */
export const shifted = (x: Tensor, axis: number, distance: number, fill = 0): Tensor =>
  core.slice(padAxis(x, axis, distance, 0, fill), { axis, end: x.shape.at(axis) });

export function gather(x: Value, indices: Value, along: number): Value {
  const axis = axisOf(along, x.rank);
  const [extent, dims] = [x.dims[axis]!, x.dims.toSpliced(axis, 1, ...indices.dims)];
  const places = indices.numbers?.map((index) => {
    if (index >= -extent && index < extent) return index < 0 ? index + extent : index;
    throw new core.WebGemmError('invalid-argument', `the index ${index} is out of range for extent ${extent}`);
  });
  if (places?.length === 1) return reshape(take(x, axis, places[0]!, 1), dims);
  if (!places || !suitsHost(dims, [x])) return x.onDevice(core.gather(x.tensor, indices.tensor, { axis }));

  const [numbers, run] = [[] as number[], countOf(x.dims.slice(axis + 1))];
  for (let start = 0; start < x.count; start += extent * run) {
    for (const place of places) numbers.push(...x.list.slice(start + place * run, start + (place + 1) * run));
  }
  return x.onHost(dims, numbers);
}
