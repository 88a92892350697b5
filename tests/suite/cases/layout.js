// Views, concat and gather.
import { cycle, laidOut, LAYOUT_NAMES, TILE_EDGES } from '../inputs.js';
import { reference } from '../reference/index.js';
import { broadcastTo } from '../reference/layout.js';
import { DTYPES, filled, range, vector } from '../reference/plain.js';
import { QUANTIZED } from '../weights.js';

/** One dtype of each width, or all. */
const dtypesOf = (t) => t.byDepth(['f32', 'u8'], ['f32', 'f16', 'i8'], DTYPES);

export default {
  reshape(t) {
    for (const dtype of dtypesOf(t)) {
      LAYOUT_NAMES.forEach((_, index) => {
        const x = laidOut(t.random.values([2, 3, 10], dtype), index);
        for (const shape of [[-1], [6, 10], [2, -1], [2, 3, 2, 5], [1, 10, 1, 6]]) t.agree('reshape', x, shape);
      });
    }
    t.agree('reshape', filled([1, 1], 7), []);
    t.agree('reshape', filled([0, 3], 7), [2, -1, 5]);
    t.agree('reshape', broadcastTo(t.random.reals([3, 1]), [2, 3, 4]), [6, 4]);
  },

  transpose(t) {
    for (const dtype of dtypesOf(t)) {
      for (const rank of range(9)) {
        const x = t.random.values(
          range(rank).map((axis) => cycle([3, 2, 1, 5], axis)),
          dtype,
        );
        t.agree('transpose', x);
        t.agree('transpose', x, t.random.shuffled(range(rank)));
      }
      TILE_EDGES.forEach((extent, index) =>
        t.agree('transpose', t.random.values([extent, cycle([33, 4, 7], index)], dtype)),
      );
    }
    t.agree('transpose', t.random.reals([2, 3, 4]), [-1, 0, -2]);
    t.agree('transpose', t.random.reals([301, 403]));
  },

  'slice, with bounds as in arrays'(t) {
    const bounds = [undefined, -99, -2, 0, 1, 4, 99, Infinity];
    for (const dtype of dtypesOf(t)) {
      const x = t.random.values([5, 3, 7], dtype);
      bounds.forEach((start, i) =>
        bounds.forEach((end, j) => t.agree('slice', x, { axis: cycle([undefined, 1, -1], i + j), start, end })),
      );
    }
  },

  broadcastTo(t) {
    for (const dtype of dtypesOf(t)) {
      for (const [from, to] of [
        [[], [5]],
        [[3], [2, 3]],
        [
          [3, 1],
          [2, 3, 5],
        ],
        [[1], [0]],
        [
          [2, 3],
          [2, 3],
        ],
      ]) {
        t.agree('broadcastTo', laidOut(t.random.values(from, dtype), to.length), to);
      }
    }
  },

  'views copy nothing'(t) {
    const x = t.own(t.ctx.tensor(new Float32Array(2 ** 16), [16, 64, 64]));
    const before = t.ctx.memory().bytes;
    const part = t.own(t.g.slice(x, { axis: 2, start: 1 }));
    for (const view of [
      t.g.reshape(x, [-1]),
      t.g.transpose(x),
      t.g.broadcastTo(x, [9, 16, 64, 64]),
      t.g.reshape(part, [-1, 63]),
    ])
      t.own(view);
    t.equal(t.ctx.memory().bytes, before, 'bytes after taking views');
  },

  concat(t) {
    for (const dtype of dtypesOf(t)) {
      for (const axis of [undefined, 1, -1]) {
        const parts = [3, 1, 0, 4, 5, 2, 1, 8].map((extent, index) =>
          laidOut(t.random.values([2, 3, 5].with(axis ?? 0, extent), dtype), index),
        );
        for (const count of [1, 2, 8]) t.agree('concat', parts.slice(0, count), { axis });
      }
      t.agree(
        'concat',
        range(40).map((index) => t.random.values([index % 4], dtype)),
      );
      t.agree('concat', [filled([0, 2], 0, dtype), filled([0, 3], 0, dtype)], { axis: 1 });
    }
    t.agree('concat', [t.random.reals([300, 257]), t.random.reals([300, 128])], { axis: 1 });
  },

  gather(t) {
    for (const dtype of dtypesOf(t)) {
      LAYOUT_NAMES.forEach((_, index) => {
        const [x, axis] = [laidOut(t.random.values([5, 6, 7], dtype), index), cycle([undefined, 1, -1], index)];
        t.agree('gather', x, [4, 0, -1, -5, 4], { axis });
        t.agree(
          'gather',
          x,
          laidOut(t.random.integers(cycle([[2, 3], [], [9], [0]], index), 'i32', -5, 4), index + 1),
          { axis },
        );
      });
    }
    t.agree('gather', t.random.reals([5, 3]), []);
    t.agree('gather', t.random.reals([500, 384]), t.random.integers([3, 70], 'u32', 0, 499));
  },

  async 'gather and embedding take typed arrays, such as topK reads back'(t) {
    const [x, table] = [t.random.reals([5, 3]), QUANTIZED.q4(t.random, 32, 5)];
    for (const Indices of [Int32Array, Uint32Array, Int16Array, Int8Array, Uint8Array, BigInt64Array]) {
      const picks = Indices.from(['9', '4', '0', '4']).subarray(1);
      t.gives(reference.gather(x, [4, 0, 4]), 'gather', x, picks);
      t.gives(reference.embedding(table, [4, 0, 4]), 'embedding', table, picks);
    }
    // Indices are converted in pieces of 16,384.
    const many = range(16385).map((i) => (i % 9) - 4);
    t.gives(reference.gather(x, many), 'gather', x, Int32Array.from(many));
    const values = vector([1, 7, 3]);
    const [reading] = t.ctx.scope(() => [t.call('topK', values, 2).indices.data()]);
    t.gives(vector([7, 3]), 'gather', values, await reading);
  },

  'gather clamps the indices in a tensor'(t) {
    const x = t.random.reals([5, 3]);
    t.agree('gather', x, vector([5, 99, -6, 2 ** 31 - 1, -(2 ** 31)], 'i32'));
    t.agree('gather', x, vector([5, 2 ** 31, 2 ** 32 - 1], 'u32'));
  },

  'moving values keeps NaN and infinities'(t) {
    for (const dtype of ['f32', 'f16']) {
      const x = t.random.among([5, 3], dtype, [NaN, Infinity, -Infinity, 1]);
      t.agree('transpose', x);
      t.agree('concat', [x, x], { axis: 1 });
      t.agree('gather', x, [1, 3]);
    }
  },
};
