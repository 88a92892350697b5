// The convolutions beside conv2d: of signals, transposed, of integers, and with packed filters.
import { cycle, laidOut, LAYOUT_NAMES, TILE_EDGES } from '../inputs.js';
import { reference } from '../reference/index.js';
import { largest, range } from '../reference/plain.js';
import { onWasm } from '../tester.js';

const INVALID = 'invalid-argument';
const MISMATCH = 'shape-mismatch';

/** Each is a window and its options. */
const TRANSPOSED = [
  [[2, 2], { strides: 2 }],
  [[4, 4], { strides: 2, padding: 1 }],
  [[3, 3], { strides: 2, padding: 1, outputPadding: 1 }],
  [[3, 2], {}],
  [[1, 1], { strides: [3, 2], outputPadding: [2, 1] }],
  [[2, 3], { dilations: [3, 2], padding: [2, 0, 1, 3] }],
  [[3, 2], { dilations: [2, 3], strides: [3, 2], padding: [0, 2] }],
  [[2, 2], { strides: 2, padding: [5, 1, 0, 7] }],
  [[1, 2], { strides: [2, 1], padding: [9, 0, 0, 0], outputPadding: [4, 3] }],
];

const convolve = (t, op, x, filter, options, dtype = 'f32') =>
  t.agree(op, t.random.integers(x, dtype), t.random.integers(filter, dtype), options);
const someEdges = (t) => TILE_EDGES.filter((size, index) => size > 0 && index % t.byDepth(9, 3, 1) === 0);

export default {
  conv1d(t) {
    const geometries = [
      {},
      { padding: 3, dilations: 3 },
      { padding: [4, 0], strides: 3 },
      { padding: 12, dilations: 12 },
    ];
    t.share(geometries, 2, 4).forEach((geometry, index) => {
      for (const groups of [1, 2, 4])
        convolve(t, 'conv1d', [2, 4, 37], [8, 4 / groups, cycle([3, 1, 7], index)], { ...geometry, groups });
    });
    for (const length of [...someEdges(t), 3001])
      convolve(t, 'conv1d', [1, 3, length], [7, 3, 5], { padding: 4, dilations: 2 });
    const options = { padding: 1, bias: t.random.integers([5]), c: t.random.integers([5, 9]), activation: 'relu' };
    t.agree(
      'conv1d',
      laidOut(t.random.integers([2, 3, 9], 'f16'), 1),
      laidOut(t.random.integers([5, 3, 3]), 3),
      options,
    );
    t.agreeCompiled('conv1d', t.random.integers([2, 3, 9]), t.random.integers([5, 3, 3]), options);
  },

  convTranspose2d(t) {
    t.share(TRANSPOSED, 3, 9).forEach(([window, options], index) => {
      for (const groups of t.byDepth([cycle([1, 6, 2], index)], [1, 6], [1, 2, 6])) {
        const outputs = groups === 6 ? 1 : 3;
        const bias = t.random.integers([groups * outputs]);
        convolve(t, 'convTranspose2d', [2, 6, 4, 5], [6, outputs, ...window], { ...options, groups, bias });
      }
    });
    for (const layout of t.share(range(LAYOUT_NAMES.length), 1, 2, 8)) {
      const [x, filter, bias] = [[1, 3, 4, 5], [3, 2, 3, 4], [2]].map((shape, i) =>
        laidOut(t.random.integers(shape, cycle(['f16', 'f32'], layout)), layout + i),
      );
      t.agree('convTranspose2d', x, filter, { strides: 2, bias, activation: 'hard-swish' });
    }
    convolve(t, 'convTranspose2d', [0, 2, 3, 3], [2, 3, 2, 2], { strides: 2 });
    convolve(t, 'convTranspose2d', [1, 0, 3, 3], [0, 3, 3, 3], { strides: 2, bias: t.random.integers([3]) });
    t.agreeCompiled(
      'convTranspose2d',
      t.random.integers([2, 6, 4, 5]),
      t.random.integers([6, 3, 4, 4]),
      TRANSPOSED[1][1],
    );
  },

  convTranspose1d(t) {
    for (const [size, strides] of t.share(
      [
        [16, 8],
        [8, 4],
        [20, 10],
        [12, 6],
        [7, 3],
      ],
      2,
      5,
    ))
      convolve(t, 'convTranspose1d', [1, 5, 11], [5, 3, size], { strides, padding: (size - strides) >> 1 });
    for (const length of someEdges(t))
      convolve(t, 'convTranspose1d', [1, 3, length], [3, 1, 3], {
        strides: 2,
        padding: 1,
        outputPadding: 1,
        groups: 3,
      });
    convolve(t, 'convTranspose1d', [2, 2, 9], [2, 3, 3], { dilations: 2, padding: [1, 2] });
  },

  'packed filters'(t) {
    const { ctx, g } = t;
    const calls = [
      ['conv2d', [2, 4, 5, 6], [6, 2, 3, 3], { groups: 2, strides: [1, 2] }],
      ['conv1d', [2, 4, 19], [5, 4, 3], { dilations: 2 }],
      ['convTranspose2d', [2, 4, 5, 6], [4, 3, 3, 4], { strides: 2, groups: 2 }],
      ['convTranspose1d', [2, 4, 9], [4, 3, 8], { strides: 4 }],
    ];
    calls.forEach(([op, shape, filterShape, options], index) => {
      const [x, own] = [
        t.random.integers(shape),
        laidOut(t.random.integers(filterShape, cycle(['f16', 'f32', 'f32'], index)), index),
      ];
      // It outlives both the scope and the tensor that it was made from.
      let filter;
      ctx.scope(
        () => void (filter = t.own(t.call('packFilter', own, { ...options, transposed: op.includes('Transpose') }))),
      );
      t.equal(filter.shape, filterShape, 'the shape of a packed filter');
      const [padded, compiled] = [
        { ...options, padding: 1 },
        t.own(ctx.compile((input) => g[op](input, filter, options))),
      ];
      t.gives(reference[op](x, own, padded), op, x, filter, padded);
      t.expect(() => compiled(t.upload(x)), reference[op](x, own, options));
      filter.dispose();
      t.expect(() => compiled(t.upload(x)), reference[op](x, own, options));
      t.throws('disposed', ['filter'], () => t.call(op, x, filter, options));
    });
  },

  "packed filters in Winograd's form": onWasm((t) => {
    const [outputs, inputs] = [110, 109];
    const agree = (op, x, own, options, rest) => {
      const before = t.ctx.memory().bytes;
      const filter = t.own(t.ctx.scope(() => t.call('packFilter', own, options)));
      t.ok(t.ctx.memory().bytes - before > 4 * own.data.length, `a filter of [${own.shape}] is not transformed`);
      const expected = reference[op](x, own, { ...options, ...rest });
      const slack = new Float64Array(expected.data.length).fill(2e-5 * largest(expected.data));
      t.gives({ ...expected, slack }, op, x, filter, { ...options, ...rest });
    };
    const epilogue = (extent) => ({ bias: t.random.reals([outputs]), c: t.random.reals([extent]), activation: 'relu' });
    const [square, narrow] = [t.random.reals([outputs, inputs, 3, 3]), t.random.reals([outputs, inputs, 3, 2], 'f16')];
    for (const height of t.share([1, 3, 4, 5, 9], 1, 5)) {
      agree('conv2d', t.random.reals([2, inputs, height, 5]), square, {}, { padding: 1, ...epilogue(5) });
      const halves = laidOut(t.random.reals([1, inputs, height, 6], 'f16'), height);
      agree('conv2d', halves, narrow, { strides: [1, 2] }, { padding: [3, 0, 0, 1] });
    }
    for (const images of [0, 1]) agree('conv2d', t.random.reals([images, inputs, 6, 3]), square, {}, {});
    const signals = [
      [3, 1, 16],
      [4, 2, 1],
      [5, 12, 47],
      [7, 3, 25],
      [11, 5, 59],
    ];
    for (const [size, dilations, length] of t.share(signals, 1, 5)) {
      const [x, own] = [laidOut(t.random.reals([1, inputs, length]), size), t.random.reals([outputs, inputs, size])];
      agree('conv1d', x, own, { dilations }, { padding: [dilations * (size - 1), 0], ...epilogue(length) });
      agree('conv1d', t.random.reals([2, inputs, length]), own, { dilations }, { padding: [2, 5] });
    }
  }),

  conv2dInteger(t) {
    const geometries = [
      [[3, 3], { padding: 1 }],
      [[1, 1], {}],
      [[2, 3], { strides: [2, 1], dilations: [1, 2], padding: [0, 2, 3, 1] }],
      [[1, 1], { strides: 2 }],
    ];
    t.share(geometries, 2, 4).forEach(([window, geometry], index) => {
      for (const groups of t.byDepth([1, 4], [1, 4], [1, 2, 4])) {
        const dtypes = [cycle(['u8', 'i8'], index), cycle(['i8', 'i8', 'u8'], index)];
        const x = laidOut(t.random.values([2, 4, 6, 7], dtypes[0]), index);
        const filter = t.random.values([8, 4 / groups, ...window], dtypes[1]);
        const zeros = { xZeroPoint: t.random.values([1], dtypes[0]), filterZeroPoint: t.random.values([8], dtypes[1]) };
        const options = { ...geometry, groups, bias: t.random.integers([8], 'i32', -9999, 9999) };
        t.agree('conv2dInteger', x, filter, { ...options, ...zeros });
        const scale = index % 2 ? 0.002 : t.random.reals([8], 'f32', 0.001, 0.003);
        const stage = {
          requantize: { mode: 'float', scale, zeroPoint: 9 },
          dtype: cycle(['u8', 'f32', 'i8', 'i16'], index),
        };
        t.agree('conv2dInteger', x, filter, { ...options, xZeroPoint: 100, filterZeroPoint: 3, ...stage });
      }
    });
    for (const width of someEdges(t))
      convolve(t, 'conv2dInteger', [1, 2, 2, width], [3, 2, 2, 3], { padding: 1, xZeroPoint: 2 }, 'u8');
    // Its sums are beyond what f32 holds exactly.
    const [bright, heavy] = [
      t.random.integers([1, 2, 21, 21], 'u8', 250, 255),
      t.random.integers([2, 1, 19, 19], 'u8', 250, 255),
    ];
    t.agree('conv2dInteger', bright, heavy, { groups: 2 });
    convolve(t, 'conv2dInteger', [0, 2, 3, 3], [3, 2, 2, 2], { padding: 1 }, 'u8');
    t.agreeCompiled('conv2dInteger', t.random.values([1, 2, 4, 5], 'u8'), t.random.values([3, 2, 3, 3], 'i8'), {
      padding: 1,
      xZeroPoint: 9,
    });
  },

  refusals(t) {
    const { ctx, g } = t;
    const ones = (shape, dtype) => t.own(ctx.full(shape, 1, dtype));
    const [image, signal, bytes] = [ones([2, 2, 3, 3]), ones([2, 2, 3]), ones([2, 2, 3, 3], 'u8')];
    t.throws(MISMATCH, ['[2,2,3,3]', 'NCL'], () => g.conv1d(image, signal));
    t.throws(MISMATCH, ['filter', '[3]', '[2,2,3]'], () => g.conv1d(signal, signal, { dilations: 3 }));
    t.throws(INVALID, ['strides', '[1,2]'], () => g.conv1d(signal, signal, { strides: [1, 2] }));
    t.throws(MISMATCH, ['[3,2,3]', '[2,2,3]'], () => g.convTranspose1d(signal, ones([3, 2, 3])));
    t.throws(MISMATCH, ['padding', '[3,3]'], () => g.convTranspose1d(signal, signal, { padding: 3 }));
    t.throws(MISMATCH, ['bias', '[4]'], () => g.convTranspose2d(image, image, { groups: 2, bias: ones([2]) }));
    t.throws(INVALID, ['outputPadding', -1], () => g.convTranspose2d(image, image, { outputPadding: -1 }));
    t.throws('too-large', [], () => g.convTranspose2d(image, image, { strides: 2 ** 20 }));
    t.throws('too-large', [], () => g.convTranspose2d(image, image, { dilations: 2 ** 31 - 1 }));

    const filter = t.own(g.packFilter(image, { strides: 2 }));
    t.throws(INVALID, ['packed', 'strides2×2', 'strides1×1'], () => g.conv2d(image, filter));
    t.throws(INVALID, ['packed', 'convTranspose2d'], () => g.convTranspose2d(image, filter, { strides: 2 }));
    t.throws(INVALID, ['packed', 'conv1d'], () => g.conv1d(signal, filter, { strides: 2 }));
    t.throws(INVALID, ['x', 'Filter'], () => g.relu(filter));
    t.throws(MISMATCH, ['groups', 3], () => g.packFilter(image, { groups: 3 }));
    t.throws(INVALID, ['u8', 'cast'], () => g.packFilter(bytes));
    t.throws(INVALID, ['packFilter', 'compile'], () => t.own(ctx.compile((x) => g.packFilter(x)))(image));

    t.throws(INVALID, ['x', 'f32'], () => g.conv2dInteger(image, bytes));
    t.throws(INVALID, ['xZeroPoint', 256], () => g.conv2dInteger(bytes, bytes, { xZeroPoint: 256 }));
    t.throws(MISMATCH, ['xZeroPoint', '[2]'], () => g.conv2dInteger(bytes, bytes, { xZeroPoint: ones([2], 'u8') }));
    t.throws(INVALID, ['filterZeroPoint', 'i8'], () =>
      g.conv2dInteger(bytes, bytes, { filterZeroPoint: ones([], 'i8') }),
    );
    t.throws(MISMATCH, ['bias', '[3]'], () => g.conv2dInteger(bytes, bytes, { bias: ones([3], 'i32') }));
    t.throws(INVALID, ['requantize.mode', 'integer'], () =>
      g.conv2dInteger(bytes, bytes, { requantize: { mode: 'integer' } }),
    );
  },
};
