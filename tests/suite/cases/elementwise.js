// Elementwise operations with broadcasting, casts, quantize and dequantize.
import { cycle, laidOut, LAYOUT_NAMES, LONG_EDGES } from '../inputs.js';
import { BINARY, UNARY } from '../reference/elementwise.js';
import { broadcastTo } from '../reference/layout.js';
import { DTYPES, INTEGERS, plain, range, RANGES, vector } from '../reference/plain.js';

const INTEGER_BINARY = ['add', 'sub', 'mul', 'div', 'mod', 'fmod', 'maximum', 'minimum'];
const INTEGER_UNARY = ['neg', 'abs', 'relu', 'relu6', 'floor', 'ceil', 'round', 'sign'];
const BROADCASTS = [
  [[], []],
  [[5], []],
  [[], [9]],
  [
    [7, 1],
    [1, 9],
  ],
  [[6, 33], [33]],
  [
    [6, 32],
    [6, 1],
  ],
  [[1], [4, 3]],
  [[130, 3], [3]],
  [
    [2, 3, 4, 5],
    [3, 1, 1],
  ],
  [
    [2, 1, 4, 1],
    [3, 1, 8],
  ],
  [
    [0, 3],
    [1, 3],
  ],
  [
    [2, 1, 2, 1, 2, 1, 2, 1],
    [3, 1, 3, 1, 3, 1, 3],
  ],
];

const crossed = (left, right) => left.flatMap((a) => right.map((b) => [a, b]));
/** All pairs, or where pipelines are dear, enough of them to meet each item of both lists. */
const paired = (t, left, right) =>
  t.byDepth(true, true, false)
    ? range(Math.max(left.length, right.length)).map((i) => [cycle(left, i), cycle(right, i)])
    : crossed(left, right);

export default {
  'each function'(t) {
    for (const dtype of t.byDepth(['f32'], ['f32', 'f16'])) {
      const input = (op, index) =>
        laidOut(t.random.reals([3, 67], dtype, ['log', 'sqrt'].includes(op) ? 0.01 : -8, 8), index);
      Object.keys(UNARY).forEach((op, index) => t.agree(op, input(op, index)));
      for (const approximate of [undefined, 'none', 'tanh']) t.agree('gelu', input('gelu', 0), { approximate });
    }
  },

  'functions that level off, far out'(t) {
    const x = vector([20, 50, 89, 200, 1e4, 1e12].flatMap((value) => [value, -value]));
    for (const op of ['sigmoid', 'silu', 'tanh', 'gelu', 'relu6', 'erf', 'atan', 'softplus', 'elu', 'hardSwish'])
      t.agree(op, x);
    t.agree('gelu', x, { approximate: 'tanh' });
    t.agree('exp', vector([0, 80, -80, -200, -1e30]));
  },

  'each binary operation'(t) {
    for (const dtypes of t.byDepth(
      [['f32', 'f32']],
      [
        ['f32', 'f32'],
        ['f16', 'f16'],
      ],
      crossed(['f32', 'f16'], ['f32', 'f16']),
    )) {
      for (const op of Object.keys(BINARY)) {
        const [a, b] = [
          t.random.reals([5, 13], dtypes[0], op === 'pow' ? 0.1 : -3, 3),
          t.random.reals([13], dtypes[1], 0.25, 3),
        ];
        for (const operands of [
          [a, b],
          [b, a],
          [a, 1.5],
          [0.75, a],
        ])
          t.agree(op, ...operands);
      }
    }
    t.agree('sub', t.random.reals([7], 'f16'), t.random.reals([7]));
  },

  'pow of zero and of negative numbers'(t) {
    t.agree('pow', plain([4, 1], 'f32', [-3, -1, -0.5, 2]), vector([-3, -2, -1, 0, 1, 2, 3, 4]));
    t.agree('pow', vector([0]), vector([0, 1, 2, 0.5]));
    t.agree('pow', t.random.reals([9], 'f32', -3, -1), 2);
  },

  'lengths at every edge'(t) {
    [...LONG_EDGES, 200003].forEach((length, index) => {
      const dtype = cycle(['f32', 'f16', 'f32', 'u8'], index >> 1);
      t.agree('sub', t.random.values([length], dtype), t.random.values([length], dtype));
      t.agree('neg', t.random.values([length], dtype));
    });
    t.agree('sub', t.random.reals([301, 403]), t.random.reals([403]));
    t.agree('sub', t.random.reals([301, 1]), laidOut(t.random.reals([301, 403]), 1));
  },

  'broadcasting and views'(t) {
    for (const dtype of t.byDepth(['f32'], ['f32', 'i8'], DTYPES)) {
      BROADCASTS.forEach(([left, right], index) => {
        const [a, b] = [t.random.values(left, dtype), t.random.values(right, dtype)];
        t.agree('sub', a, b);
        if (left.length < 8) t.agree('sub', laidOut(b, index), laidOut(a, index + 3));
      });
      for (const [i, j] of crossed(range(LAYOUT_NAMES.length), [0, 4, 5])) {
        t.agree('sub', laidOut(t.random.values([2, 5, 12], dtype), i), laidOut(t.random.values([5, 12], dtype), j));
      }
      t.agree('neg', broadcastTo(t.random.values([3, 1], dtype), [2, 3, 5]));
    }
  },

  'integers wrap'(t) {
    for (const [op, dtype] of paired(t, INTEGER_BINARY, INTEGERS)) {
      const x = t.random.values([5, 37], dtype);
      t.agree(op, x, t.random.values([37], dtype));
      t.agree(op, x, RANGES[dtype][1]);
      t.agree(op, RANGES[dtype][0], x);
    }
    for (const [op, dtype] of paired(t, INTEGER_UNARY, INTEGERS)) t.agree(op, t.random.values([71], dtype));
  },

  'casts between dtypes'(t) {
    for (const [from, to] of t.byDepth(
      DTYPES.map((dtype, i) => [dtype, cycle(DTYPES, i + 3)]),
      DTYPES.flatMap((dtype, i) => [1, 4].map((step) => [dtype, cycle(DTYPES, i + step)])),
      crossed(DTYPES, DTYPES),
    )) {
      const x = from in RANGES ? t.random.values([3, 23], from) : t.random.reals([3, 23], from, -300, 300);
      t.agree('cast', laidOut(x, t.random.int(0, 7)), to);
    }
  },

  'casts to integers truncate and saturate'(t) {
    const edges = [
      0.99,
      1.5,
      127.9,
      128,
      129,
      255.5,
      256,
      32767.5,
      32769,
      2 ** 31 - 128,
      2 ** 31,
      2 ** 32 - 256,
      2 ** 32,
      3e38,
      Infinity,
    ];
    const values = [NaN, ...edges, ...edges.map((value) => -value)];
    for (const [from, to] of paired(t, ['f32', 'f32', 'f32', 'f32', 'f16'], INTEGERS))
      t.agree('cast', vector(values, from), to);
  },

  'casts to f16 round to even'(t) {
    const ties = [2049, 2051, 1 + 2 ** -11, 1 + 3 * 2 ** -11, 2 ** -25, 3 * 2 ** -25, 2 ** -14 - 2 ** -25, 65520];
    const values = ties.flatMap((tie) => [tie, -tie, tie * (1 + 2 ** -23), tie * (1 - 2 ** -23)]);
    const x = vector([
      ...values,
      NaN,
      Infinity,
      -Infinity,
      1e-30,
      1e30,
      ...range(2000).map(() => 2 ** t.random.real(-26, 17)),
    ]);
    t.agree('cast', x, 'f16');
    t.agree('cast', vector([NaN, Infinity, -Infinity, 65504, 2 ** -14], 'f16'), 'f32');
  },

  quantize(t) {
    for (const dtype of ['u8', 'i8']) {
      const x = t.random.reals([5, 27], 'f32', -9, 9);
      t.agree('quantize', x, { scale: 0.05, dtype });
      t.agree(
        'quantize',
        plain([41], 'f32', (i) => i - 20),
        { scale: 2, zeroPoint: 11, dtype },
      );
      t.agree('quantize', vector([1e9, -1e9, 1e30, -1e30]), { scale: 0.5, zeroPoint: 3, dtype });
      [[27], [5, 1], []].forEach((shape, index) => {
        const options = {
          scale: t.random.reals(shape, 'f32', 0.02, 0.2),
          zeroPoint: t.random.values(shape, dtype),
          dtype,
        };
        t.agree('quantize', laidOut(x, index + 1), options);
      });
    }
    t.agree('quantize', t.random.reals([3, 7], 'f16'), {
      scale: 0.01,
      zeroPoint: t.random.integers([7], 'i32', -300, 300),
      dtype: 'i8',
    });
  },

  dequantize(t) {
    for (const dtype of ['u8', 'i8']) {
      const x = t.random.values([5, 27], dtype);
      t.agree('dequantize', x, { scale: 0.05 });
      t.agree('dequantize', x, { scale: 0.05, zeroPoint: 200 });
      [[27], [5, 1], []].forEach((shape, index) => {
        t.agree('dequantize', laidOut(x, index + 1), {
          scale: t.random.reals(shape),
          zeroPoint: t.random.values(shape, dtype),
        });
      });
    }
    t.agree('dequantize', t.random.integers([9], 'i32', -1e6, 1e6), { scale: 0.001 });
  },
};
