// cumsum, gatherElements and scatterElements.
import { cycle, laidOut, LAYOUT_NAMES, LONG_EDGES } from '../inputs.js';
import { DTYPES, filled, plain, range, vector } from '../reference/plain.js';

const DIRECTIONS = [{}, { exclusive: true }, { reverse: true }, { exclusive: true, reverse: true }];
const SHAPE = [3, 5, 7];

/** Indices along `axis` of `SHAPE`, some from the end and some out of range. */
const picks = (t, shape, axis) => t.random.integers(shape, 'i32', -SHAPE.at(axis) - 2, SHAPE.at(axis) + 1);

function scatterBothWays(t, x, indices, updates, axis) {
  for (const reduction of ['none', 'add']) t.agree('scatterElements', x, indices, updates, { axis, reduction });
}

export default {
  'cumsum at every edge'(t) {
    LONG_EDGES.forEach((length, index) => {
      for (const direction of t.byDepth([{}], [cycle(DIRECTIONS, index)], DIRECTIONS))
        t.agree('cumsum', t.random.integers([cycle([1, 2, 3], index), length]), direction);
      if (index % 3 === 0) t.agree('cumsum', t.random.reals([length, 3]), { axis: 0 });
    });
  },

  async 'cumsum of long rows, and of many'(t) {
    for (const direction of t.share(DIRECTIONS, 1, 2, 4)) {
      t.agree('cumsum', t.random.integers([2, t.byDepth(50257, 151936)]), direction);
      t.agree('cumsum', t.random.integers([70001, 2], 'i32'), { ...direction, axis: 0 });
      t.agree('cumsum', t.random.integers([70001, 3]), direction);
      await t.settle();
    }
    // Added one by one in f32, these drift by percents.
    t.agree('cumsum', filled([t.byDepth(300_001, 2 ** 21 + 3)], 0.1));
  },

  async 'cumsum of 2^21 values of one sign is within 1e-4'(t) {
    const count = t.byDepth(300_001, 2 ** 21);
    for (const x of [filled([count], 0.1), t.random.reals([count], 'f32', 0.5, 1)]) {
      const { data } = await t.read(t.own(t.g.cumsum(t.own(t.upload(x)))));
      let [total, worst] = [0, 0];
      for (let i = 0; i < count; i++) {
        total += x.data[i];
        worst = Math.max(worst, Math.abs(data[i] / total - 1));
      }
      t.ok(worst < 1e-4, `the relative error is ${worst}`);
    }
  },

  'cumsum of each dtype, axis and view'(t) {
    LAYOUT_NAMES.slice(0, t.byDepth(3, 8)).forEach((_, index) => {
      for (const dtype of t.byDepth([cycle(DTYPES, index)], [cycle(DTYPES, index)], DTYPES)) {
        const options = { axis: (index % 4) - 1, ...cycle(DIRECTIONS, index >> 1) };
        t.agree('cumsum', laidOut(t.random.values([3, 5, 37], dtype), index), options);
      }
    });
    // The sums are kept in f32: in f16 they would stop at 2,048.
    t.agree('cumsum', filled([3000], 1, 'f16'));
    t.agree('cumsum', filled([0, 4], 1));
    // A total less its last term would lose the small ones.
    t.agree('cumsum', vector([1, 2, 1e30, 3]), { exclusive: true });
  },

  'gatherElements of each dtype, axis and view'(t) {
    LAYOUT_NAMES.slice(0, t.byDepth(3, 8)).forEach((_, index) => {
      const axis = (index % 4) - 1;
      for (const dtype of t.byDepth([cycle(DTYPES, index)], [cycle(DTYPES, index)], DTYPES)) {
        const indices = laidOut(picks(t, SHAPE.with(axis, cycle([9, 1, 4], index)), axis), index + 3);
        t.agree('gatherElements', laidOut(t.random.values(SHAPE, dtype), index), indices, { axis });
      }
    });
  },

  'scatterElements of each dtype, axis and view'(t) {
    LAYOUT_NAMES.slice(0, t.byDepth(3, 8)).forEach((_, index) => {
      const axis = (index % 4) - 1;
      const shape = SHAPE.with(axis, cycle([9, 1, 4], index));
      for (const dtype of t.byDepth([cycle(DTYPES, index)], [cycle(DTYPES, index)], DTYPES)) {
        const some = (extents) =>
          dtype === 'f16' ? t.random.integers(extents, dtype) : t.random.values(extents, dtype);
        const operands = [some(SHAPE), picks(t, shape, axis), some(shape)];
        scatterBothWays(t, ...operands.map((x, i) => laidOut(x, index + 3 * i)), axis);
      }
    });
  },

  'indices that are shorter on the other axes, unsigned, or none'(t) {
    const x = t.random.reals(SHAPE);
    const far = [0, 2, 2 ** 31, 2 ** 32 - 1];
    for (const [indices, axis] of [
      [picks(t, [2, 9, 4], 1), 1],
      [picks(t, [1, 1, 1], 0), undefined],
      [t.random.among([3, 5, 2], 'u32', far), 2],
      [t.random.among([3, 5, 2], 'i32', far), 2],
      [filled([3, 0, 7], 0, 'i32'), 1],
    ]) {
      t.agree('gatherElements', x, indices, { axis });
      scatterBothWays(t, x, indices, t.random.reals(indices.shape), axis);
    }
  },

  'rows as long as a vocabulary'(t) {
    const x = t.random.reals([2, 50257]);
    for (const count of t.byDepth([1, 70], [1, 70, 3000])) {
      const indices = plain([2, count], 'i32', () => t.random.pick([t.random.int(0, 50256), 7, -1]));
      t.agree('gatherElements', x, indices, { axis: -1 });
      scatterBothWays(t, x, indices, t.random.reals([2, count]), -1);
    }
    t.agree('gatherElements', x, t.random.integers(x.shape, 'i32', 0, 50256), { axis: 1 });
  },

  'of duplicates the last wins, and sums go in index order'(t) {
    scatterBothWays(t, vector([0, 0]), filled([300], 1, 'i32'), vector(range(300)), 0);
    scatterBothWays(t, vector([1, 1]), vector([0, 0, 0, 1, 1, 1], 'i32'), vector([1e9, -1e9, 3, 3, -1e9, 1e9]), 0);
  },

  'runs of equal indices that just miss, fill and cross the spans of a long row'(t) {
    for (const edges of t.byDepth(
      [[2047, 6145]],
      [
        [2047, 6145],
        [2048, 4096],
        [2049, 6143],
      ],
    )) {
      const column = (i) => edges.filter((edge) => i % 6200 >= edge).length;
      const indices = plain([2, 6200], 'i32', (i) => 2 - column(i));
      for (const dtype of t.byDepth(['f32'], ['f32', 'i32', 'i8']))
        scatterBothWays(t, t.random.integers([2, 4], dtype), indices, t.random.integers([2, 6200], dtype), 1);
    }
  },

  'scatterElements leaves its input as it was'(t) {
    const x = t.own(t.ctx.tensor([1, 2, 3]));
    t.expect(() => t.call('scatterElements', x, vector([1], 'i32'), vector([9])), vector([1, 9, 3]));
    t.expect(() => t.g.reshape(x, [3]), vector([1, 2, 3]));
  },

  refusals(t) {
    const EITHER = ['invalid-argument', 'shape-mismatch'];
    const { g } = t;
    const ones = (shape, dtype) => t.own(t.ctx.full(shape, 1, dtype));
    const [x, indices] = [ones([2, 3]), ones([2, 3], 'i32')];
    t.throws('invalid-argument', ['axis', 2], () => g.cumsum(x, { axis: 2 }));
    t.throws('invalid-argument', ['reverse'], () => g.cumsum(x, { reverse: 1 }));
    t.throws(EITHER, [], () => g.cumsum(ones([])));
    t.throws('invalid-argument', ['indices', 'f32'], () => g.gatherElements(x, x));
    t.throws('invalid-argument', ['axis', -3], () => g.gatherElements(x, indices, { axis: -3 }));
    t.throws(EITHER, ['[2,3]', '[3]'], () => g.gatherElements(x, ones([3], 'i32')));
    t.throws('shape-mismatch', ['[2,3]', '[2,4]'], () => g.gatherElements(x, ones([2, 4], 'i32')));
    t.throws(EITHER, [], () => g.gatherElements(ones([0, 3]), indices));
    t.throws('shape-mismatch', ['[2,3]', '[1,3]'], () => g.scatterElements(x, indices, ones([1, 3])));
    t.throws('invalid-argument', ['f32', 'i32'], () => g.scatterElements(x, indices, indices));
    t.throws('invalid-argument', ['reduction', 'mul'], () => g.scatterElements(x, indices, x, { reduction: 'mul' }));
  },
};
