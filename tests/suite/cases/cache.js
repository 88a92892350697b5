// kvCache: what it holds, attention over it, and that its changes take effect in call order.
import { expectHeld, fill, headsFor, truncate } from '../heads.js';
import { cycle, laidOut, LAYOUT_NAMES, tokenMajor } from '../inputs.js';
import { range } from '../reference/plain.js';
import { eachVariant } from '../tester.js';

const SMALL = { heads: 2, headSize: 8, capacity: 6 };
const EITHER = ['invalid-argument', 'shape-mismatch'];

const step = (t, cache, tokens, options, more) =>
  t.agree('attention', ...headsFor(t.random, cache, tokens, more), { cache, causal: true, ...options });

export default {
  'holds what was appended'(t) {
    const kinds = [
      { headSize: 8 },
      { headSize: 5, batch: 2 },
      { headSize: 7, dtype: 'f32', batch: 3 },
      { headSize: 1 },
      { headSize: 256 },
      { headSize: 64, dtype: 'f32' },
    ];
    for (const [turn, kind] of kinds.slice(0, t.byDepth(2, 3, 6)).entries()) {
      const cache = t.newCache({ heads: 3, capacity: 75, ...kind });
      t.equal(cache.twin.capacity, 75, 'the capacity');
      expectHeld(t, cache, 'a new cache');
      for (const [index, tokens] of [1, 0, 2, 33, 1, 38].entries()) {
        fill(t, cache, tokens, { dtypes: [cycle(['f32', 'f16'], turn + (index >> 2))] });
        expectHeld(t, cache, `${JSON.stringify(kind)} after ${tokens} more`);
      }
    }
  },

  'appends views'(t) {
    const cache = t.newCache({ batch: 2, heads: 3, headSize: 6, capacity: 50 });
    fill(t, cache, 5, { layout: tokenMajor });
    for (const turn of t.share(range(LAYOUT_NAMES.length), 2, 8))
      fill(t, cache, 5, { layout: (x, index) => laidOut(x, turn + index) });
    expectHeld(t, cache, 'views');
  },

  'a prompt, and then a token at a time': eachVariant('attention', async (t) => {
    const kinds = [
      [{ heads: 3, headSize: 64 }, 3, { rope: { interleaved: true } }],
      [{ heads: 2, headSize: 7, batch: 2 }, 1, {}],
      [{ heads: 1, headSize: 256 }, 4, { rope: { base: 1e6 }, window: 20, scale: 0.05 }],
      [{ heads: 2, headSize: 128, dtype: 'f32' }, 2, { rope: { frequencies: t.random.reals([64], 'f32', 0, 1) } }],
      [{ heads: 2, headSize: 64 }, 7, {}],
      [{ heads: 2, headSize: 96 }, 1, { rope: { size: 72 }, softcap: 2 }],
      [{ heads: 1, headSize: 10, batch: 3 }, 8, { rope: { size: 6 }, causal: false }],
      [{ heads: 1, headSize: 9, dtype: 'f32' }, 2, { rope: { size: 6, interleaved: true }, window: 3 }],
    ];
    for (const [sizes, group, options] of kinds.slice(0, t.byDepth(2, 4, 8))) {
      const cache = t.newCache({ capacity: 67, ...sizes });
      for (const [index, tokens] of [1, 1, 27, 1, 1, 1, 2, 5, 24, 1, 1, 1, 1].entries())
        step(t, cache, tokens, options, { group, layout: index < 7 ? tokenMajor : undefined });
      expectHeld(t, cache, JSON.stringify(sizes));
      await t.settle();
    }
  }),

  'decoding far in': eachVariant('attention', async (t) => {
    const cache = t.newCache({ heads: 2, headSize: t.byDepth(8, 32, 64), capacity: 4200 });
    for (const edge of t.byDepth([256, 2048], [128, 256, 512, 2048], [64, 128, 256, 512, 1024, 2048, 3000, 4096])) {
      fill(t, cache, edge - 2 - cache.length);
      for (const options of [{}, { rope: {} }, {}, { window: 300 }]) step(t, cache, 1, options, { group: 3 });
      for (const tokens of [3, 18]) step(t, cache, tokens, {}, { group: 3 });
      await t.settle();
    }
  }),

  'f16 operands, masks, and other numbers of queries than of new keys': eachVariant('attention', (t) => {
    const cache = t.newCache({ ...SMALL, capacity: 99 });
    for (const tokens of [19, 1]) {
      step(t, cache, tokens, { rope: {} }, { dtypes: ['f16'] });
      const mask = t.random.among([tokens, cache.length + tokens], 'f32', [0, 1, -Infinity]);
      step(t, cache, tokens, { mask, causal: false });
      for (const keys of [0, 4]) step(t, cache, tokens, { rope: {} }, { keys });
    }
    step(t, cache, 0, {}, { keys: 2 });
    expectHeld(t, cache, 'at the end');
  }),

  'what lies past its length is never seen': eachVariant('attention', (t) => {
    for (const dtype of t.byDepth(['f16'], ['f16', 'f32'])) {
      const cache = t.newCache({ ...SMALL, capacity: 600, dtype });
      t.ctx.scope(() => cache.twin.append(...[NaN, Infinity].map((junk) => t.ctx.full([1, 2, 600, 8], junk))));
      cache.twin.truncate(0);
      for (const tokens of [1, 2, 18, 1, 280, 1]) step(t, cache, tokens);
    }
  }),

  'changes take effect in call order'(t) {
    const cache = t.newCache({ ...SMALL, capacity: 40 });
    // Nothing is read until all is queued.
    for (const round of range(t.byDepth(12, 60))) {
      const tokens = t.random.pick([1, 1, 3]);
      if (cache.length + tokens > 40 || t.random.chance(0.2)) truncate(cache, t.random.int(0, cache.length));
      else if (t.random.chance()) step(t, cache, tokens);
      else fill(t, cache, tokens);
      if (round % 3 === 0) expectHeld(t, cache, `round ${round}`);
    }
    cache.twin.dispose();
  },

  'past its capacity, nothing changes'(t) {
    const cache = t.newCache(SMALL);
    fill(t, cache, 4);
    const x = t.own(t.ctx.full([1, 2, 3, 8], 9));
    t.throws('too-large', [6], () => cache.twin.append(x, x));
    t.throws('too-large', [6], () => t.g.attention(x, x, x, { cache: cache.twin }));
    t.throws('shape-mismatch', ['mask'], () => {
      const one = t.g.slice(x, { axis: 2, end: 1 });
      t.g.attention(one, one, one, { cache: cache.twin, mask: t.ctx.full([4], 0) });
    });
    expectHeld(t, cache, 'after the refusals');
    step(t, cache, 2);
    expectHeld(t, cache, 'when full');
  },

  'counts in memory(), is never scoped, and is disposed once'(t) {
    const { ctx } = t;
    let cache;
    ctx.scope(() => void (cache = ctx.kvCache({ heads: 4, headSize: 64, capacity: 512 })));
    const [{ tensors, bytes }, needed] = [ctx.memory(), 2 * 4 * 64 * 512 * 2];
    t.ok(tensors === 1 && bytes >= needed && bytes < 1.1 * needed, `${tensors} tensors of ${bytes} bytes`);
    const x = t.own(ctx.full([1, 4, 1, 64], 1));
    cache.append(x, x);
    cache[Symbol.dispose ?? 'dispose']();
    cache.dispose();
    t.equal([ctx.memory().tensors, ctx.memory().bytes], [1, 1024], 'the memory afterwards');
    t.throws('disposed', [], () => cache.append(x, x));
    t.throws('disposed', [], () => cache.read());
    t.throws('disposed', [], () => cache.truncate(0));
    t.throws('disposed', ['cache'], () => t.g.attention(x, x, x, { cache }));
  },

  async refusals(t) {
    const { ctx, g } = t;
    const ones = (shape, dtype) => ctx.full(shape, 1, dtype);
    for (const name of ['heads', 'headSize', 'capacity', 'batch'])
      for (const bad of [-1, 1.5, '2'])
        t.throws('invalid-argument', [name, bad], () => ctx.kvCache({ ...SMALL, [name]: bad }));
    t.throws('invalid-argument', ['capacity'], () => ctx.kvCache({ heads: 1, headSize: 8 }));
    t.throws('invalid-argument', ['dtype', 'i8'], () => ctx.kvCache({ ...SMALL, dtype: 'i8' }));
    t.throws('invalid-argument', ['colour'], () => ctx.kvCache({ ...SMALL, colour: 1 }));
    t.throws('too-large', [257, 256], () => ctx.kvCache({ ...SMALL, headSize: 257 }));
    t.throws('too-large', ['capacity', 2 ** 16], () =>
      ctx.kvCache({ heads: 2 ** 16, headSize: 256, capacity: 2 ** 16 }),
    );
    t.equal(ctx.memory().tensors, 0, 'the tensors after refused caches');

    const cache = t.newCache(SMALL);
    const [{ twin }, x] = [cache, t.own(ones([1, 2, 1, 8]))];
    fill(t, cache, 2);
    for (const [axis, extent] of [2, 3, 2, 4].entries()) {
      const shape = x.shape.with(axis, extent);
      t.throws('shape-mismatch', [`[${shape}]`], () => twin.append(x, ones(shape)), `append of [${shape}]`);
      t.throws(
        'shape-mismatch',
        [`[${shape}]`],
        () => g.attention(x, x, ones(shape), { cache: twin }),
        `v of [${shape}]`,
      );
    }
    t.throws(EITHER, ['[2,1,8]'], () => twin.append(ones([2, 1, 8]), x));
    t.throws('invalid-argument', ['i32'], () => twin.append(x, ones(x.shape, 'i32')));
    for (const length of [3, -1, 0.5]) t.throws('invalid-argument', ['length', length], () => twin.truncate(length));
    t.throws('invalid-argument', [], () => g.neg(twin));
    t.throws('invalid-argument', ['KvCache'], () => twin.append.call(x, x, x));
    const foreign = (await t.newContext()).full(x.shape, 1);
    t.throws('invalid-argument', ['context'], () => twin.append(foreign, foreign));
    t.throws('invalid-argument', ['context'], () => g.attention(foreign, foreign, foreign, { cache: twin }));
    expectHeld(t, cache, 'after the refusals');
  },
};
