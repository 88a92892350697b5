// conv2d, in every kernel variant, and maxPool2d.
import { cycle, laidOut, LAYOUT_NAMES, TILE_EDGES } from '../inputs.js';
import { ACTIVATIONS } from '../reference/elementwise.js';
import { filled } from '../reference/plain.js';
import { eachVariant } from '../tester.js';

const GEOMETRIES = [
  undefined,
  { padding: 1 },
  { strides: 2, padding: 1 },
  { padding: [0, 2, 3, 1], strides: [1, 3] },
  { dilations: 2, padding: [2, 3] },
  { dilations: [1, 3], strides: [2, 1], padding: [4, 0, 0, 5] },
];
const WINDOWS = [
  [3, 3],
  [1, 1],
  [2, 3],
  [5, 1],
  [1, 4],
];

const convolve = (t, image, filter, options, dtype = 'f32') =>
  t.agree('conv2d', t.random.integers(image, dtype), t.random.integers(filter, dtype), options);

export default {
  'padding, strides, dilations and groups': eachVariant('product', (t) => {
    GEOMETRIES.forEach((geometry, i) => {
      t.byDepth([WINDOWS[0]], [WINDOWS[0], cycle(WINDOWS, i + 1)], WINDOWS).forEach((window, j) => {
        const groups = cycle([1, 2, 3], i + j);
        convolve(
          t,
          [2, 3 * groups, 10, 13],
          [5 * groups, 3, ...window],
          groups > 1 ? { ...geometry, groups } : geometry,
        );
      });
    });
  }),

  'sizes at every edge': eachVariant('product', (t) => {
    TILE_EDGES.forEach((size, index) => {
      if (size === 0 || index % t.byDepth(5, 2, 1) !== 0) return;
      convolve(t, [1, 2, 3, 3], [size, 2, 2, 2]);
      convolve(t, [1, size, 2, 3], [3, size, 1, cycle([1, 2], index)]);
      convolve(
        t,
        [
          1,
          2,
          ...cycle(
            [
              [1, size],
              [size, 1],
            ],
            index,
          ),
        ],
        [5, 2, 3, 3],
        { padding: 1 },
      );
    });
    convolve(t, [1, t.byDepth(3, 3, 70), 19, 21], [t.byDepth(9, 34), t.byDepth(3, 3, 70), 3, 3], { padding: 1 });
  }),

  depthwise(t) {
    for (const geometry of GEOMETRIES) {
      for (const window of [...WINDOWS, [5, 5]])
        convolve(t, [2, 3, 11, 18], [3, 1, ...window], { ...geometry, groups: 3 });
      convolve(t, [1, 4, 9, 9], [8, 1, 3, 3], { ...geometry, groups: 4, bias: t.random.integers([8]) });
    }
    TILE_EDGES.slice(1).forEach((width, index) =>
      convolve(t, [1, 2, 3, width], [2, 1, 3, 3], { groups: 2, padding: 1, strides: cycle([1, 2], index) }),
    );
    convolve(t, [2, 33, 30, 30], [33, 1, 3, 3], { groups: 33, padding: 1 });
  },

  'bias, activations and f16'(t) {
    t.share(Object.keys(ACTIVATIONS), 1, 2, 8).forEach((activation, index) => {
      const dtype = cycle(['f16', 'f32'], index);
      for (const groups of [1, 2, 6]) {
        const bias = laidOut(t.random.integers([6], dtype), groups + 1);
        convolve(t, [2, 6, 5, 7], [6, 6 / groups, 3, 3], { groups, padding: 1, bias, activation }, dtype);
      }
    });
    t.agree('conv2d', t.random.reals([1, 3, 20, 20]), t.random.reals([8, 3, 7, 7], 'f16'), { strides: 2, padding: 3 });
  },

  'a residual'(t) {
    for (const groups of [1, 2, 6]) {
      const options = { groups, padding: 1, bias: t.random.integers([6]), activation: 'relu' };
      [
        [2, 6, 5, 7],
        [6, 1, 1],
        [5, 1],
      ].forEach((shape, index) => {
        convolve(t, [2, 6, 5, 7], [6, 6 / groups, 3, 3], { ...options, c: laidOut(t.random.integers(shape), index) });
      });
    }
  },

  views(t) {
    LAYOUT_NAMES.forEach((_, index) => {
      for (const [groups, side] of [
        [1, 3],
        [1, 1],
        [4, 3],
      ]) {
        const filter = laidOut(t.random.integers([4, 4 / groups, side, side]), index + 3);
        t.agree('conv2d', laidOut(t.random.integers([2, 4, 6, 7]), index), filter, { groups, padding: side >> 1 });
      }
    });
  },

  'empty inputs'(t) {
    convolve(t, [0, 2, 4, 4], [3, 2, 3, 3]);
    convolve(t, [1, 2, 4, 4], [0, 2, 3, 3]);
    convolve(t, [1, 0, 4, 4], [3, 0, 3, 3], { bias: t.random.integers([3]) });
  },

  maxPool2d(t) {
    const pools = [
      { window: 2 },
      { window: 1 },
      { window: 3, strides: 2, padding: 1 },
      { window: [2, 3], strides: 1 },
      { window: [9, 19] },
      { window: [3, 4], strides: [1, 5], padding: [2, 0, 1, 3] },
    ];
    for (const dtype of ['f32', 'f16']) {
      // Negative values show a padding of zeros.
      pools.forEach((options, index) =>
        t.agree('maxPool2d', laidOut(t.random.reals([2, 3, 9, 19], dtype, -9, -1), index), options),
      );
    }
    for (const width of TILE_EDGES.slice(1)) t.agree('maxPool2d', t.random.reals([1, 2, 3, width]), pools[2]);
    t.agree('maxPool2d', t.random.reals([2, 16, 56, 56]), pools[2]);
    t.agree('maxPool2d', filled([0, 2, 4, 4], 1), pools[0]);
  },
};
