// Gathers.
import * as core from 'webgemm';
import type { Shape, Tensor } from 'webgemm';
import { show } from '../../check.js';
import { operator } from '../graph/node.js';
import { total } from '../values/arithmetic.js';
import { entry, gather, reshape, take } from '../values/layout.js';
import { along, axisOf, mismatch, ones, rowMajor } from '../values/shapes.js';
import { countOf, type Value } from '../values/value.js';

const { add, mul } = core;

const Gather = operator(2, (node) => {
  const axis = node.int('axis', 0);
  node.runsOnHost('shrinks');
  return (x, indices) => gather(x, indices, axis);
});

/** Indices may be shorter than `x` on the other axes too. */
export const croppedTo = (x: Value, { dims }: Value, axis: number): Value =>
  dims.reduce(
    (result, extent, other) => (other === axis || extent > x.dims[other]! ? result : take(result, other, 0, extent)),
    x,
  );

const GatherElements = operator(2, (node) => {
  const at = node.int('axis', 0);
  return (x, indices) => {
    const axis = axisOf(at, x.rank);
    return core.gatherElements(croppedTo(x, indices, axis).tensor, indices.tensor, { axis });
  };
});

/** Indices that count from the start alone. */
export const wrapped = (indices: Tensor, extent: number): Tensor =>
  core.where(core.less(indices, 0), add(indices, extent), indices);

/** Where each tuple along the last axis of `indices` lies among the row-major entries of `extents`. */
export function flatIndices(indices: Value, extents: Shape): Tensor {
  const last = indices.rank - 1;
  if (extents.length !== indices.dims[last] || extents.length === 0) {
    throw mismatch(`indices has shape ${show(indices.dims)}, whose tuples do not fit the data`);
  }
  const coordinate = (i: number) =>
    core.clamp(wrapped(entry(indices, last, i).tensor, extents[i]!), 0, extents[i]! - 1);
  return total(rowMajor(extents).map((stride, i) => mul(coordinate(i), stride)));
}

const GatherND = operator(2, (node) => {
  const batched = node.int('batch_dims', 0);
  return (x, indices) => {
    const end = batched + indices.dims.at(-1)!;
    const [batch, indexed] = [x.dims.slice(0, batched), x.dims.slice(batched, end)];
    let rows = flatIndices(indices, indexed);
    if (batched > 0) {
      const starts = mul(x.ctx.arange(0, countOf(batch)), countOf(indexed));
      rows = add(rows, core.reshape(starts, [...batch, ...ones(rows.shape.length - batched)]));
    }
    return core.gather(reshape(x, [countOf(x.dims.slice(0, end)), ...x.dims.slice(end)]).tensor, rows);
  };
});

/** For each entry of `axis`, the one that takes its place if each sequence of `batchAxis` is reversed within its length. */
function reversedWithin(lengths: Value, dims: Shape, axis: number, batchAxis: number): Tensor {
  const ends = reshape(lengths, along(batchAxis, dims.length)).tensor;
  const order = core.reshape(lengths.ctx.arange(0, dims[axis]!), along(axis, dims.length));
  return core.broadcastTo(core.where(core.less(order, ends), core.sub(core.sub(ends, 1), order), order), dims);
}

const ReverseSequence = operator(2, (node) => {
  const [axis, batchAxis] = [node.int('time_axis', 0), node.int('batch_axis', 1)];
  return (x, lengths) => core.gatherElements(x.tensor, reversedWithin(lengths, x.dims, axis, batchAxis), { axis });
});

export const GATHERS = { Gather, GatherElements, GatherND, ReverseSequence };
