// matmul of tensors, in every kernel variant. Inputs are small integers, so that most results must be exact.
import { cycle, edgeShapes, laidOut, LAYOUT_NAMES, LAYOUTS } from '../inputs.js';
import { ACTIVATIONS } from '../reference/elementwise.js';
import { broadcastTo, slice, transpose } from '../reference/layout.js';
import { filled } from '../reference/plain.js';
import { eachVariant, onWasm } from '../tester.js';

/** How a and b lie in memory. */
const ORDERS = [
  ['rows', 'rows'],
  ['rows', 'columns'],
  ['columns', 'rows'],
  ['columns', 'columns'],
];
const MIXED_DTYPES = [
  ['f16', 'f16'],
  ['f32', 'f16'],
  ['f16', 'f32'],
];

function product(t, [m, k, n], { order = ORDERS[0], dtypes = ['f32', 'f32'], options } = {}) {
  const [a, b] = [
    [m, k],
    [k, n],
  ].map((shape, side) => LAYOUTS[order[side]](t.random.integers(shape, dtypes[side])));
  t.agree('matmul', a, b, options);
}

/** A sweep of `shapes`, in as many memory orders as the depth allows. */
const sweep = (shapesOf) =>
  eachVariant('product', async (t) => {
    for (const order of t.share(ORDERS, 1, 1, 2, 4)) {
      for (const shape of shapesOf(t)) product(t, shape, { order });
      await t.settle();
    }
  });

/** Few rows, ragged tiles, whole tiles and a long K: a shape for each kind of kernel. */
const KINDS = [
  [1, 37, 21],
  [3, 64, 32],
  [19, 23, 35],
  [32, 32, 64],
  [5, 1500, 6],
];

export default {
  'sizes at every edge': sweep((t) =>
    edgeShapes([
      [5, 7],
      [8, 4],
      [1, 9],
      [13, 1],
      [4, 12],
    ]).filter((_, i) => i % t.byDepth(2, 1) === 0),
  ),

  'several tiles each way': sweep((t) => [
    [65, 33, 129],
    [128, 64, 128],
    [132, 36, 68],
    ...t.byDepth(
      [],
      [[129, 65, 257]],
      [
        [129, 257, 131],
        [260, 516, 36],
      ],
      [
        [257, 129, 259],
        [260, 516, 132],
        [515, 35, 513],
      ],
    ),
  ]),

  'few rows or columns': sweep((t) => [
    ...[1, 2, 3, 4, 5, 8, 16].flatMap((m) => [
      [m, 67, 131],
      [m, 128, 68],
    ]),
    [131, 67, 1],
    [68, 128, 2],
    [1, 1025, 130],
    [1, 3, 4100],
    ...t.byDepth(
      [],
      [],
      [
        [1, 516, 1028],
        [1027, 515, 1],
      ],
    ),
  ]),

  // wasm reads B in place for up to 14 rows, packs it shallow for up to 128, and stages A in 48s.
  'each way of blocking B': sweep((t) =>
    t.byDepth(
      [[14, 25, 300]],
      [
        ...[1, 2, 3, 5, 7, 13, 14, 15].map((m, i) => [m, cycle([23, 24, 25, 37], i), 299 + i]),
        ...[47, 48, 49].map((m) => [m, 257, 33]),
        ...[128, 129].map((m) => [m, 1025, 9]),
        ...[1023, 1024].map((k) => [129, k, 9]),
        [130, 1025, 65],
        ...[1031, 1032, 1033].map((m) => [m, 3, 17]),
        ...[1023, 1024, 1025].map((n) => [7, 6, n]),
      ],
    ),
  ),

  async 'a B that is wide and deep, with few rows'(t) {
    const size = t.byDepth(70, 4100);
    for (const [op, dtype, result] of [
      ['matmul', 'f32', 'f32'],
      ['matmulInteger', 'u8', 'i32'],
    ]) {
      const b = t.own(t.ctx.full([size, size], 1, dtype));
      for (const m of [1, 3, 5]) {
        for (const view of [b, t.own(t.g.transpose(b))]) {
          t.expect(() => t.g[op](t.ctx.full([m, size], 1, dtype), view), filled([m, size], size, result));
        }
      }
      await t.settle();
    }
  },

  'small outputs with a long K': sweep((t) => [
    [1, 20000, 1],
    [3, 8191, 5],
    [8, 8192, 8],
    [17, 4099, 9],
    ...t.byDepth(
      [],
      [],
      [
        [2, 70001, 3],
        [33, 5000, 36],
      ],
    ),
  ]),

  views: eachVariant('product', (t) => {
    const [[aOrder, bOrder]] = t.share(ORDERS, 1);
    const sameOrder = { rows: ['shifted', 'gaps', 'aligned'], columns: ['columnGaps'] };
    const [left, right] = [aOrder, bOrder].map((order) => t.byDepth(sameOrder[order], sameOrder[order], LAYOUT_NAMES));
    left.forEach((a, i) =>
      right.forEach((b, j) => {
        for (const shape of [cycle(KINDS, i + j), cycle(KINDS, i + j + 2)]) product(t, shape, { order: [a, b] });
      }),
    );
  }),

  'broadcast operands'(t) {
    for (const [m, k, n] of KINDS) {
      const [a, b] = [t.random.integers([m, k]), t.random.integers([k, n])];
      for (const shape of [[1, k], [m, 1], []]) t.agree('matmul', broadcastTo(t.random.integers(shape), [m, k]), b);
      for (const shape of [[1, n], [k, 1], []]) t.agree('matmul', a, broadcastTo(t.random.integers(shape), [k, n]));
    }
  },

  batches: eachVariant('product', (t) => {
    const [order] = t.share(ORDERS, 1);
    const batches = [
      [[3], [3]],
      [[3], []],
      [[], [2]],
      [
        [2, 1],
        [1, 3],
      ],
      [[2, 3], [3]],
      [[0], [1]],
      [
        [2, 1, 2, 1, 1, 2],
        [2, 1, 1, 2, 1],
      ],
    ];
    batches.forEach(([left, right], index) => {
      for (const [m, k, n] of [cycle(KINDS, index), [2, 3, 2]]) {
        const [a, b] = [t.random.integers([...left, m, k]), t.random.integers([...right, k, n])];
        t.agree('matmul', LAYOUTS[order[0]](a), LAYOUTS[order[1]](b));
      }
    });
  }),

  'batches that are views'(t) {
    const heads = () => transpose(t.random.integers([2, 9, 3, 8]), [0, 2, 1, 3]);
    t.agree('matmul', heads(), heads(), { transposeB: true, alpha: 0.25 });
    t.agree('matmul', t.random.integers([2, 3, 9, 9]), heads());
    t.agree('matmul', slice(t.random.integers([3, 7, 5]), { axis: 1, start: 2 }), t.random.integers([5, 6]));
    t.agree('matmul', broadcastTo(t.random.integers([4, 5]), [3, 4, 5]), t.random.integers([5, 6]));
    LAYOUT_NAMES.forEach((_, i) =>
      t.agree('matmul', laidOut(t.random.integers([2, 3, 5, 7]), i), laidOut(t.random.integers([3, 7, 6]), i + 3)),
    );
  },

  '1-D operands'(t) {
    for (const k of [0, 1, 5, 64, 1025]) {
      const pairs = [
        [[k], [k]],
        [[k], [k, 7]],
        [[7, k], [k]],
        [[k], [2, k, 3]],
        [[2, 3, k], [k]],
      ];
      for (const [a, b] of pairs) t.agree('matmul', t.random.integers(a), t.random.integers(b));
    }
    t.agree('matmul', t.random.integers([5]), t.random.integers([5, 7]), { bias: t.random.integers([7]) });
    t.agree('matmul', t.random.integers([7, 5]), t.random.integers([5]), { bias: t.random.integers([7]) });
    t.agree('matmul', t.random.integers([2, 7, 5]), t.random.integers([5]), { c: t.random.integers([2, 1]) });
  },

  'transposeA and transposeB'(t) {
    for (const [m, k, n] of KINDS) {
      for (const [transposeA, transposeB] of [
        [true, false],
        [false, true],
        [true, true],
      ]) {
        const [a, b] = [
          t.random.integers(transposeA ? [2, k, m] : [m, k]),
          t.random.integers(transposeB ? [n, k] : [k, n]),
        ];
        t.agree('matmul', a, b, { transposeA, transposeB });
      }
    }
  },

  'alpha, beta, c and bias': eachVariant('product', (t) => {
    const [order] = t.share(ORDERS, 1);
    for (const shape of [...KINDS, [4, 0, 5]]) {
      const [m, , n] = shape;
      const some = (...extents) => t.random.integers(extents);
      const epilogues = [
        { alpha: -0.5, beta: 2, c: some(m, n), bias: some(n) },
        { bias: some(m, 1) },
        { c: LAYOUTS.columnGaps(some(m, n)), bias: some() },
        { alpha: 0, c: some(1, n), beta: -1 },
        { beta: 0, c: filled([m, n], NaN), bias: LAYOUTS.shifted(some(n)) },
        { alpha: 3, beta: 5 },
        { bias: LAYOUTS.spaced(some(m, n)) },
      ];
      for (const options of t.share(epilogues, 2, 4, 7)) product(t, shape, { order, options });
    }
  }),

  'c and bias in batches'(t) {
    for (const [m, k, n] of KINDS) {
      for (const b of [
        [k, n],
        [3, k, n],
      ]) {
        for (const [c, bias] of [
          [[2, 3, m, n], [n]],
          [
            [2, 1, 1, n],
            [3, m, 1],
          ],
          [
            [m, n],
            [3, 1, 1],
          ],
        ]) {
          const options = { c: t.random.integers(c), bias: t.random.integers(bias), beta: 0.5 };
          t.agree('matmul', t.random.integers([2, 3, m, k]), t.random.integers(b), options);
        }
      }
    }
  },

  'each activation'(t) {
    for (const activation of Object.keys(ACTIVATIONS)) {
      for (const shape of t.byDepth([KINDS[0]], KINDS.slice(0, 3), [...KINDS, [3, 0, 2]])) {
        product(t, shape, { options: { activation, alpha: 0.125, bias: t.random.integers([shape[2]]) } });
      }
    }
  },

  // An activation applied to a partial sum, or f16 rounding of one, shows where K spans several blocks.
  'f16 and an activation': eachVariant('product', (t) => {
    const activations = t.share(Object.keys(ACTIVATIONS), 1, 1, 3, 2);
    t.share(MIXED_DTYPES, 1, 1, 3, 2).forEach((dtypes, index) => {
      for (const shape of t.byDepth([KINDS[2]], KINDS, [...KINDS, [70, 530, 67], [70, 530, 66], [3, 9000, 6]])) {
        const bias = t.random.integers([shape[2]], dtypes[1]);
        product(t, shape, {
          dtypes,
          order: cycle(ORDERS, index),
          options: { activation: activations[index], alpha: 0.125, bias },
        });
      }
    });
  }),

  'f16 at every edge'(t) {
    edgeShapes([
      [5, 7],
      [8, 4],
      [1, 9],
    ]).forEach((shape, index) => {
      const order = t.byDepth(ORDERS[0], ORDERS[0], [cycle(LAYOUT_NAMES, index), cycle(LAYOUT_NAMES, index >> 3)]);
      product(t, shape, { dtypes: t.byDepth(MIXED_DTYPES[0], MIXED_DTYPES[0], cycle(MIXED_DTYPES, index)), order });
    });
  },

  'f16 operands that are used often enough to be widened first': onWasm((t) => {
    [383, 384].forEach((side, index) => {
      for (const dtypes of MIXED_DTYPES) {
        product(t, [side, 5, 9], { dtypes, order: ORDERS[index] });
        product(t, [9, 5, side], { dtypes, order: ORDERS[index + 1] });
      }
    });
    const [a, b] = [t.random.integers([2, 1, 384, 3], 'f16'), t.random.integers([2, 3, 384], 'f16')];
    t.agree('matmul', a, b);
    t.agree('matmul', broadcastTo(a, [2, 2, 384, 3]), b);
  }),

  'real numbers, with the same bits each time': eachVariant('product', async (t) => {
    const [order] = t.share(ORDERS, 1);
    const repeat = async ([m, k, n]) => {
      const operands = [
        [m, k],
        [k, n],
      ].map((shape, side) => LAYOUTS[order[side]](t.random.reals(shape)));
      t.agree('matmul', ...operands);
      await t.repeats('matmul', ...operands);
    };
    await Promise.all([...KINDS, [4, 9000, 4], t.byDepth([33, 70, 40], [33, 70, 40], [150, 300, 140])].map(repeat));
  }),
};
