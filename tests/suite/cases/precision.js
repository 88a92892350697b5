// Places where one rounding too many, or a long run of them, would spoil a result.
import { cycle, laidOut } from '../inputs.js';
import { reference } from '../reference/index.js';
import { filled, plain, vector } from '../reference/plain.js';
import { eachVariant, internals } from '../tester.js';
import { denseWeights, QUANTIZED } from '../weights.js';

const TOLERANCE = 1e-3;
const TENTH = Math.fround(0.1);
/** Around the K at which sums start to be taken in stretches, and around the end of a stretch. */
const STRETCH_EDGES = [16383, 16384, 16385, 20479, 20480, 20481];

const nearly = (shape, value, tolerance = TOLERANCE) => ({
  shape,
  dtype: 'f32',
  data: value,
  accepts: (got) => Math.abs(got - value) <= tolerance * value,
});

/** Each row is 2²⁴ and then ones, all of which a running sum loses. The operands are views of one row. */
function expectOnesAfterGiant(t, [m, k, n], tolerance) {
  const multiply = () => {
    const row = t.g.concat([t.ctx.full([1], 2 ** 24), t.ctx.full([k - 1], 1)]);
    return t.g.matmul(t.g.broadcastTo(row, [m, k]), t.g.broadcastTo(t.ctx.full([1], 1), [k, n]));
  };
  t.expect(multiply, nearly([m, n], 2 ** 24 + k - 1, tolerance), `${m}×${k}×${n}`);
}

export default {
  'a number beside f16 is not rounded first'(t) {
    t.gives(vector([-0, -Infinity], 'f16'), 'mul', vector([0, 1], 'f16'), -1e9);
    t.gives(vector([0.6], 'f16'), 'div', vector([60000], 'f16'), 1e5);
    t.gives(vector([2 ** -11], 'f16'), 'sub', 1 + 2 ** -11, vector([1], 'f16'));
    for (const op of ['add', 'sub', 'mul', 'div', 'maximum', 'minimum', 'pow']) {
      t.agree(op, t.random.reals([9], 'f16', 0.5, 2), 3.14159);
    }
  },

  "compute: 'int8' leaves a product of floats exact"(t) {
    const [a, b] = [t.random.reals([5, 70]), t.random.reals([70, 9])];
    for (const right of [b, denseWeights(b, 'nk')])
      t.gives(reference.matmul(a, b), 'matmul', a, right, { compute: 'int8' });
  },

  'layerNorm of a constant row is zero': eachVariant('reduce', (t) => {
    for (const length of [3, 768, 5001]) {
      t.gives(filled([2, length], 0), 'layerNorm', filled([2, length], 54321.1));
      t.gives(filled([2, length], 0), 'layerNorm', filled([2, length], 0.1), { epsilon: 1e-12 });
    }
  }),

  'layerNorm at up to a million times the spread': eachVariant('reduce', (t) => {
    const accepts = (got, wanted) => Math.abs(got - wanted) <= TOLERANCE;
    for (const length of [2, 7, 768, 4099, t.byDepth(9001, 9001, 300_001)]) {
      for (const [centre, spread] of [
        [1e6, 1],
        [-1e6, 1],
        [1e3, 1],
        [1e9, 1e3],
        [1, 1e-6],
      ]) {
        const x = t.random.reals([2, length], 'f32', centre - 2 * spread, centre + 2 * spread);
        const options = { epsilon: 1e-5 * spread ** 2 };
        t.gives({ ...reference.layerNorm(x, options), accepts }, 'layerNorm', x, options);
      }
      // The GPU starts from a row's first value.
      t.agree(
        'layerNorm',
        plain([length], 'f32', (i) => (i === 0 ? 1e6 : t.random.real())),
      );
    }
  }),

  'long products are exact around each stretch of K': eachVariant('product', (t) => {
    t.share(STRETCH_EDGES, 2, 6).forEach((k, index) => {
      const [m, n] = cycle(
        [
          [1, 9],
          [7, 17],
          [15, 3],
        ],
        index,
      );
      const [a, b] = [t.random.integers([m, k]), t.random.integers([k, n])];
      t.agree('matmul', laidOut(a, index), laidOut(b, index >> 1));
      t.agree('matmul', a, denseWeights(b, 'kn'), { alpha: 0.5, bias: t.random.integers([n]), activation: 'relu' });
      t.agree('matmul', a, cycle(Object.values(QUANTIZED), index)(t.random, k, n));
    });
  }),

  "the same with compute: 'int8'": eachVariant('integer', (t) => {
    t.share(STRETCH_EDGES, 2, 6).forEach((k, index) => {
      const weights = cycle(Object.values(QUANTIZED), index)(t.random, k, 9);
      // Values of one magnitude lose nothing by being rounded.
      const a = t.random.among([cycle([1, 5], index), k], 'f32', [-1, 1]);
      const expected = reference.matmul(a, weights);
      const accepts = (got, wanted) => Math.abs(got - wanted) <= 0.5;
      t.gives({ ...expected, accepts }, 'matmul', a, weights, { compute: 'int8' });
    });
  }),

  'twenty million ones'(t) {
    const k = 2e7;
    const n = 8 * k <= t.ctx.info.maxTensorBytes ? 2 : 1;
    t.expect(() => t.g.matmul(t.ctx.full([1, k], 1), t.ctx.full([k, n], 1)), filled([1, n], k));
  },

  'terms of one sign keep their sum': eachVariant('product', async (t) => {
    t.expect(
      () => t.g.matmul(t.ctx.full([8, 2 ** 20], 0.1), t.ctx.full([2 ** 20, 9], 1)),
      nearly([8, 9], 2 ** 20 * TENTH),
    );
    await t.settle();
    // A GPU splits K among workgroups only while the result is small.
    const wide = t.ctx.backend === 'webgpu' ? [[1000, 2 ** 18, 1000]] : [];
    const shapes = t.byDepth([], [], [[3, 2 ** 24, 9]], [[2, 2 ** 24, 2], [3, 2 ** 24, 9], [16, 2 ** 24, 9], ...wide]);
    const fits = ([m, k, n]) => 4 * k * Math.max(m, n) <= t.ctx.info.maxTensorBytes;
    for (const shape of shapes.filter(fits)) expectOnesAfterGiant(t, shape);
  }),

  'so do those of which one unit of a GPU takes more than 16,384'(t) {
    // K is split at most 256 ways. The tiled kernels would take a software GPU minutes over this.
    if (t.ctx.backend === 'webgpu') internals(t.ctx).force('product', 'direct-4x4');
    // Losing one stretch of ones is an error of 2e-4, and losing all of a unit's 8e-4.
    expectOnesAfterGiant(t, [3, 2 ** 22 + 2 ** 16, 4], 4e-4);
    internals(t.ctx).force('product', undefined);
  },

  'so do those of weights and of convolutions'(t) {
    const k = t.byDepth(2 ** 18, 2 ** 20, 2 ** 22);
    const sources = [
      { format: 'dense', layout: 'kn', data: new Float32Array(k).fill(1) },
      { format: 'int8', layout: 'kn', data: new Int8Array(k).fill(1) },
      {
        format: 'matmul-nbits',
        bits: 4,
        blockSize: 16,
        data: new Uint8Array(k / 2).fill(0x99),
        scales: new Float32Array(k / 16).fill(1),
      },
    ];
    for (const source of sources) {
      const weights = t.own(t.ctx.weights({ ...source, k, n: 1 }));
      for (const [m, compute] of [
        [1, 'f32'],
        [1, 'int8'],
        [4, 'f32'],
      ]) {
        const label = `${m} rows, ${source.format}, ${compute}`;
        t.expect(() => t.g.matmul(t.ctx.full([m, k], 0.1), weights, { compute }), nearly([m, 1], k * TENTH), label);
      }
    }
    for (const shape of [
      [1, 1, 512, 512],
      [1, 1024, 16, 16],
    ]) {
      const convolve = () => t.g.conv2d(t.ctx.full(shape, 0.1), t.ctx.full(shape, 1));
      t.expect(convolve, nearly([1, 1, 1, 1], 2 ** 18 * TENTH), `a filter of [${shape}]`);
    }
  },
};
