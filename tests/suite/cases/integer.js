// matmulInteger, which must equal the reference bit for bit, and matmul with compute: 'int8'.
import { cycle, edgeShapes, laidOut, LAYOUT_NAMES, LAYOUTS } from '../inputs.js';
import { filled, INTEGERS, plain, RANGES, vector } from '../reference/plain.js';
import { eachVariant, onGpu, onWasm } from '../tester.js';
import { int8Weights, QUANTIZED } from '../weights.js';

const PAIRINGS = [
  ['u8', 'i8'],
  ['i8', 'i8'],
  ['u8', 'u8'],
  ['i8', 'u8'],
];
const SHAPES = [
  [1, 37, 21],
  [19, 64, 35],
  [6, 1100, 8],
];
const OUTPUTS = ['u8', 'i32', 'i8', 'i16'];

const operands = (t, [m, k, n], [left, right] = PAIRINGS[0]) => [
  t.random.values([m, k], left),
  t.random.values([k, n], right),
];

/** Feeds `sums` to the output stages: the product is zero, and the bias carries them. */
const stageArguments = (sums, options) => [
  filled([1, 1], 0, 'u8'),
  filled([1, sums.length], 0, 'i8'),
  { bias: vector(sums, 'i32'), ...options },
];

async function checkRounded(t) {
  for (const build of t.share(Object.values(QUANTIZED), 2, 2, 3)) {
    const shapes = edgeShapes([
      [5, 7],
      [1, 9],
      [33, 36],
    ]).filter((shape, index) => !shape.includes(0) && index % t.byDepth(13, 7, 3) === 0);
    for (const [m, k, n] of [...SHAPES, [66, 128, 70], [130, 80, 131], ...shapes]) {
      // Rows of very different sizes, and one of zeros, must each keep their own precision.
      const a = plain([m, k], 'f32', (i) => t.random.real(-1, 1) * cycle([1, 100, 0, 0.01], Math.floor(i / k)));
      t.agree('matmul', a, build(t.random, k, n), { compute: 'int8', alpha: 0.5, bias: t.random.integers([n]) });
    }
    await t.settle();
  }
  const a = LAYOUTS.columnGaps(t.random.reals([2, 9, 64], t.byDepth('f32', 'f16')));
  t.agree('matmul', a, QUANTIZED.q4(t.random, 64, 11), { compute: 'int8', activation: 'relu' });
}

export default {
  'sizes at every edge': eachVariant('integer', async (t) => {
    for (const pairing of t.share(PAIRINGS, 1, 1, 4)) {
      edgeShapes([
        [5, 7],
        [8, 4],
        [1, 9],
        [13, 1],
      ]).forEach((shape, index) => {
        if (index % t.byDepth(3, 1) === 0)
          t.agree(
            'matmulInteger',
            ...operands(t, shape, pairing),
            index % 2 ? { aZeroPoint: 3, bZeroPoint: 101 } : undefined,
          );
      });
      for (const shape of [t.byDepth([65, 33, 68], [65, 67, 129], [129, 261, 132]), [1, 515, 130], [3, 20001, 2]])
        t.agree('matmulInteger', ...operands(t, shape, pairing));
      await t.settle();
    }
  }),

  'extreme bytes': eachVariant('integer', (t) => {
    for (const [left, right] of t.share(PAIRINGS, 1, 4)) {
      for (const [m, k] of [
        [1, 70],
        [6, 70],
        [2, t.byDepth(4100, 4100, 70000)],
      ]) {
        const a = plain([m, k], left, (i) => cycle(RANGES[left].toReversed(), Math.floor(i / k)));
        t.agree(
          'matmulInteger',
          a,
          plain([k, 2], right, (i) => cycle(RANGES[right], i)),
        );
      }
    }
  }),

  'zero points': eachVariant('integer', (t) => {
    const [pairing] = t.share(PAIRINGS, 1);
    for (const shape of [...SHAPES, [3, 0, 2]]) {
      const [m, , n] = shape;
      for (const dtype of t.share(INTEGERS, 1, 2, 5)) {
        const [rows, columns] = [t.random.values([m, 1], dtype), t.random.values([n], dtype)];
        const choices = [
          { aZeroPoint: rows, bZeroPoint: columns },
          { aZeroPoint: LAYOUTS.gaps(rows) },
          { bZeroPoint: LAYOUTS.spaced(columns) },
          { aZeroPoint: t.random.values([], dtype), bZeroPoint: -1000 },
          { aZeroPoint: 70000, bZeroPoint: t.random.values([1, n], dtype) },
        ];
        for (const options of choices) t.agree('matmulInteger', ...operands(t, shape, pairing), options);
      }
    }
  }),

  'views, batches and 1-D operands': eachVariant('integer', (t) => {
    const [[left, right]] = t.share(PAIRINGS, 1);
    const shapes = [
      [
        [3, 5, 9],
        [3, 9, 6],
      ],
      [
        [2, 1, 5, 9],
        [3, 9, 6],
      ],
      [
        [2, 5, 16],
        [16, 6],
      ],
      [[9], [2, 9, 6]],
      [[2, 5, 9], [9]],
      [[9], [9]],
      [
        [17, 20],
        [20, 12],
      ],
    ];
    t.share(LAYOUT_NAMES, 1, 3, 8).forEach((layout, turn) => {
      shapes.forEach(([a, b], index) => {
        const options = { aZeroPoint: index < 3 ? t.random.values([...a.slice(0, -1), 1], left) : 7, bZeroPoint: 2 };
        const other = laidOut(t.random.values(b, right), t.byDepth(0, turn, turn + index));
        t.agree('matmulInteger', LAYOUTS[layout](t.random.values(a, left)), other, options);
      });
    });
  }),

  'int8 weights': eachVariant('integer', (t) => {
    const forms = PAIRINGS.flatMap((pairing) => ['column', 'tensor', undefined].map((each) => ({ pairing, each })));
    t.share(forms, 1, 3, 12).forEach(({ pairing, each }, turn) => {
      [...SHAPES, [70, 130, 67]].forEach((shape, index) => {
        const [a, codes] = operands(t, shape, pairing);
        const weights = int8Weights(t.random, codes, { each, layout: cycle(['kn', 'nk'], turn + index) });
        t.agree('matmulInteger', a, weights, { aZeroPoint: 9, bias: t.random.integers([shape[2]], 'i32', -999, 999) });
      });
    });
    // Weights of 7 bits may take a faster dot product; one code beyond them must prevent that.
    for (const [low, high] of [
      [-64, 63],
      [-64, 64],
      [0, 127],
      [-65, 65],
    ]) {
      t.agree(
        'matmulInteger',
        filled([5, 64], 255, 'u8'),
        int8Weights(t.random, t.random.among([64, 9], 'i8', [low, high])),
      );
    }
  }),

  'the output stages': eachVariant('integer', (t) => {
    for (const [turn, mode] of t.share(['fixed-point', 'integer', 'float'], 1, 3).entries()) {
      SHAPES.forEach((shape, index) => {
        const [m, , n] = shape;
        for (const channels of [undefined, [n], [m, 1]]) {
          const whole = (low, high) =>
            channels ? t.random.integers(channels, 'i32', low, high) : t.random.int(low, high);
          const requantize = {
            'fixed-point': () => ({ multiplier: whole(2 ** 30, 2 ** 31 - 1), exponent: whole(-13, -8), zeroPoint: 17 }),
            integer: () => ({ offset: whole(-9999, 9999), multiplier: whole(1, 40), shift: 15 }),
            float: () => ({ scale: channels ? t.random.reals(channels, 'f32', 1e-4, 2e-3) : 7e-4, zeroPoint: -5 }),
          }[mode]();
          const bias = t.random.integers(channels ?? [m, n], 'i32', -9999, 9999);
          const dtype = cycle(OUTPUTS, turn + t.byDepth(0, 0, index + (channels?.length ?? 0)));
          const options = {
            aZeroPoint: 128,
            bias,
            requantize: { mode, ...requantize },
            dtype,
            clamp: index === 1 ? [-20, 90] : undefined,
          };
          t.agree('matmulInteger', ...operands(t, shape), options);
        }
      });
    }
  }),

  'rounding of ties'(t) {
    const gives = (expected, sums, requantize) =>
      t.gives(plain([1, sums.length], 'i32', expected), 'matmulInteger', ...stageArguments(sums, { requantize }));
    const odd = [-3, -1, 1, 3];
    gives([-1, 0, 1, 2], odd, { mode: 'fixed-point', multiplier: 2 ** 30, exponent: 0 });
    gives([1, 2], [1, 5], { mode: 'fixed-point', multiplier: 2 ** 30, exponent: -1 });
    gives([2 ** 31 - 1], [-(2 ** 31)], { mode: 'fixed-point', multiplier: -(2 ** 31), exponent: 0 });
    gives([-2, -1, 1, 2], odd, { mode: 'integer', offset: 0, multiplier: 1, shift: 1 });
    gives([-1, 1, 1, 3], odd, { mode: 'float', scale: 0.5, zeroPoint: 1 });
  },

  'the stages over the whole range of i32'(t) {
    const count = 1500;
    const anySize = () => Array.from({ length: count }, () => t.random.int(...RANGES.i32) >> t.random.int(0, 31));
    const sums = [...RANGES.i32, ...anySize().slice(2)];
    const stage = (options) => t.agree('matmulInteger', ...stageArguments(sums, options));
    const multiplier = t.random.values([count], 'i32');
    stage({ requantize: { mode: 'fixed-point', multiplier, exponent: t.random.integers([count], 'i32', -31, 0) } });
    stage({ requantize: { mode: 'fixed-point', multiplier, exponent: t.random.integers([count], 'i32', 0, 30) } });
    for (const shift of [0, 1, 7, 31]) stage({ requantize: { mode: 'integer', offset: 0, multiplier: 1, shift } });
    stage({ requantize: { mode: 'integer', offset: -77, multiplier, shift: 9 } });
    stage({ requantize: { mode: 'float', scale: 1000, zeroPoint: 3 }, dtype: 'i16' });
    stage({ requantize: { mode: 'float', scale: t.random.reals([count]), zeroPoint: 3 }, dtype: 'f32' });
    stage({ requantize: { mode: 'float', scale: 0.01 }, clamp: [-0.5, 6], dtype: 'f32' });
    stage({ clamp: [-(2 ** 24) - 1, 2 ** 24 + 1] });
    for (const dtype of [...OUTPUTS, 'f32']) stage({ dtype });
  },

  async 'tanh agrees with gemmlowp'(t) {
    for (const { inputs, outputs, ...tanh } of JSON.parse(await t.host.load('fixtures/tanh.json'))) {
      const expected = (dtype, values) => plain([1, inputs.length], dtype, values);
      t.gives(expected('i32', outputs), 'matmulInteger', ...stageArguments(inputs, { tanh }));
      if (tanh.amplitude !== 1000) continue;
      // It follows requantizing, and comes before the clamp.
      const requantize = { mode: 'float', scale: 0.5 };
      const doubled = inputs.map((x) => 2 * Math.max(-1e6, Math.min(x, 1e6)));
      const clamped = expected(
        'f32',
        outputs.map((y) => Math.max(y, -500)),
      );
      t.gives(
        clamped,
        'matmulInteger',
        ...stageArguments(doubled, { requantize, tanh, clamp: [-500, 1e4], dtype: 'f32' }),
      );
    }
    const refuses = (words, tanh) =>
      t.throws('invalid-argument', words, () => t.call('matmulInteger', ...stageArguments([1], { tanh })));
    refuses(['tanh.amplitude', 0], { amplitude: 0 });
    refuses(['tanh.amplitude', 2 ** 28], { amplitude: 2 ** 28 });
    refuses(['tanh.amplitude', 1.5], { amplitude: 1.5 });
    refuses(['tanh.zeroPoint', 2 ** 31 - 8], { amplitude: 1, zeroPoint: 2 ** 31 - 8 });
  },

  // Its kernels are of the integer family on wasm, and of the quantized one on a GPU.
  "compute: 'int8'": onWasm(eachVariant('integer', (t) => checkRounded(t))),
  "compute: 'int8' on a GPU": onGpu(eachVariant('quantized', (t) => checkRounded(t))),
};
