// Reference views, broadcasting, concat and gather.
import { clamp, filled, Plain, range, sizeOf } from './plain.js';

export const axisOf = (axis, rank) => (axis < 0 ? axis + rank : axis);
const stridesOf = (shape) => shape.map((_, axis) => sizeOf(shape.slice(axis + 1)));

function copyStrided(data, shape, strides, offset = 0) {
  const dense = stridesOf(shape);
  if (strides.every((stride, axis) => shape[axis] === 1 || stride === dense[axis]))
    return data.subarray(offset, offset + sizeOf(shape));
  const out = new Float64Array(sizeOf(shape));
  let next = 0;
  const walk = (axis, at) => {
    const [extent, stride] = [shape[axis] ?? 1, strides[axis] ?? 0];
    if (axis >= shape.length - 1) for (let i = 0; i < extent; i++) out[next++] = data[at + i * stride];
    else for (let i = 0; i < extent; i++) walk(axis + 1, at + i * stride);
  };
  walk(0, offset);
  return out;
}

function viewOf(op, base, argument, shape, data) {
  return Object.assign(new Plain(shape, base.dtype, data), { view: { op, base, argument } });
}

export function reshape(x, shape) {
  const known = sizeOf(shape.filter((extent) => extent !== -1));
  return viewOf(
    'reshape',
    x,
    shape,
    shape.map((extent) => (extent === -1 ? x.data.length / known : extent)),
    x.data,
  );
}

export function transpose(x, permutation) {
  const order = (permutation ?? range(x.shape.length).toReversed()).map((axis) => axisOf(axis, x.shape.length));
  const permute = (list) => order.map((axis) => list[axis]);
  const shape = permute(x.shape);
  return viewOf('transpose', x, permutation, shape, copyStrided(x.data, shape, permute(stridesOf(x.shape))));
}

export function slice(x, options) {
  const { start, end, step = 1 } = options;
  const axis = axisOf(options.axis ?? 0, x.shape.length);
  // Counted from the other end, position i is -1 - i.
  const bounds = [start, end].map((bound) => (step > 0 || bound === undefined ? bound : -1 - bound));
  const ordered = step > 0 ? range(x.shape[axis]) : range(x.shape[axis]).toReversed();
  const kept = ordered.slice(...bounds).filter((_, i) => i % step === 0);
  const [shape, strides] = [x.shape.with(axis, kept.length), stridesOf(x.shape)];
  const data = copyStrided(x.data, shape, strides.with(axis, strides[axis] * step), (kept[0] ?? 0) * strides[axis]);
  return viewOf('slice', x, options, shape, data);
}

/** Each takes a position beyond the ends of an axis one step nearer to the element that it repeats. */
const FOLDS = {
  edge: (at, last) => clamp(at, 0, last),
  wrap: (at, last) => at - Math.sign(at) * (last + 1),
  reflect: (at, last) => (last === 0 ? 0 : at < 0 ? -at : 2 * last - at),
};

export function pad(x, pads, { mode = 'constant', value = 0 } = {}) {
  return pads.reduce((so, [before, after], axis) => {
    const margin = (count) => filled(so.shape.with(axis, count), value, x.dtype);
    if (mode === 'constant') return concat([margin(before), so, margin(after)], { axis });
    const last = so.shape[axis] - 1;
    const within = (at) => (at >= 0 && at <= last ? at : within(FOLDS[mode](at, last)));
    return gather(
      so,
      range(before + last + 1 + after).map((at) => within(at - before)),
      { axis },
    );
  }, x);
}

export function broadcastTo(x, shape) {
  const own = stridesOf(x.shape).map((stride, axis) => (x.shape[axis] === 1 ? 0 : stride));
  const strides = [...Array.from({ length: shape.length - own.length }, () => 0), ...own];
  return viewOf('broadcastTo', x, shape, shape, copyStrided(x.data, shape, strides));
}

export function broadcastShapes(a, b) {
  const rank = Math.max(a.length, b.length);
  return range(rank).map((axis) => {
    const [left, right] = [a.at(axis - rank) ?? 1, b.at(axis - rank) ?? 1];
    return left === 1 ? right : left;
  });
}

/** The values of a tensor or a number, broadcast to `shape`. */
export function spread(x, shape) {
  return typeof x === 'number' ? new Float64Array(sizeOf(shape)).fill(x) : broadcastTo(x, shape).data;
}

/** The order of `rank` axes that swaps the last two. */
export const lastTwoSwapped = (rank) =>
  range(rank).map((axis) => (rank < 2 || axis < rank - 2 ? axis : 2 * rank - 3 - axis));

export function concat(xs, options = {}) {
  const axis = axisOf(options.axis ?? 0, xs[0].shape.length);
  const shape = xs[0].shape.with(
    axis,
    xs.reduce((extent, x) => extent + x.shape[axis], 0),
  );
  const data = new Float64Array(sizeOf(shape));
  const runs = xs.map((x) => sizeOf(x.shape.slice(axis)));
  for (let outer = 0, at = 0; at < data.length; outer++) {
    for (const [part, run] of runs.entries()) {
      data.set(xs[part].data.subarray(outer * run, (outer + 1) * run), at);
      at += run;
    }
  }
  return new Plain(shape, xs[0].dtype, data);
}

export function gather(x, indices, options = {}) {
  const axis = axisOf(options.axis ?? 0, x.shape.length);
  const picks = Array.isArray(indices) ? { shape: [indices.length], data: indices } : indices;
  const [extent, run] = [x.shape[axis], sizeOf(x.shape.slice(axis + 1))];
  const shape = x.shape.toSpliced(axis, 1, ...picks.shape);
  const data = new Float64Array(sizeOf(shape));
  for (let outer = 0, at = 0; at < data.length; outer++) {
    for (const pick of picks.data) {
      const from = (outer * extent + clamp(pick < 0 ? pick + extent : pick, 0, extent - 1)) * run;
      data.set(x.data.subarray(from, from + run), at);
      at += run;
    }
  }
  return new Plain(shape, x.dtype, data);
}
