// Wrong numbers that users of other libraries have met, each with its right answer.
import { LAYOUTS, TILE_EDGES } from '../inputs.js';
import { reference } from '../reference/index.js';
import { ARRAYS, filled, plain, PlainWeights, range, sizeOf, vector } from '../reference/plain.js';
import { eachVariant } from '../tester.js';

const all = (shape, data, dtype = 'f32') => ({ shape, dtype, data });
const scalar = (value, dtype = 'f32') => filled([], value, dtype);
const near = (values) => ({ ...vector(values), slack: values.map(() => 1e-5) });
/** Real storage, which `full` need not give. */
const upload = (t, shape, value, dtype = 'f32') =>
  t.ctx.tensor(new ARRAYS[dtype](sizeOf(shape)).fill(value), shape, dtype);

export default {
  'reading past the end of K': eachVariant('product', async (t) => {
    const every = range(520).map((k) => k + 1);
    const edges = TILE_EDGES.filter((k) => k > 0);
    for (const [index, k] of t.byDepth([1, 17], [1, 7, 33, 130], edges, every).entries()) {
      // Freed blocks of the operands' sizes, and a large one, now hold NaN.
      for (const size of [300 * k, 208 * k, ...(index % 64 === 0 ? [2 ** 19] : [])])
        upload(t, [size + 16], NaN).dispose();
      t.expect(
        () => t.g.matmul(upload(t, [300, k], 1), upload(t, [k, 208], 1)),
        all([300, 208], k),
        `ones[300,${k}] @ ones[${k},208]`,
      );
      if (index % 64 === 63) await t.settle();
    }
  }),

  'more than 65,535 workgroups'(t) {
    t.expect(() => t.g.matmul(upload(t, [70000, 2, 2], 1), upload(t, [70000, 2, 2], 1)), all([70000, 2, 2], 2));
    t.expect(() => t.g.sum(upload(t, [70000, 3], 1), { axis: 1 }), all([70000], 3));
    t.expect(() => t.g.add(1, upload(t, [16776961], 0)), all([16776961], 1));
    t.expect(() => t.g.softmax(upload(t, [70000, 2], 1)), {
      ...all([70000, 2], 0.5),
      accepts: (got) => Math.abs(got - 0.5) < 1e-6,
    });
    t.expect(() => t.g.argmax(upload(t, [70000, 2], 1), { axis: 1 }), all([70000], 0, 'i32'));
  },

  async 'a matrix over the binding limit'(t) {
    const [k, n] = [768, 49408];
    const data = new Float32Array(k * n).fill(1);
    const weights = t.own(t.ctx.weights({ format: 'dense', data, k, n, layout: 'kn' }));
    t.expect(() => t.g.matmul(upload(t, [1, k], 1), weights), all([1, n], k));
    t.expect(() => t.g.embedding(weights, [0, n - 1]), all([2, k], 1));
    await t.settle();
    weights.dispose();
    const asTensor = () => t.g.matmul(upload(t, [1, k], 1), t.ctx.tensor(data, [k, n]));
    if (data.byteLength > t.ctx.info.maxTensorBytes) t.throws('too-large', [], asTensor);
    else t.expect(asTensor, all([1, n], k));
  },

  'f16 sums overflow'(t) {
    t.gives(
      filled([1, 1], 0, 'f16'),
      'matmul',
      filled([1, 4096], 6, 'f16'),
      plain([4096, 1], 'f16', (k) => (k < 2048 ? 8 : -8)),
    );
    t.gives(scalar(100, 'f16'), 'mean', filled([4096], 100, 'f16'));
  },

  'f16 without shader-f16'(t) {
    const x = plain([2, 2], 'f16', [1, 2, 3, 4]);
    t.gives(plain([2, 2], 'f16', [7, 10, 15, 22]), 'matmul', x, x);
  },

  'zero-point subtraction wraps': eachVariant('integer', (t) => {
    const zeros = { aZeroPoint: 200, bZeroPoint: 1 };
    t.gives(all([1, 1], -8000, 'i32'), 'matmulInteger', filled([1, 20], 0, 'u8'), filled([20, 1], 3, 'u8'), zeros);
  }),

  'the relaxed dot saturates': eachVariant('integer', (t) => {
    const cases = [
      ['u8', 255, 127, 2072640],
      ['u8', 255, -128, -2088960],
      ['i8', -128, -128, 1048576],
    ];
    for (const [dtype, a, b, sum] of cases) {
      for (const size of [1, 17]) {
        t.gives(
          all([size, size], sum, 'i32'),
          'matmulInteger',
          filled([size, 64], a, dtype),
          filled([64, size], b, 'i8'),
        );
      }
    }
  }),

  '4-bit weights silently wrong'(t) {
    for (const n of [1, 3, 768]) {
      const data = new Uint8Array(n * 32).map((_, byte) => ((2 * byte) % 16) | (((2 * byte + 1) % 16) << 4));
      const scales = new Float32Array(n * 2).fill(0.5);
      const weights = new PlainWeights({
        format: 'matmul-nbits',
        k: 64,
        n,
        data,
        bits: 4,
        blockSize: 32,
        scales,
        zeroPoints: 8,
      });
      for (const m of [1, 7, 64]) t.gives(all([m, n], -16), 'matmul', filled([m, 64], 1), weights);
    }
  },

  'NaN depends on the back end'(t) {
    const [withNaN, lowest] = [vector([3, NaN, 1, 5]), filled([4], -Infinity)];
    t.gives(scalar(NaN), 'max', withNaN);
    t.gives(scalar(1, 'i32'), 'argmax', withNaN);
    t.gives(scalar(-Infinity), 'max', lowest);
    t.gives(scalar(0, 'i32'), 'argmax', lowest);
  },

  'empty tensors'(t) {
    t.gives(all([2, 3], 0), 'matmul', filled([2, 0], 1), filled([0, 3], 1));
    t.gives(plain([2, 3], 'f32', [4, 5, 6, 4, 5, 6]), 'matmul', filled([2, 0], 1), filled([0, 3], 1), {
      bias: vector([4, 5, 6]),
    });
    t.gives(all([0, 3], 0), 'matmul', filled([0, 4], 1), filled([4, 3], 1));
  },

  'tanh overflows'(t) {
    t.gives(vector([1, 1, 1, -1]), 'tanh', vector([44, 45, 1000, -1000]));
    for (const [approximate, activation] of [
      ['none', 'gelu'],
      ['tanh', 'gelu-tanh'],
    ]) {
      t.gives(near([0, 20]), 'gelu', vector([-14, 20]), { approximate });
      t.gives(near([0, 20]), 'matmul', vector([1]), plain([1, 2], 'f32', [-14, 20]), { activation });
    }
    t.gives(near([4, -8]), 'pow', -2, vector([2, 3]));
  },

  'one tensor on both sides'(t) {
    const x = t.own(t.ctx.tensor([[2], [3]]));
    t.expect(() => t.g.mul(x, x), plain([2, 1], 'f32', [4, 9]));
    t.expect(() => t.g.matmul(x, t.g.transpose(x)), plain([2, 2], 'f32', [4, 6, 6, 9]));
    t.expect(() => t.g.concat([x, x]), plain([4, 1], 'f32', [2, 3, 2, 3]));
  },

  async 'an upload overtakes queued work'(t) {
    for (let round = 0; round < t.byDepth(3, 3, 10, 100); round++) {
      t.expect(
        () => {
          const b = upload(t, [64, 64], 1);
          const y = t.g.matmul(upload(t, [64, 64], 1), b);
          b.dispose();
          upload(t, [64, 64], 5);
          return y;
        },
        all([64, 64], 64),
        `round ${round}`,
      );
      if (round % 2 === 0) await t.settle();
    }
  },

  async 'two invocations write one word'(t) {
    const calls = [1, 3, 1001].flatMap((n) => {
      const [bytes, halves] = [t.random.values([7, n], 'u8'), t.random.integers([7, n], 'f16')];
      return [
        ['add', bytes, 1],
        ['add', halves, 1],
        ['cast', t.random.reals([7, n], 'f32', 0, 255), 'u8'],
        ['max', t.random.values([7, n, 2], 'u8'), { axis: 2 }],
        ['concat', [bytes, LAYOUTS.gaps(bytes)], { axis: 1 }],
        ['matmul', t.random.integers([7, 5], 'f16'), t.random.integers([5, n], 'f16')],
        ['matmulInteger', t.random.integers([7, 5], 'u8'), t.random.integers([5, n], 'u8'), { dtype: 'u8' }],
        ...['u8', 'f16'].map((dtype) => [
          'add',
          reference.slice(t.random.integers([n + 1, 3], dtype), { start: 1 }),
          1,
        ]),
      ];
    });
    const expected = calls.map(([op, ...args]) => reference[op](...args));
    for (let round = 0; round < t.byDepth(1, 2, 2, 100); round++) {
      calls.forEach((call, index) => t.gives(expected[index], ...call));
      await t.settle();
    }
  },

  'a cache key that forgets something'(t) {
    const [a, b] = [plain([2, 1, 1, 1], 'f32', [1, 2]), plain([1, 2, 1, 1], 'f32', [10, 100])];
    const expected = plain([2, 2, 1, 1], 'f32', [10, 100, 20, 200]);
    t.gives(expected, 'matmul', a, b);
    t.gives(expected, 'matmul', b, a);
  },

  'integers summed as floats'(t) {
    t.gives(scalar(16777219, 'i32'), 'sum', vector([16777216, 1, 1, 1], 'i32'));
  },
};
