// resize, pooling that averages or rounds up, and fromImage.
import { around, cycle, laidOut, LAYOUT_NAMES } from '../inputs.js';
import { transpose } from '../reference/layout.js';
import { DTYPES, filled, plain, range, vector } from '../reference/plain.js';
import { COORDINATE_NAMES, fromImage, ROUNDING_NAMES } from '../reference/resize.js';
import { onWasm } from '../tester.js';

const INVALID = 'invalid-argument';
const MISMATCH = 'shape-mismatch';
/** Those of a vector, of four, and of the rows and columns of a block of sums. */
const EDGES = around([4, 16, 256, 1024]).slice(1);

const POOLS = [
  { window: 2 },
  { window: 3, strides: 1, padding: 1 },
  { window: 2, ceil: true },
  { window: 3, strides: 2, padding: 1, ceil: true },
  { window: 2, strides: 2, padding: [0, 1, 1, 1], ceil: true },
  { window: [2, 3], strides: [1, 2], dilations: [3, 2], padding: [1, 2] },
  { window: [10, 4], strides: 3, ceil: true },
  { window: [9, 19] },
];

const picture = (t, height, width) => ({
  data: new Uint8ClampedArray(t.random.bytes(4 * height * width)),
  width,
  height,
});

export default {
  'resize, in each mode and system of coordinates'(t) {
    const x = t.random.reals([2, 7, 10]);
    const smooth = ['linear', 'cubic'].flatMap((mode) => [
      { mode },
      { mode, antialias: true },
      { mode, antialias: true, excludeOutside: true },
    ]);
    const modes = [...ROUNDING_NAMES.map((rounding) => ({ mode: 'nearest', rounding })), ...smooth];
    for (const coordinates of COORDINATE_NAMES) {
      for (const options of [...modes, { mode: 'cubic', cubicA: -0.5, excludeOutside: true }]) {
        for (const shape of t.share(
          [
            [2, 14, 5],
            [2, 3, 23],
            [3, 1, 10],
          ],
          1,
          3,
        ))
          t.agree('resize', x, shape, { ...options, coordinates });
        t.agree('resize', x, [2, 4, 10], { ...options, coordinates, scales: [1, 0.6, 1.05] });
      }
    }
    t.gives(vector([1, 1.25, 1.75, 2]), 'resize', vector([1, 2]), [4]);
  },

  'resize, at every edge'(t) {
    for (const size of EDGES) {
      t.agree('resize', t.random.reals([5, size]), [7, size]);
      t.agree('resize', t.random.reals([size, 5]), [size, 7]);
      t.agree('resize', t.random.reals([18, 9]), [18, size]);
      t.agree('resize', t.random.reals([9, 18]), [size, 18]);
    }
    t.agree('resize', transpose(t.random.reals([300, 18])), [25, 300]);
    // More than is staged at once.
    t.agree('resize', t.random.reals([17, 5000]), [17, 7], { antialias: true });
    t.agree('resize', t.random.values([400, 300], 'u8'), [3, 300], { antialias: true });
    t.agree('resize', t.random.reals([1, 5, 90, 110]), [1, 5, 200, 301]);
    t.agree('resize', filled([0, 2], 1), [0, 5]);
    t.agree('resize', filled([], 1), []);
  },

  'resize, of each dtype and view'(t) {
    t.share(range(LAYOUT_NAMES.length), 2, 8).forEach((layout) => {
      const x = laidOut(t.random.values([2, 3, 5, 6], cycle(DTYPES, layout)), layout);
      for (const mode of ['nearest', 'linear'])
        t.agree(
          'resize',
          x,
          cycle(
            [
              [2, 3, 9, 4],
              [2, 5, 5, 6],
              [2, 3, 5, 6],
            ],
            layout,
          ),
          { mode },
        );
    });
    for (const mode of ['nearest', 'cubic'])
      t.agreeCompiled('resize', t.random.reals([2, 7, 10]), [2, 14, 5], { mode });
  },

  'a place that is whole is not taken for the one before'(t) {
    const options = { mode: 'nearest', coordinates: 'asymmetric', rounding: 'floor' };
    const expected = plain([18], 'i32', (i) => Number((BigInt(i) * 14n) / 18n));
    t.gives(expected, 'resize', plain([14], 'i32', range(14)), [18], options);
  },

  'an infinity reaches only the results that weigh it': onWasm((t) => {
    t.agree('resize', vector([1, Infinity, 2, 3]), [7], { coordinates: 'align-corners' });
    t.agree('avgPool1d', plain([1, 1, 5], 'f32', [Infinity, 1, 2, 3, 4]), { window: 2, padding: 1, dilations: 2 });
  }),

  pooling(t) {
    POOLS.forEach((options, index) => {
      const x = laidOut(
        t.random.reals([2, 3, 9, 19], cycle(['f32', 'f32', 'f16'], index), -9, -1),
        t.byDepth(0, index),
      );
      t.agree('maxPool2d', x, options);
      for (const countPadding of [false, true]) t.agree('avgPool2d', x, { ...options, countPadding });
    });
    for (const width of EDGES) t.agree('avgPool2d', t.random.reals([1, 2, 3, width]), POOLS[3]);
    t.agree('avgPool2d', t.random.reals([1, 2, 3, 4]), { window: 1, padding: 1 });
    t.agree('avgPool2d', filled([0, 2, 4, 4], 1), POOLS[0]);
    t.agreeCompiled('avgPool2d', t.random.reals([2, 3, 9, 19]), POOLS[1]);
  },

  'pooling of signals'(t) {
    const x = t.random.reals([2, 3, 301]);
    for (const op of ['maxPool1d', 'avgPool1d']) {
      for (const options of [
        { window: 2, ceil: true },
        { window: 3, strides: 2, padding: [2, 1], dilations: 2 },
        { window: 301 },
      ])
        t.agree(op, x, options);
    }
    t.agree('avgPool1d', x, { window: 5, padding: 2, countPadding: true });
  },

  async 'a global average is a reduction'(t) {
    const x = t.own(t.ctx.full([1, 8, 7, 7], 1));
    const [pooled, reduced] = await t.ctx.profile(() =>
      [t.g.avgPool2d(x, { window: 7 }), t.g.mean(x, { axis: [2, 3] })].map((y) => t.own(y)),
    );
    t.equal(pooled.variant, reduced.variant, 'the kernel');
  },

  fromImage(t) {
    const source = picture(t, 37, 50);
    const normalized = { mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225] };
    for (const options of [
      undefined,
      { size: [16, 16], ...normalized },
      { size: [16, 80], antialias: false, channels: 'bgr', ...normalized },
      { size: [9, 11], mode: 'cubic', channels: 'rgba', mean: 0.5, std: 0.5 },
      { size: [5, 7], mode: 'cubic', antialias: false },
      { size: [74, 7], mode: 'nearest', dtype: 'f16' },
      { size: [5, 50], mode: 'nearest' },
      { size: [40, 60], mode: 'nearest' },
    ])
      t.expect(
        () => t.ctx.fromImage(source, options),
        fromImage(source, options),
        `fromImage with ${JSON.stringify(options)}`,
      );
    for (const width of EDGES) {
      const line = picture(t, 1, width);
      t.expect(() => t.ctx.fromImage(line), fromImage(line), `fromImage of ${width} pixels`);
    }
    const compiled = t.own(t.ctx.compile(() => t.ctx.fromImage(source, { size: [4, 4] })));
    t.expect(() => compiled(), fromImage(source, { size: [4, 4] }));
  },

  async 'fromImage of what a canvas can draw'(t) {
    if (typeof OffscreenCanvas === 'undefined')
      return t.throws(INVALID, ['source', 'OffscreenCanvas'], () => t.ctx.fromImage({ width: 2, height: 2 }));
    const pixels = new ImageData(
      picture(t, 5, 6).data.map((byte, i) => (i % 4 === 3 ? 255 : byte)),
      6,
      5,
    );
    const canvas = Object.assign(document.createElement('canvas'), { width: 6, height: 5 });
    canvas.getContext('2d').putImageData(pixels, 0, 0);
    // An element's own width is only that at which it is shown.
    const [element, bitmap] = [
      Object.assign(new Image(60, 50), { src: canvas.toDataURL() }),
      await createImageBitmap(canvas),
    ];
    await element.decode();
    const frames = typeof VideoFrame === 'undefined' ? [] : [new VideoFrame(canvas, { timestamp: 0 })];
    for (const source of [pixels, canvas, element, bitmap, ...frames])
      t.expect(() => t.ctx.fromImage(source), fromImage(pixels), `fromImage of ${source}`);
    for (const source of [bitmap, ...frames]) {
      source.close();
      t.throws(INVALID, ['source'], () => t.ctx.fromImage(source));
    }
  },

  refusals(t) {
    const { ctx, g } = t;
    const [x, source] = [t.own(ctx.full([1, 1, 4, 4], 1)), picture(t, 2, 3)];
    const resized = (options) => g.resize(x, [1, 1, 2, 2], options);
    t.throws(MISMATCH, ['[2,2]', '[1,1,4,4]'], () => g.resize(x, [2, 2]));
    t.throws(MISMATCH, ['[0]', '[2]'], () => g.resize(ctx.full([0], 1), [2]));
    t.throws(MISMATCH, ['scales', '[1,1,4,4]'], () => resized({ scales: [1, 1] }));
    t.throws(INVALID, ['scales[3]', 0], () => resized({ scales: [1, 1, 1, 0] }));
    t.throws(INVALID, ['mode', 'bilinear', 'cubic'], () => resized({ mode: 'bilinear' }));
    t.throws(INVALID, ['rounding', 'linear'], () => resized({ rounding: 'floor' }));
    t.throws(INVALID, ['cubicA', 'linear'], () => resized({ cubicA: -0.5 }));
    t.throws(INVALID, ['antialias', 'nearest'], () => resized({ mode: 'nearest', antialias: true }));
    t.throws('too-large', [16384], () => resized({ scales: [1, 1, 1, 1e-9], antialias: true }));
    t.throws('too-large', ['MiB'], () => g.resize(x, [1, 1, 1, 2 ** 24]));
    t.throws(INVALID, ['countPadding'], () => g.maxPool2d(x, { window: 2, countPadding: true }));
    t.throws(MISMATCH, ['window', '[5,5]'], () => g.avgPool2d(x, { window: 5 }));
    t.throws(MISMATCH, ['[1,1,4,4]', 'NCL'], () => g.avgPool1d(x, { window: 2 }));
    t.throws(INVALID, ['u8', 'cast'], () => g.avgPool2d(g.cast(x, 'u8'), { window: 2 }));
    t.throws(INVALID, ['source', 'ImageData'], () => ctx.fromImage('cat.png'));
    t.throws(INVALID, ['source.data', 'Float32Array'], () => ctx.fromImage({ ...source, data: new Float32Array(24) }));
    t.throws(MISMATCH, [24, '3×3'], () => ctx.fromImage({ ...source, height: 3 }));
    t.throws(INVALID, ['size', 0], () => ctx.fromImage(source, { size: [0, 2] }));
    t.throws(INVALID, ['mean', '[1,2]', 3], () => ctx.fromImage(source, { mean: [1, 2] }));
    t.throws(INVALID, ['std', 0], () => ctx.fromImage(source, { std: 0 }));
  },
};
