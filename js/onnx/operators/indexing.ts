// Gathers and scatters, and the operators whose shapes depend on which elements are not zero.
import * as core from 'webgemm';
import type { Shape, Tensor } from 'webgemm';
import { show } from '../../check.js';
import { type Node, operator } from '../graph/node.js';
import { scoped } from '../run/evaluate.js';
import { gather, reshape, take } from '../values/layout.js';
import { along, axisOf, mismatch, ones, rowMajor } from '../values/shapes.js';
import { countOf, type Value } from '../values/value.js';

const { add, mul } = core;

const Gather = operator(2, (node) => {
  const axis = node.int('axis', 0);
  node.runsOnHost('shrinks');
  return (x, indices) => gather(x, indices, axis);
});

/** Indices may be shorter than `x` on the other axes too. */
const croppedTo = (x: Value, { dims }: Value, axis: number): Value =>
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

const wrapped = (indices: Tensor, extent: number): Tensor =>
  core.where(core.less(indices, 0), add(indices, extent), indices);

/** Where each tuple along the last axis of `indices` lies among the row-major entries of `extents`. */
function flatIndices(indices: Value, extents: Shape): Tensor {
  const last = indices.rank - 1;
  if (extents.length !== indices.dims[last] || extents.length === 0) {
    throw mismatch(`indices has shape ${show(indices.dims)}, whose tuples do not fit the data`);
  }
  const terms = rowMajor(extents).map((stride, i) => {
    const column = reshape(take(indices, last, i, 1), indices.dims.slice(0, last));
    return mul(wrapped(column.tensor, extents[i]!), stride);
  });
  return terms.reduce((sum, term) => add(sum, term));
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

const reductionOf = (node: Node) => node.choice('reduction', { none: 'none', add: 'add' });

const ScatterElements = operator(3, (node) => {
  const options = { axis: node.int('axis', 0), reduction: reductionOf(node) };
  return (x, indices, updates) => {
    const axis = axisOf(options.axis, x.rank);
    if (croppedTo(x, indices, axis) === x)
      return core.scatterElements(x.tensor, indices.tensor, updates.tensor, options);
    // The places of all elements show where the updates go.
    const places = x.onDevice(core.reshape(x.ctx.arange(0, x.count), x.dims), 'int32');
    const targets = core.gatherElements(croppedTo(places, indices, axis).tensor, indices.tensor, { axis });
    const flat = [x.tensor, targets, updates.tensor].map((each) => core.reshape(each, [-1])) as [
      Tensor,
      Tensor,
      Tensor,
    ];
    return core.reshape(core.scatterElements(...flat, { reduction: options.reduction }), x.dims);
  };
});

const ScatterND = operator(3, (node) => {
  const reduction = reductionOf(node);
  return (x, indices, updates) => {
    if (updates.count === 0) return x;
    const indexed = x.dims.slice(0, indices.dims.at(-1));
    const [rows, width] = [flatIndices(indices, indexed), x.count / countOf(indexed)];
    const targets = core.broadcastTo(core.reshape(rows, [-1, 1]), [countOf(rows.shape), width]);
    const [table, values] = [x, updates].map((each) => reshape(each, [-1, width]).tensor);
    return core.reshape(core.scatterElements(table!, targets, values!, { reduction }), x.dims);
  };
});

/** Calls `use` with the row-major places of the elements that are not zero. Only their count is read. */
async function withNonZero(x: Value, use: (places: Value) => Value): Promise<Value[]> {
  const { ctx, count } = x;
  const [slots, last] = ctx.scope((): [Tensor, Tensor] => {
    const isSet = core.notEqual(reshape(x, [count]).tensor, 0);
    return [core.where(isSet, core.cumsum(isSet), 0), core.sum(isSet)];
  });
  try {
    const total = await last.item();
    return scoped(ctx, () => {
      // The zeros all land in a first slot, which is then left out.
      const places = core.scatterElements(ctx.full([total + 1], 0, 'i32'), slots, ctx.arange(0, count));
      return [use(x.onDevice(core.slice(places, { start: 1 }), 'int64'))];
    });
  } finally {
    slots.dispose();
    last.dispose();
  }
}

const NonZero = operator(1, (node) => {
  node.gives('int64');
  const coordinates = (places: Value, dims: Shape) => {
    const [strides, extents] = [rowMajor(dims), dims].map((list) =>
      places.ctx.tensor(
        list.map((n) => Math.max(n, 1)),
        [list.length, 1],
        'i32',
      ),
    );
    return places.onDevice(core.mod(core.div(places.tensor, strides!), extents!));
  };
  return { waiting: (x) => withNonZero(x, (places) => coordinates(places, x.dims)) };
});

const Compress = operator(2, (node) => {
  const axis = node.int('axis');
  const pick = (x: Value, places: Value) => gather(axis === undefined ? reshape(x, [x.count]) : x, places, axis ?? 0);
  return { waiting: (x, condition) => withNonZero(condition, (places) => pick(x, places)) };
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

export const INDEXING = {
  Gather,
  GatherElements,
  GatherND,
  ScatterElements,
  Scatter: ScatterElements,
  ScatterND,
  NonZero,
  Compress,
  ReverseSequence,
};
