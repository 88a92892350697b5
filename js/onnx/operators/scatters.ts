// Scatters.
import * as core from 'webgemm';
import type { Context, Tensor } from 'webgemm';
import { type Node, operator } from '../graph/node.js';
import { reshape, shifted } from '../values/layout.js';
import { along, axisOf } from '../values/shapes.js';
import { countOf, type Value } from '../values/value.js';
import { croppedTo, flatIndices, wrapped } from './gathers.js';

/** As the core's `scatterElements`. */
type Scatter = (x: Tensor, indices: Tensor, updates: Tensor, axis: number) => Tensor;

const replacing: Scatter = (x, indices, updates, axis) => core.scatterElements(x, indices, updates, { axis });

const adding: Scatter = (x, indices, updates, axis) =>
  core.scatterElements(x, indices, updates, { axis, reduction: 'add' });

/** The element that was there counts as one of them. */
const averaging =
  (ctx: Context): Scatter =>
  (x, indices, updates, axis) => {
    const counts = adding(ctx.full(x.shape, 1, 'i32'), indices, ctx.full(updates.shape, 1, 'i32'), axis);
    const dtype = x.dtype.startsWith('f') ? 'f32' : 'i32';
    const sums = adding(core.cast(x, dtype), indices, core.cast(updates, dtype), axis);
    // A mean of integers is rounded down.
    return core.div(dtype === 'f32' ? sums : core.sub(sums, core.mod(sums, counts)), core.cast(counts, dtype));
  };

/** Sorts the updates by their targets, and combines each run into its last, which is the one that a scatter keeps. */
const combining =
  (combine: core.Binary): Scatter =>
  (x, indices, updates, axis) => {
    const count = indices.shape[axis]!;
    const { values: targets, indices: order } = core.topK(wrapped(indices, x.shape[axis]!), count, { axis });
    let runs = core.gatherElements(updates, order, { axis });
    for (let reach = 1; reach < count; reach *= 2) {
      const isSameRun = core.equal(shifted(targets, axis, reach, -1), targets);
      runs = core.where(isSameRun, combine(shifted(runs, axis, reach), runs), runs);
    }
    return replacing(x, targets, combine(core.gatherElements(x, targets, { axis }), runs), axis);
  };

const scatterOf = (node: Node): Scatter =>
  node.choice('reduction', {
    none: replacing,
    add: adding,
    mean: averaging(node.ctx),
    mul: combining(core.mul),
    max: combining(core.maximum),
    min: combining(core.minimum),
  });

const flat = (x: Tensor): Tensor => core.reshape(x, [-1]);

const ScatterElements = operator(3, (node) => {
  const [at, scatter] = [node.int('axis', 0), scatterOf(node)];
  return (x, indices, updates) => {
    const axis = axisOf(at, x.rank);
    if (updates.count === 0) return x;
    if (croppedTo(x, indices, axis) === x) return scatter(x.tensor, indices.tensor, updates.tensor, axis);
    // The indices cover only part of the other axes, so the places of all elements show where the updates go.
    const places = x.onDevice(core.reshape(x.ctx.arange(0, x.count), x.dims), 'int32');
    const targets = core.gatherElements(croppedTo(places, indices, axis).tensor, indices.tensor, { axis });
    return core.reshape(scatter(flat(x.tensor), flat(targets), flat(updates.tensor), 0), x.dims);
  };
});

const ScatterND = operator(3, (node) => {
  const scatter = scatterOf(node);
  return (x, indices, updates) => {
    if (updates.count === 0) return x;
    const indexed = x.dims.slice(0, indices.dims.at(-1));
    const [rows, width] = [flatIndices(indices, indexed), x.count / countOf(indexed)];
    const targets = core.broadcastTo(core.reshape(rows, [-1, 1]), [countOf(rows.shape), width]);
    const inRows = (each: Value) => reshape(each, [-1, width]).tensor;
    return core.reshape(scatter(inRows(x), targets, inRows(updates), 0), x.dims);
  };
});

/** Writes new positions into a cache, from a place of its own for each sequence. */
const TensorScatter = operator([2, 3], (node) => {
  const [at, isCircular] = [node.int('axis', -2), node.choice('mode', { linear: false, circular: true })];
  return (cache, updates, starts?: Value) => {
    const axis = axisOf(at, cache.rank);
    const steps = core.reshape(cache.ctx.arange(0, updates.dims[axis]!), along(axis, cache.rank));
    const places = starts ? core.add(steps, reshape(starts, along(0, cache.rank)).tensor) : steps;
    const targets = isCircular ? core.mod(places, cache.dims[axis]!) : places;
    return replacing(cache.tensor, core.broadcastTo(targets, updates.dims), updates.tensor, axis);
  };
});

export const SCATTERS = { ScatterElements, Scatter: ScatterElements, ScatterND, TensorScatter };
