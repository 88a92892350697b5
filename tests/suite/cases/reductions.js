// Reductions, argmax and argmin, in every kernel variant.
import { cycle, laidOut, LAYOUT_NAMES, LONG_EDGES, TILE_EDGES } from '../inputs.js';
import { broadcastTo } from '../reference/layout.js';
import { filled, INTEGERS, plain, range } from '../reference/plain.js';
import { REDUCTIONS } from '../reference/reductions.js';
import { eachVariant } from '../tester.js';

const FOLDS = Object.keys(REDUCTIONS);
const ARGS = ['argmax', 'argmin'];
const ORDERED = ['max', 'argmax', 'min', 'argmin', 'maxAbs'];
const INTEGER_OPS = ['sum', 'argmax', 'min', 'prod', 'l1', 'max', 'sumSquare', 'argmin', 'maxAbs'];

/** Values for which one element missed or read twice shows, and no result overflows. */
function inputFor(t, op, shape, dtype = 'f32') {
  if (op === 'prod') return plain(shape, dtype, (i) => (i < 8 ? t.random.pick([2, -0.5, 3]) : t.random.pick([1, -1])));
  if (ORDERED.includes(op)) return t.random.reals(shape, dtype, -100, 100);
  return t.random.among(shape, dtype, [-3, -2, -1, 1, 2, 3]);
}

/** [shape, axis] for an axis of `length` that is contiguous, outermost, and in the middle. */
const placements = (length, across = 3) => [
  [[across, length], 1],
  [[length, across + 1], 0],
  [[2, length, across], 1],
];

/** A sum and an argmax always, since they may be separate kernels; the other operations in turn. */
const operations = (t) => ['sum', 'argmax', ...t.share([...FOLDS.filter((op) => op !== 'sum'), 'argmin'], 0, 2, 10, 4)];

export default {
  'reduced lengths at every edge': eachVariant('reduce', async (t) => {
    for (const [turn, op] of operations(t).entries()) {
      LONG_EDGES.forEach((length, index) => {
        if (length === 0 && ARGS.includes(op)) return;
        const places = placements(length, cycle([3, 1, 4], index));
        for (const [shape, axis] of turn < t.byDepth(0, 1, 2) ? places : [cycle(places, index + turn)]) {
          t.agree(op, inputFor(t, op, shape), { axis });
        }
      });
      await t.settle();
    }
  }),

  'numbers of outputs at every edge': eachVariant('reduce', (t) => {
    TILE_EDGES.forEach((count, index) => {
      const [op, length] = [cycle(operations(t), index), cycle([5, 1, 8, 33, 2], index)];
      t.agree(op, inputFor(t, op, [count, length]), { axis: 1 });
      t.agree(op, inputFor(t, op, [length, count]), { axis: 0 });
    });
  }),

  'long axes': eachVariant('reduce', async (t) => {
    for (const [turn, op] of operations(t).entries()) {
      const [shape, axis] = cycle(placements(t.byDepth(9001, 20001, 40003), 2), turn);
      t.agree(op, inputFor(t, op, shape), { axis });
      t.agree(op, inputFor(t, op, [t.byDepth(16385, 40001, turn < 2 ? 300007 : 70001)]));
      await t.settle();
    }
  }),

  'any set of axes': eachVariant('reduce', (t) => {
    const shape = [3, 4, 1, 5, 6];
    for (const set of range(32)) {
      const axis = t.random
        .shuffled(range(5).filter((one) => (set >> one) & 1))
        .map((one) => (t.random.chance() ? one : one - 5));
      const op = cycle(
        operations(t).filter((name) => !ARGS.includes(name)),
        set,
      );
      t.agree(op, inputFor(t, op, shape), { axis, keepDims: set % 3 === 0 });
    }
    t.agree('sum', t.random.integers([2, 3, 2, 3, 2, 3, 2, 3]), { axis: [0, 2, 4, 6] });
    t.agree('sum', t.random.integers([70, 5, 130]), { axis: [0, 2] });
  }),

  views: eachVariant('reduce', (t) => {
    LAYOUT_NAMES.forEach((_, layout) => {
      [undefined, 0, 1, -1].forEach((axis, index) => {
        for (const op of ['argmax', cycle(operations(t).toSpliced(1, 1), layout + index)]) {
          t.agree(op, laidOut(inputFor(t, op, [3, 12, cycle([37, 40], index)]), layout), {
            axis,
            keepDims: layout % 2 === 0,
          });
        }
      });
    });
    for (const axis of [undefined, 0, 1, 2]) {
      for (const op of ['sum', 'argmax']) t.agree(op, broadcastTo(t.random.integers([5, 1]), [3, 5, 70]), { axis });
    }
  }),

  'each element alone, scalars and nothing'(t) {
    for (const op of FOLDS) {
      t.agree(op, t.random.reals([2, 3]), { axis: [] });
      t.agree(op, t.random.reals([]));
      t.agree(op, filled([0], 1));
      t.agree(op, filled([2, 0, 3], 1), { axis: 1, keepDims: true });
      t.agree(op, filled([0, 3], 1), { axis: 1 });
    }
    for (const op of ARGS) {
      t.agree(op, t.random.reals([]));
      t.agree(op, filled([0, 3], 1), { axis: 1 });
    }
    for (const op of ['sum', 'prod']) t.agree(op, filled([0, 2], 1, 'i8'), { axis: 0 });
  },

  'NaN, infinities and ties': eachVariant('reduce', (t) => {
    for (const op of t.share(ORDERED, 2, 2, 5)) {
      for (const length of [1, 4, 37, 300, 9000]) {
        const rowsOf = [
          () => t.random.int(-2, 2),
          () => (t.random.chance(3 / length) ? NaN : t.random.int(-9, 9)),
          (i) => (i === length - 1 ? NaN : t.random.pick([Infinity, -Infinity, 1])),
          (i) => (i === 0 ? NaN : i),
          () => -Infinity,
          () => Infinity,
          () => NaN,
          (i) => (i < length / 2 ? 0 : t.random.pick([Infinity, -Infinity])),
          (i) => (i % 2 ? 0 : -0),
          (i) => -1 - i,
          (i) => 1 + i,
        ];
        const count = rowsOf.length;
        t.agree(
          op,
          plain([count, length], 'f32', (i) => rowsOf[Math.floor(i / length)](i % length)),
          { axis: 1 },
        );
        t.agree(
          op,
          plain([length, count], 'f32', (i) => rowsOf[i % count](Math.floor(i / count))),
          { axis: 0 },
        );
      }
    }
  }),

  'logSumExp far from zero': eachVariant('reduce', (t) => {
    for (const centre of [-1000, 1000]) {
      for (const [shape, axis] of placements(t.byDepth(70, 5000)))
        t.agree('logSumExp', t.random.reals(shape, 'f32', centre - 50, centre + 50), { axis });
    }
  }),

  f16: eachVariant('reduce', (t) => {
    for (const op of t.share([...FOLDS, ...ARGS], 1, 2, 12, 3)) {
      [1, 7, 64, 1025].forEach((length, index) => {
        for (const [shape, axis] of placements(length))
          t.agree(op, laidOut(inputFor(t, op, shape, 'f16'), index), { axis });
      });
    }
  }),

  integers: eachVariant('reduce', (t) => {
    const pairs = range(INTEGER_OPS.length * INTEGERS.length).map((i) => [cycle(INTEGER_OPS, i), cycle(INTEGERS, i)]);
    for (const [op, dtype] of t.share(pairs, 1, 5, 45, 10)) {
      [1, 7, 66, 4099].forEach((length, index) => {
        const [shape, axis] = cycle(placements(length), index + 2);
        const x = t.random.values(shape, dtype);
        // Odd factors keep a wrapping product from reaching 0, and -2^31 has no magnitude in i32.
        if (op === 'prod' || op === 'maxAbs')
          x.data = plain(
            shape,
            dtype,
            x.data.map((value) => value | 1),
          ).data;
        t.agree(op, laidOut(x, index), { axis });
      });
    }
  }),

  async 'sums of 2^25 values of one sign'(t) {
    const [count, period] = [2 ** 25, 2 ** 12];
    const data = new Float32Array(count).fill(0.1);
    for (let i = 0; i < count; i += period) data[i] = 0.7;
    const [small, large] = [data[1], data[0]];
    const total = (length, larges, power = 1) => (length - larges) * small ** power + larges * large ** power;
    const close = (shape, values) => ({
      shape,
      dtype: 'f32',
      data: values,
      slack: values.map((value) => 1e-4 * value),
    });
    const x = t.own(t.ctx.tensor(data));
    const larges = count / period;
    t.expect(() => t.g.sum(x), close([], [total(count, larges)]));
    if (t.byDepth(true, false)) return;
    t.expect(
      () => t.g.sum(t.g.reshape(x, [-1, 2]), { axis: 0 }),
      close([2], [total(count / 2, larges), total(count / 2, 0)]),
    );
    if (t.byDepth(true, true, false)) return;
    t.expect(() => t.g.mean(x), close([], [total(count, larges) / count]));
    t.expect(() => t.g.sumSquare(x), close([], [total(count, larges, 2)]));
    t.expect(() => t.g.sum(t.g.transpose(t.g.reshape(x, [-1, 4]))), close([], [total(count, larges)]));
    t.expect(() => t.g.sum(t.g.broadcastTo(t.ctx.tensor(small), [count])), close([], [total(count, 0)]));
  },

  'real numbers, with the same bits each time': eachVariant('reduce', async (t) => {
    const repeat = ([shape, axis]) => {
      const x = t.random.reals(shape);
      t.agree('sum', x, { axis });
      return t.repeats('sum', x, { axis });
    };
    await Promise.all(placements(t.byDepth(5001, 20001, 60001)).map(repeat));
  }),
};
