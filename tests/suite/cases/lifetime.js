// scope, dispose, memory and sync.
import { filled, vector } from '../reference/plain.js';
import { internals } from '../tester.js';
import { QUANTIZED } from '../weights.js';

const live = (ctx) => ctx.memory().tensors;

/** Long enough to be still running when the next call is made. */
function slowProduct(t, ctx = t.ctx) {
  const size = t.byDepth(128, 128, 400);
  return ctx.scope(() => {
    const x = ctx.full([size, size], 1);
    return t.g.matmul(x, x);
  });
}

export default {
  'memory counts live tensors and weights'(t) {
    const { ctx } = t;
    const counted = () => [live(ctx), ctx.memory().bytes];
    t.equal(counted(), [0, 0], 'at first');
    const x = ctx.tensor(new Float32Array(1024));
    t.equal(counted(), [1, 4096], 'with one tensor');
    t.ok(ctx.memory().reservedBytes >= 4096, `reservedBytes is ${ctx.memory().reservedBytes}`);
    const view = t.g.slice(x, { end: 1 });
    x.dispose();
    t.equal(counted(), [1, 4096], 'with only a view of it');
    view[Symbol.dispose ?? Symbol.for('Symbol.dispose')]();
    const weights = t.upload(QUANTIZED.q4(t.random, 64, 3));
    t.equal([live(ctx), weights.shape], [1, [64, 3]], 'the count with weights, and their shape');
    weights.dispose();
    t.equal(counted(), [0, 0], 'at last');
  },

  async 'more different calls than a GPU keeps the parameters of, with no wait between them'(t) {
    const { ctx, g } = t;
    const count = 3000;
    // The second round repeats calls whose parameters have been overwritten.
    const totals = [0, 1].map(() =>
      ctx.scope(() => {
        let total = ctx.tensor([0], [1], 'i32');
        for (let addend = 1; addend <= count; addend++) {
          const before = total;
          total = g.add(before, addend);
          before.dispose();
        }
        return total;
      }),
    );
    for (const total of totals) t.equal(await t.own(total).array(), [(count * (count + 1)) / 2], 'the total');
  },

  async 'scope keeps what its body returns'(t) {
    const { ctx, g } = t;
    const outer = t.own(ctx.tensor([1, 2]));
    let [temporary, weights] = [];
    const kept = ctx.scope(() => {
      temporary = g.add(outer, 1);
      weights = t.upload(QUANTIZED.q4(t.random, 32, 2));
      const inner = ctx.scope(() => [g.neg(temporary), g.abs(temporary)]);
      return { outer, deep: [{ view: g.slice(temporary, { start: 1 }) }, 5, null], first: inner[0] };
    });
    t.equal(live(ctx), 4, 'tensors after the scope');
    t.throws('disposed', ['scope', 'keep()'], () => g.neg(temporary));
    t.equal(
      [await t.own(kept.deep[0].view).array(), await t.own(kept.first).array()],
      [[3], [-2, -3]],
      'what was returned',
    );
    t.equal(t.own(g.embedding(weights, [0])).shape, [1, 32], 'weights made in a scope');
    t.equal(
      ctx.scope(() => 5),
      5,
      'a plain result',
    );
    const loop = ctx.scope(() => {
      const node = { x: ctx.tensor(3) };
      return Object.assign(node, { node });
    });
    t.equal(await t.own(loop.x).item(), 3, 'a tensor in an object that holds itself');
  },

  async 'keep takes a tensor out of every open scope'(t) {
    const { ctx, g } = t;
    let [kept, returned, freed] = [];
    ctx.scope(() => {
      const middle = ctx.tensor([3]);
      ctx.scope(() => {
        kept = [ctx.keep(g.neg(middle)), ctx.keep(ctx.keep(middle))];
        returned = ctx.keep(g.abs(middle));
        freed = ctx.tensor([4]);
        freed.dispose();
        return returned;
      });
    });
    t.equal(live(ctx), 3, 'tensors after the scopes');
    t.equal(await Promise.all([...kept, returned].map((x) => t.own(x).item())), [-3, 3, 3], 'what was kept');
    t.ok(ctx.keep(returned) === returned, 'outside a scope, keep did not return its argument');
    t.throws('disposed', [/was disposed$/], () => ctx.keep(freed));
    t.throws('invalid-argument', ['tensor', 5], () => ctx.keep(5));
    t.throws('invalid-argument', ['Weights'], () => ctx.keep(t.upload(QUANTIZED.q4(t.random, 32, 2))));
  },

  'a tensor shows its shape and dtype'(t) {
    t.equal({ ...t.own(t.ctx.full([2, 3], 0, 'f16')) }, { shape: [2, 3], dtype: 'f16' }, 'its own properties');
  },

  async 'scope frees everything if its body throws or is asynchronous'(t) {
    const { ctx } = t;
    const mine = new Error('mine');
    const failing = async () =>
      ctx.scope(() => {
        ctx.scope(() => ctx.tensor(1));
        throw mine;
      });
    t.ok((await failing().catch((error) => error)) === mine, "the body's error was not passed on");
    t.equal(live(ctx), 0, 'tensors after a throw');
    await t.rejects('invalid-argument', [/promise|async/i], async () => ctx.scope(async () => ctx.tensor(1)));
    t.equal(live(ctx), 0, 'tensors after a promise');
  },

  async 'work and reads already started outlive dispose'(t) {
    const product = slowProduct(t);
    const size = product.shape[0];
    const [read, next] = [t.read(product), t.g.add(product, 1)];
    product.dispose();
    product.dispose();
    for (let i = 0; i < 4; i++) t.ctx.tensor(new Float32Array(size * size).fill(NaN)).dispose();
    t.expect(() => next, filled([size, size], size + 1));
    t.compare(await read, filled([size, size], size), 'a read started before dispose');
    for (const method of ['data', 'array', 'item']) await t.rejects('disposed', [], () => product[method](), method);
  },

  async 'work runs in call order'(t) {
    let x = t.ctx.tensor([0, 1]);
    const steps = t.byDepth(300, 1500);
    for (let step = 0; step < steps; step++) {
      if (step % 100 === 0) slowProduct(t).dispose();
      const next = t.g.add(x, step);
      x.dispose();
      x = next;
    }
    t.equal(await t.ctx.sync(), undefined, 'sync()');
    t.expect(() => x, vector([0, 1].map((start) => start + (steps * (steps - 1)) / 2)));
  },

  async 'a loop that disposes of its results does not grow'(t) {
    const ctx = await t.newContext();
    const pass = async () => {
      for (let round = 0; round < t.byDepth(10, 20, 200); round++) {
        const size = 1 + ((round * 37) % 70);
        const result = ctx.scope(() => {
          const x = ctx.tensor(new Float32Array(size * size).fill(1), [size, size]);
          return t.g.sum(t.g.matmul(x, x));
        });
        t.equal(await result.item(), size ** 3, `round ${round}`);
        result.dispose();
      }
      await ctx.sync();
      return { ...ctx.memory(), heapBytes: internals(ctx).heapBytes() };
    };
    await pass();
    const warm = await pass();
    const later = await pass();
    for (const key of Object.keys(warm))
      t.ok(later[key] <= warm[key], `${key} grew from ${warm[key]} to ${later[key]}`);
  },

  async 'scratch stays under 8 MB a thread'(t) {
    const nbits = (k, n) => ({
      format: 'matmul-nbits',
      k,
      n,
      bits: 4,
      blockSize: 32,
      data: new Uint8Array((k * n) / 2),
      scales: new Float32Array((k * n) / 32),
    });
    // A whole packed operand, a dequantized matrix or an im2col matrix would each take 32 MiB or more.
    const jobs = {
      'a large left operand': (ctx) => ['matmul', ctx.full([4096, 2048], 1), ctx.full([2048, 17], 1)],
      'a large right operand': (ctx) => ['matmul', ctx.full([17, 2048], 1), ctx.full([2048, 4096], 1)],
      '4-bit weights': (ctx) => ['matmul', ctx.full([17, 2048], 1), ctx.weights(nbits(2048, 4096))],
      'a large image': (ctx) => ['conv2d', ctx.full([1, 4, 512, 512], 1), ctx.full([4, 4, 3, 3], 1)],
    };
    for (const [name, prepare] of t.share(Object.entries(jobs), 1, 1, 4)) {
      const ctx = await t.newContext();
      const [op, ...operands] = prepare(ctx);
      const spare = async () => {
        await ctx.sync();
        const { bytes, reservedBytes } = ctx.memory();
        return (ctx.backend === 'wasm' ? internals(ctx).heapBytes() : reservedBytes) - bytes;
      };
      const before = await spare();
      t.own(t.g[op](...operands));
      const scratch = (await spare()) - before;
      t.ok(scratch <= 8e6 * (ctx.info.threads ?? 1), `${op} with ${name} took ${scratch} bytes of scratch`);
      ctx.dispose();
    }
  },

  async 'disposing of a context'(t) {
    const ctx = await t.newContext();
    const x = ctx.tensor([1, 2]);
    let lost = false;
    void ctx.lost.then(() => (lost = true));
    const product = slowProduct(t, ctx);
    const pending = [t.rejects('disposed', [], () => product.data()), t.rejects('disposed', [], () => ctx.sync())];
    ctx.dispose();
    ctx.dispose();
    await Promise.all(pending);
    t.throws('disposed', [], () => ctx.tensor(1));
    t.throws('disposed', [], () => t.g.neg(x));
    await t.rejects('disposed', [], () => x.data());
    x.dispose();
    t.agree('sum', vector([1, 2, 3]));
    await t.settle();
    t.ok(!lost, '`lost` resolved');
  },
};
