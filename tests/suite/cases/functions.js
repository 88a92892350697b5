// The corners of the elementwise functions: clamping, rounding, division and far angles. Also logSoftmax and normalize.
import { cycle, laidOut, LAYOUT_NAMES, LONG_EDGES } from '../inputs.js';
import { reference } from '../reference/index.js';
import { DTYPES, filled, INTEGERS, plain, range, RANGES, vector } from '../reference/plain.js';

const INVALID = 'invalid-argument';
const bothSigns = (values) => values.flatMap((value) => [value, -value]);
const column = (values, dtype = 'f32') => plain([values.length, 1], dtype, values);

export default {
  clamp(t) {
    t.share(DTYPES, 2, 4, 7).forEach((dtype, index) => {
      const x = laidOut(t.random.values([5, 13], dtype), index);
      for (const bounds of [
        [1, 100],
        [-Infinity, 1],
        [1, Infinity],
        [2, 1],
      ])
        t.agree('clamp', x, ...bounds);
      t.agree('clamp', x, t.random.values([13], dtype), t.random.values([5, 1], dtype));
    });
    const special = vector([NaN, ...bothSigns([Infinity, 7, 0.5])]);
    for (const bounds of [
      [-1, 1],
      [-Infinity, Infinity],
    ])
      t.agree('clamp', special, ...bounds);
    for (const max of [6, Infinity]) t.agree('clamp', t.random.reals([9], 'f32', -9, 9), 0, max);
  },

  'rounding and signs'(t) {
    const x = vector(bothSigns([0, 1e-30, 0.49999997, 0.5, 1, 1.5, 2.5, 8388607.5, 8388609, 3e38]));
    for (const op of ['floor', 'ceil', 'round', 'sign']) t.agree(op, x);
    t.agree('sign', vector([NaN, Infinity, -Infinity]));
  },

  'integers divide by zero and by -1 without a trap'(t) {
    for (const dtype of t.share(INTEGERS, 2, 3, 5)) {
      const values = [0, ...bothSigns([1, 2, 7]), ...RANGES[dtype]].filter((value) => value >= RANGES[dtype][0]);
      for (const op of ['div', 'mod', 'fmod']) t.agree(op, column(values, dtype), vector(values, dtype));
    }
  },

  'remainders of floats are exact at any ratio'(t) {
    const sizes = [1e-20, 0.1, 0.3, 1, 2, 2 * Math.PI, 7, 12345.678, 2 ** 24, 1e20, 3e38];
    const [a, b] = [column([0, NaN, Infinity, ...bothSigns(sizes)]), vector([0, NaN, ...bothSigns(sizes)])];
    for (const op of ['mod', 'fmod']) t.agree(op, a, b);
    t.agree('fmod', a, vector([Infinity, -Infinity]));
  },

  'sines of any angle'(t) {
    const powers = range(1500).map((i) => (i % 2 ? 1 : -1) * 2 ** t.random.real(-3, 127.9));
    const x = vector([0, NaN, ...bothSigns([Infinity, Math.PI / 4, 49999.996, 50000, 50000.004, 3.4e38]), ...powers]);
    for (const op of ['sin', 'cos']) t.gives({ ...reference[op](x), slack: x.data.map(() => 3e-7) }, op, x);
    const tiny = vector(bothSigns([1e-30, 1e-10, 1e-5]));
    t.gives(tiny, 'sin', tiny);
    t.gives(filled([6], 1), 'cos', tiny);
  },

  'the options of activations'(t) {
    const x = t.random.reals([41], 'f32', -6, 6);
    t.agree('leakyRelu', x, { alpha: 2 });
    t.agree('elu', x, { alpha: -0.3 });
    t.agree('hardSigmoid', x, { alpha: 0.2, beta: 0.6 });
  },

  async 'they fuse in chains, and clamps in epilogues'(t) {
    const { ctx, g } = t;
    const [x, w] = [t.random.reals([5, 8], 'f32', -9, 9), t.random.integers([8, 3])];
    const smooth = (f, value) => f.softplus(f.erf(f.elu(f.atan(f.sin(f.clamp(f.leakyRelu(value), -0.05, 5))))));
    const whole = (f, value) => f.sign(f.mod(f.div(f.clamp(value, -50, 50), 3), -4));
    const product = (f, value, weights) => f.clamp(f.matmul(value, weights), 0, 6);
    for (const [body, ...inputs] of [
      [smooth, x],
      [whole, t.random.integers([41], 'i32', -99, 99)],
      [product, x, w],
    ]) {
      const compiled = t.own(ctx.compile((...tensors) => body(g, ...tensors)));
      const [expected, tensors] = [body(reference, ...inputs), inputs.map((input) => t.own(t.upload(input)))];
      const rows = await ctx.profile(() =>
        t.expect(() => compiled(...tensors), { ...expected, slack: expected.data.map(() => 1e-4) }),
      );
      t.equal(rows.length, 1, `the steps of ${body.name}`);
    }
  },

  async 'a chain of plain arithmetic, which has a short shader on a GPU'(t) {
    const body = (f, x, y, isChosen) => f.where(isChosen, f.div(f.sub(f.mul(x, y), 3), y), f.add(f.relu(f.neg(x)), y));
    const compiled = t.own(t.ctx.compile((...tensors) => body(t.g, ...tensors)));
    for (const dtype of ['f32', 'i32', 'u32']) {
      const x = t.random.integers([41], dtype, dtype === 'u32' ? 0 : -99, 99);
      const inputs = [x, t.random.integers([41], dtype, 1, 9), t.random.integers([41], 'u8', 0, 1)];
      const [expected, tensors] = [body(reference, ...inputs), inputs.map((input) => t.own(t.upload(input)))];
      const slack = expected.data.map(() => (dtype === 'f32' ? 1e-4 : 0));
      const rows = await t.ctx.profile(() => t.expect(() => compiled(...tensors), { ...expected, slack }));
      t.equal(rows.length, 1, `the steps in ${dtype}`);
      if (t.ctx.backend === 'webgpu') t.equal(rows[0].variant, 'arithmetic-chain', `the shader of ${dtype}`);
    }
  },

  'a chain keeps the rounding to f16 that comes before a floor'(t) {
    const compiled = t.own(t.ctx.compile((x) => t.g.floor(t.g.sub(x, 1e-4))));
    t.expect(() => compiled(t.ctx.tensor([3], [1], 'f16')), vector([3], 'f16'));
  },

  'logSoftmax and normalize'(t) {
    for (const op of ['logSoftmax', 'normalize']) {
      for (const length of LONG_EDGES.filter((_, i) => i % t.byDepth(9, 4, 1) === 0))
        t.agree(op, t.random.reals([3, length]));
      for (const layout of t.share(range(LAYOUT_NAMES.length), 1, 3, 8)) {
        const x = laidOut(t.random.reals([3, 5, 9], cycle(['f32', 'f16'], layout)), layout);
        t.agree(op, x, { axis: layout % 3 });
      }
      t.agreeCompiled(op, t.random.reals([3, 17]));
    }
    t.agree('logSoftmax', t.random.reals([3, 17], 'f32', 9995, 10005));
    t.agree('logSoftmax', plain([2, 3], 'f32', [0, -Infinity, -200, -Infinity, -Infinity, -Infinity]));
    t.agree('normalize', t.random.reals([3, 5, 9]), { axis: [0, 2], p: 1 });
    t.agree('normalize', t.random.reals([9, 3]), { epsilon: 2 });
    t.agree('normalize', filled([3, 17], 0));
  },

  refusals(t) {
    const { g, ctx } = t;
    const [x, bytes] = [t.own(ctx.full([2, 3], 1)), t.own(ctx.full([2, 3], 1, 'u8'))];
    t.throws(INVALID, ['min', NaN], () => g.clamp(x, NaN, 1));
    t.throws(INVALID, ['max', 'undefined'], () => g.clamp(x, 0));
    t.throws(INVALID, ['max', 300, 'u8'], () => g.clamp(bytes, 0, 300));
    t.throws(INVALID, ['min', 'u8', 'f32', 'cast'], () => g.clamp(x, bytes, 1));
    t.throws('shape-mismatch', ['max', '[2]', '[2,3]'], () => g.clamp(x, 0, ctx.full([2], 1)));
    t.throws(INVALID, [0.5, 'u8'], () => g.div(bytes, 0.5));
    t.throws(INVALID, ['alpha', NaN], () => g.leakyRelu(x, { alpha: NaN }));
    t.throws(INVALID, ['axis', 2], () => g.logSoftmax(x, { axis: 2 }));
    t.throws(INVALID, ['p', 3], () => g.normalize(x, { p: 3 }));
    t.throws(INVALID, ['epsilon', -1], () => g.normalize(x, { epsilon: -1 }));
  },
};
