// Short, strided and very long axes, each of which has kernels of its own, at the edges where one takes over.
import { cycle, laidOut, LAYOUTS } from '../inputs.js';
import { transpose } from '../reference/layout.js';
import { DTYPES, plain, range } from '../reference/plain.js';
import { eachVariant, onWasm } from '../tester.js';

const NORMS = ['softmax', 'layerNorm', 'rmsNorm'];
const FOLDS = ['sum', 'argmax', 'logSumExp', 'min', 'argmin', 'l1'];

const operandsFor = (t, op, shape) =>
  op === 'softmax'
    ? { scale: 0.35, mask: t.random.among(shape, 'f32', [0, 1, -Infinity]) }
    : { scale: t.random.reals(shape), ...(op === 'layerNorm' && { bias: t.random.reals(shape) }) };

export default {
  'reductions of short rows, narrow columns and small matrices': eachVariant('splits', async (t) => {
    const places = [
      ...[2, 3, 7, 8, 9, 95, 96, 97].map((length) => [[67, length], 1]),
      ...[2, 3, 7, 15, 16, 17].flatMap((width) => [255, 256, 257, 1100].map((length) => [[length, width], 0])),
      ...[2, 31, 32, 33, 300].map((length) => [[23, length, 3], 1]),
      [[4100, 2], 1],
      [[2, 4100], 0],
      [[1500, 2, 3], 1],
    ];
    for (const op of t.share(FOLDS, 1, 3, 6)) {
      // Few values, so that there are ties.
      for (const [shape, axis] of places) t.agree(op, t.random.integers(shape), { axis });
      for (const [shape, axis] of t.share(places, 0, 12)) t.agree(op, t.random.integers(shape, 'f16'), { axis });
      await t.settle();
    }
  }),

  'reductions across inputs so large that they are prefetched': onWasm(async (t) => {
    for (const width of t.byDepth([], [37], [37, 1023])) {
      t.agree('argmax', t.random.integers([2, Math.ceil(2 ** 20 / width), width], 'f32', -999, 999), { axis: 1 });
      await t.settle();
    }
    t.agree('sum', t.random.integers([2 ** 19 + 1, 4]), { axis: 0 });
  }),

  'any and all'(t) {
    for (const dtype of t.share(DTYPES, 1, 7)) {
      const isFloat = dtype.startsWith('f');
      const [zeros, others] = isFloat
        ? [
            [0, -0],
            [NaN, -Infinity, 6e-8, -1],
          ]
        : [[0], [1, 64]];
      for (const [op, usual, rare] of [
        ['any', zeros, others],
        ['all', others, zeros],
      ]) {
        for (const [shape, axis] of [
          [[9, 3], 1],
          [[3, 9], 0],
          [[9, 130], 1],
          [[700, 5], 0],
          [[3, 70_000], 1],
          [[2, 3]],
        ]) {
          const length = axis === undefined ? 6 : shape[axis];
          const x = plain(shape, dtype, () => t.random.pick(t.random.chance(0.7 / length) ? rare : usual));
          t.agree(op, x, { axis, keepDims: axis === 0 });
        }
        t.agree(op, plain([2, 0], dtype, []), { axis: 1 });
      }
    }
  },

  'softmax and the norms of short rows'(t) {
    for (const op of t.share(NORMS, 1, 3)) {
      [1, 2, 3, 5, 63, 64, 65].forEach((length, index) => {
        const rows = cycle([7, 8, 15, 16, 17, 33, 1100], index + NORMS.indexOf(op));
        t.agree(op, t.random.reals([rows, length]));
        t.agree(op, t.random.reals([1100, length]), operandsFor(t, op, cycle([[length], [1100, length]], index)));
        t.agree(op, t.random.reals([3, length, rows]), { axis: 1, ...operandsFor(t, op, [3, length, 1]) });
      });
      t.agree(op, t.random.reals([300, 5, 2], t.byDepth('f32', 'f16')), { axis: 1 });
    }
    t.agree('layerNorm', t.random.reals([40, 7], 'f32', 9998, 10002));
  },

  async 'softmax and the norms in passes'(t) {
    for (const op of t.share(NORMS, 1, 3)) {
      t.agree(op, t.random.reals([65, 505]), { axis: 0 });
      t.agree(op, LAYOUTS.columns(t.random.reals([3, 8, 1400])), operandsFor(t, op, [3, 1, 1400]));
      if (t.byDepth(true, false)) continue;
      t.agree(op, t.random.reals([11_000, 3], 'f16'), { axis: 0, ...operandsFor(t, op, [11_000, 1]) });
      t.agree(op, t.random.reals([2 ** 18 + 3]), operandsFor(t, op, [2 ** 18 + 3]));
      await t.settle();
    }
    // The columns are all masked, partly masked, and far from zero.
    const columns = [() => -Infinity, (i) => (i % 3 ? -Infinity : 1), () => 5000 + t.random.int(-9, 9)];
    t.agree(
      'softmax',
      plain([11_000, 3], 'f32', (i) => cycle(columns, i)(Math.floor(i / 3))),
      { axis: 0 },
    );
    t.agree('layerNorm', t.random.reals([11_000, 3], 'f32', 9998, 10002), { axis: 0 });
  },

  'transposed and broadcast operands'(t) {
    const sides = [2, 3, 5, 63, 64, 65, 130];
    sides.forEach((rows, index) => {
      for (const columns of sides) {
        const x = t.random.values([2, columns, rows], t.byDepth('f32', cycle(['f32', 'u8', 'i32', 'f16'], index)));
        t.agree('reshape', transpose(x, [0, 2, 1]), [-1]);
      }
      const x = t.random.reals([700, rows]);
      for (const shape of [[rows], [700, 1]]) t.agree('sub', x, t.random.reals(shape));
      t.agree('sub', transpose(x), t.random.reals([rows, 1]));
      t.agree('concat', [x, t.random.reals([700, 1]), laidOut(x, index)], { axis: 1 });
    });
  },

  'transposed copies whose rows end around a stripe'(t) {
    // A stripe is 256 bytes of the result, and rows of over two are done in stripes.
    for (const [dtype, stripe] of t.byDepth([['f32', 64]], Object.entries({ f32: 64, f16: 128, u8: 256 }))) {
      [2 * stripe, 2 * stripe + 1, 3 * stripe - 1, 3 * stripe, 3 * stripe + 2].forEach((length, index) => {
        const x = t.random.values([3, length, cycle([2, 5, 17], index)], dtype);
        t.agree('reshape', transpose(x, [0, 2, 1]), [-1]);
        t.agree('reshape', transpose(x, [2, 0, 1]), [-1]);
        t.agree('maximum', t.random.values([3, x.shape[2], length], dtype), LAYOUTS.columns(transpose(x, [0, 2, 1])));
      });
    }
    const x = LAYOUTS.columns(t.random.reals([7, 132]));
    t.agree('concat', [t.random.reals([7, 8]), x, x], { axis: 1 });
  },

  async 'concat of thin parts, small and large'(t) {
    for (const rows of t.byDepth([1023], [1023, 2 ** 20 / 8 - 1, 2 ** 20 / 8 + 1])) {
      const parts = [1, 2, 0, 4, 1].map((width, index) => laidOut(t.random.reals([1, rows, width]), index));
      t.agree('concat', parts, { axis: 2 });
      await t.settle();
    }
    const bytes = range(5).map(() => t.random.values([t.byDepth(99, 104_859), 1, 2], 'u8'));
    t.agree('concat', bytes, { axis: 1 });
  },

  'gather of short rows and of single elements'(t) {
    [1, 3, 4, 5].forEach((width, index) => {
      const x = laidOut(t.random.values([3, 50, width], t.byDepth('f32', cycle(['f32', 'f16', 'i8'], index))), index);
      t.agree('gather', x, t.random.integers([1100], 'i32', -50, 49), { axis: 1 });
      t.agree('gather', t.random.reals([400, 9]), t.random.integers([width], 'i32', -9, 8), { axis: 1 });
    });
    // On wasm, up to 1,024 indices are resolved once for all the rows. The first shape is shared among threads.
    t.byDepth(
      [[5, 1025]],
      [
        [40_001, 7],
        [3, 513],
        [5, 1024],
        [5, 1025],
      ],
    ).forEach(([rows, count], index) => {
      const x = laidOut(t.random.values([rows, 9], t.byDepth('f32', cycle(['f32', 'f16', 'u8'], index))), index + 1);
      t.agree('gather', x, t.random.integers([count], 'i32', -9, 8), { axis: 1 });
    });
  },

  async 'topK of short rows, and of rows that are split'(t) {
    t.byDepth([2, 5], [2, 5, 127, 128, 129]).forEach((length, index) => {
      for (const k of t.byDepth([2], [1, 2, length])) {
        t.agree('topK', t.random.integers([cycle([1100, 3, 21], index), length]), k, { largest: k !== 2 });
      }
    });
    t.agree('topK', t.random.integers([5, 30], 'i8'), 3, { axis: 0 });
    if (t.byDepth(true, false)) return;
    for (const [shape, k] of [
      [[2, 2 ** 18 + 1], 7],
      [[2, 40_000], 2 ** 14 + 5],
      [[2 ** 14 + 1], 2 ** 14 + 1],
      [[70_000], 70_000],
    ]) {
      t.agree('topK', t.random.integers(shape, 'f32', -999, 999), k);
      await t.settle();
    }
  },

  'maxPool2d of a whole image'(t) {
    for (const index of range(t.byDepth(2, 8))) {
      const window = cycle(
        [
          [7, 7],
          [1, 3],
          [12, 9],
        ],
        index,
      );
      t.agree('maxPool2d', laidOut(t.random.reals([2, 5, ...window]), index), { window });
    }
  },

  'batches of tiny products'(t) {
    const shapes = [
      [1, 1, 1],
      [2, 2, 2],
      [3, 3, 3],
      [4, 4, 1],
      [16, 9, 16],
      [17, 4, 5],
      [1, 5, 9],
      [6, 8, 7],
      [4, 24, 4],
      [4, 25, 4],
    ];
    shapes.forEach(([m, k, n], index) => {
      const [a, b] = [
        [2, 150, m, k],
        [150, k, n],
      ].map((shape) => t.random.integers(shape));
      t.agree('matmul', a, b);
      t.agree('matmul', laidOut(a, index), laidOut(b, index + 1));
      t.agree('matmul', t.random.integers(a.shape, 'f16'), b);
      t.agree('matmul', a, b, { bias: t.random.integers([n]), activation: 'relu' });
    });
  },
};
