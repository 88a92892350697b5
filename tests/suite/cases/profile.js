// profile(), and through it what compile() fuses and drops.
import { filled, range } from '../reference/plain.js';
import { internals } from '../tester.js';

/** The name of each row of one call of `body`, compiled, on tensors of ones with these shapes. */
async function namesOfCompiled(t, body, ...shapes) {
  const inputs = shapes.map((shape) => t.own(t.ctx.full(shape, 1)));
  const rows = await t.ctx.profile(() => t.own(t.own(t.ctx.compile(body))(...inputs)));
  return rows.map(({ name }) => name);
}

export default {
  async 'gives a row for each operation, in order'(t) {
    const { ctx, g } = t;
    const [a, b] = [t.own(ctx.full([3, 4], 1)), t.own(ctx.full([5, 4], 1, 'f16'))];
    let result;
    const rows = await ctx.profile(() => {
      result = ctx.scope(() =>
        g.sum(g.concat([g.relu(g.matmul(b, g.transpose(a))), ctx.full([1, 3], 0, 'f16')]), { axis: 1 }),
      );
    });
    const described = rows.map(({ name, shapes, resultShape }) => `${name} ${shapes.join(' ')} -> ${resultShape}`);
    const expected = [
      'matmul 5,4 4,3 -> 5,3',
      'relu 5,3 -> 5,3',
      'full  -> 1,3',
      'concat 5,3 1,3 -> 6,3',
      'sum 6,3 -> 6',
    ];
    t.equal(described, expected, 'the rows');
    for (const { name, variant, ms } of rows)
      t.ok(variant.length > 0 && ms >= 0 && ms < 60_000, `${name}: '${variant}', ${ms} ms`);
    t.equal(await t.own(result).array(), [12, 12, 12, 12, 12, 0], 'the result');
  },

  async 'names the variant that ran, and takes some time over real work'(t) {
    const size = t.byDepth(96, 256);
    const x = t.own(t.ctx.full([size, size], 1));
    for (const variant of t.share(internals(t.ctx).variants().product, 1, 2)) {
      internals(t.ctx).force('product', variant);
      const rows = await t.ctx.profile(() => range(20).forEach(() => t.g.matmul(x, x).dispose()));
      internals(t.ctx).force('product', undefined);
      t.equal([...new Set(rows.map((row) => row.variant))], [variant], 'the variants');
      t.ok(
        rows.some(({ ms }) => ms > 0),
        'no row took any time',
      );
    }
  },

  async 'follows an async body to its end, and a plain one no further'(t) {
    const { ctx, g } = t;
    const x = t.own(ctx.full([2], 1));
    const waiting = ctx.profile(async () => {
      await t.own(g.neg(x)).data();
      t.own(g.abs(x));
    });
    await t.rejects('invalid-argument', ['another'], () => ctx.profile(() => {}));
    const first = await waiting;
    const plain = ctx.profile(() => t.own(g.exp(x)));
    t.own(g.neg(x));
    t.equal(
      [...first, ...(await plain)].map(({ name }) => name),
      ['neg', 'abs', 'exp'],
      'the names',
    );
  },

  async 'passes on what its body throws, and then works again'(t) {
    const { ctx, g } = t;
    const x = t.own(ctx.full([2], 1));
    await t.rejects('invalid-argument', ['body', '3'], () => ctx.profile(3));
    await t.rejects('shape-mismatch', ['[2]'], () => ctx.profile(() => g.reshape(t.own(g.neg(x)), [3])));
    t.equal((await ctx.profile(() => t.own(g.abs(x)))).length, 1, 'the rows');
    t.expect(() => g.neg(x), filled([2], -1));
  },

  async 'a product takes in a scale, a bias, a residual and an activation'(t) {
    const { add, conv2d, gelu, matmul, mul, relu } = t.g;
    const dense = (x, w, bias) => gelu(add(x, add(mul(matmul(x, w), 0.5), bias)));
    t.equal(
      await namesOfCompiled(t, dense, [2, 9, 16], [16, 16], [16]),
      ['matmul + mul + add + add + gelu'],
      'a product',
    );
    const block = (x, filter, bias) => relu(add(add(conv2d(x, filter, { padding: 1 }), bias), x));
    t.equal(
      await namesOfCompiled(t, block, [2, 8, 5, 5], [8, 8, 3, 3], [8, 1, 1]),
      ['conv2d + add + add + relu'],
      'a convolution',
    );
  },

  async 'each call of a nested function has its row, as has the copy of a slice'(t) {
    const { matmul, relu, slice } = t.g;
    const layer = t.own(t.ctx.compile((x) => relu(matmul(x, x))));
    const names = await namesOfCompiled(t, (x) => layer(layer(slice(x, { start: 1 }))), [5, 4]);
    t.equal(names, ['copy', 'matmul + relu', 'matmul + relu'], 'the rows');
  },

  async 'a chain is one pass for each 8 steps, and unused work is dropped'(t) {
    const { abs, exp, matmul } = t.g;
    const names = await namesOfCompiled(t, (x) => (exp(matmul(x, x)), range(10).reduce((y) => abs(y), x)), [4, 4]);
    t.equal(
      names,
      [8, 2].map((steps) => Array(steps).fill('abs').join(' + ')),
      'the rows',
    );
  },
};
