// attention without a cache: sizes, grouped heads, what hides a key, views and refusals.
import { randomHeads } from '../heads.js';
import { around, cycle, laidOut, LAYOUT_NAMES, tokenMajor } from '../inputs.js';
import { reference } from '../reference/index.js';
import { filled, plain, range } from '../reference/plain.js';
import { eachVariant, onWasm } from '../tester.js';

const TOKENS = around([2, 4, 8, 16, 32, 64]);
const KEYS = around([4, 8, 16, 32, 64, 128, 256]);
const HEAD_SIZES = [64, 5, 256, 1, 128, 30, 2, 3, 4, 8, 12, 16, 17, 32, 48, 63, 65, 80, 96, 112, 127, 130, 192, 255];
/** [heads, kvHeads] */
const GROUPS = [
  [9, 3],
  [8, 1],
  [2, 2],
  [4, 2],
  [8, 2],
  [7, 1],
  [10, 2],
  [17, 1],
];

const check = (t, sizes, options) => t.agree('attention', ...randomHeads(t.random, sizes), options);

/** With equal scores and these values, a result counts the keys that were seen, so that no single one goes unnoticed. */
function checkCounts(t, tokens, keys, options) {
  const marks = plain([1, 1, keys, 8], 'f32', (i) => Number(Math.floor(i / 8) % 8 === i % 8));
  t.agree('attention', filled([1, 2, tokens, 8], 0), t.random.reals([1, 1, keys, 8]), marks, options);
}

const hiding = (tokens, keys, isHidden, dtype = 'f32') =>
  plain([tokens, keys], dtype, (i) => (isHidden(Math.floor(i / keys), i % keys) ? -Infinity : 0));

export default {
  'tokens and keys at every edge': eachVariant('attention', async (t) => {
    for (const causal of [false, true]) {
      for (const [index, tokens] of TOKENS.entries())
        check(t, { heads: 2, kvHeads: 1, tokens, keys: cycle([tokens, 70, tokens + 5], index) }, { causal });
      for (const [index, keys] of KEYS.entries())
        for (const tokens of [1, cycle([3, 20, 9], index)])
          check(t, { heads: 2, kvHeads: 1, tokens, keys }, { causal });
      await t.settle();
    }
  }),

  'thousands of keys': eachVariant('attention', async (t) => {
    for (const keys of t.byDepth([2049], [1023, 2049], [511, 513, 1024, 2047, 2049, 4100, 9001])) {
      for (const tokens of t.byDepth([1, 9], [1, 2, 17], [1, 2, 5, 17])) {
        checkCounts(t, tokens, keys, { causal: tokens !== 2 });
        check(t, { heads: 3, kvHeads: 1, tokens, keys, d: t.byDepth(8, 64) }, { causal: true });
      }
      await t.settle();
    }
    check(t, { tokens: t.byDepth(130, 300, 700) }, { causal: true });
  }),

  'head sizes': eachVariant('attention', async (t) => {
    for (const [index, d] of HEAD_SIZES.slice(0, t.byDepth(3, 8, Infinity)).entries()) {
      for (const tokens of [1, 19])
        check(t, { heads: 2, kvHeads: 1, tokens, keys: 70, d }, { causal: index % 2 === 0 });
      await t.settle();
    }
  }),

  'values of another size than the keys': eachVariant('attention', (t) => {
    const pairs = [
      [8, 3],
      [3, 256],
      [256, 1],
      [192, 128],
      [16, 20],
    ];
    for (const [d, dv] of t.share(pairs, 1, 2, 5)) for (const tokens of [1, 19]) check(t, { tokens, keys: 37, d, dv });
  }),

  'grouped heads and batches': eachVariant('attention', async (t) => {
    for (const [index, [heads, kvHeads]] of GROUPS.slice(0, t.byDepth(2, 4, Infinity)).entries()) {
      for (const tokens of [1, 3, 18])
        check(t, { batch: cycle([2, 1, 3], index), heads, kvHeads, tokens, keys: 41 }, { causal: index % 2 === 1 });
      check(t, { batch: 2, heads, kvHeads, tokens: 1, keys: 700 });
      await t.settle();
    }
  }),

  'groups of unequal sizes'(t) {
    for (const tokens of [1, 18]) check(t, { batch: 2, heads: 5, kvHeads: 3, tokens, keys: 21 });
  },

  windows: eachVariant('attention', async (t) => {
    for (const window of t.byDepth([1, 33], [1, 5, 32, 65, 600], [1, 2, 5, 16, 31, 32, 33, 64, 65, 128, 600, 5000])) {
      for (const [tokens, keys] of [
        [1, 70],
        [1, 1500],
        [4, 1027],
        [70, 70],
        [37, 200],
      ]) {
        checkCounts(t, tokens, keys, { causal: true, window });
        check(t, { heads: 2, kvHeads: 1, tokens, keys }, { causal: true, window });
      }
      await t.settle();
    }
  }),

  'masks that broadcast': eachVariant('attention', (t) => {
    for (const tokens of [1, 19]) {
      const shapes = [[2, 1, 1, 37], [2, 4, tokens, 37], [37], [tokens, 37], [4, 1, 37], [tokens, 1], [2, 1, 1, 1], []];
      shapes.slice(0, t.byDepth(2, 4, 8)).forEach((shape, index) => {
        const mask = laidOut(
          t.random.among(shape, cycle(['f32', 'f32', 'f16'], index), [0, -1.5, 2, -Infinity]),
          index,
        );
        check(t, { batch: 2, heads: 4, kvHeads: 2, tokens, keys: 37 }, { mask, causal: index % 2 === 1 });
      });
    }
  }),

  'masks that hide whole tiles, and queries that see no key': eachVariant('attention', (t) => {
    for (const [tokens, keys] of [
      [1, 1100],
      [5, 300],
      [35, 140],
    ]) {
      const patterns = [
        () => true,
        (_, key) => key > 0,
        (_, key) => key < keys - 1,
        (_, key) => key > 3 && key < keys - 70,
        (token, key) => token % 2 === 0 || key % 3 === 0,
      ];
      for (const isHidden of patterns) check(t, { tokens, keys }, { mask: hiding(tokens, keys, isHidden) });
      // What the causal rule leaves, the mask hides.
      const mask = hiding(tokens, keys, (token, key) => key <= token + keys - tokens);
      check(t, { tokens, keys }, { mask, causal: true });
    }
    for (const tokens of [2, 5, 70]) check(t, { tokens, keys: tokens >> 1 }, { causal: true });
  }),

  'a finite mask, however low, hides nothing by itself'(t) {
    for (const low of [-1e4, -1e30, -3.4e38]) {
      for (const tokens of [1, 19]) {
        const operands = [filled([1, 1, tokens, 8], 0), ...randomHeads(t.random, { tokens: 70 }).slice(1)];
        t.gives(reference.attention(...operands), 'attention', ...operands, { mask: filled([70], low) });
      }
    }
  },

  'scale, softcap and large scores': eachVariant('attention', (t) => {
    for (const [tokens, keys] of [
      [1, 600],
      [19, 70],
    ]) {
      for (const scale of [1, 0, -0.7, 40]) check(t, { tokens, keys }, { scale });
      for (const softcap of [0.5, 50]) check(t, { tokens, keys }, { softcap, scale: 30 });
      const mask = t.random.among([tokens, keys], 'f32', [0, 3, -Infinity]);
      check(t, { tokens, keys }, { softcap: 1.5, mask, causal: true, window: 50 });
      // Scores that rise or fall all along make the running maximum change in every tile, or never.
      for (const slope of [1, -1])
        check(t, { tokens, keys }, { mask: plain([keys], 'f32', (key) => slope * key - 500) });
    }
  }),

  f16: eachVariant('attention', (t) => {
    const mixes = [['f16'], ['f32', 'f16', 'f16'], ['f16', 'f32', 'f32'], ['f32', 'f32', 'f16'], ['f32', 'f16', 'f32']];
    mixes.slice(0, t.byDepth(1, 2, 5)).forEach((dtypes, index) => {
      for (const d of t.byDepth([7], [cycle([7, 64], index)], [7, 10, 64]))
        for (const tokens of [1, 19]) check(t, { heads: 3, tokens, keys: 45, d, dtypes }, { causal: true });
    });
    // Their products overflow f16.
    const [q, k, v] = range(3).map(() => t.random.reals([1, 3, 19, 7], 'f16', 300, 340));
    t.agree('attention', q, k, v, { causal: true, scale: 1e-4 });
  }),

  views: eachVariant('attention', (t) => {
    for (const tokens of [1, 19]) {
      const sizes = { batch: 2, heads: 4, kvHeads: 2, tokens, keys: 21 };
      check(t, { ...sizes, layout: tokenMajor }, { causal: true });
      for (const turn of t.share(range(LAYOUT_NAMES.length), 1, 3, 8)) {
        const layout = (x, index) => laidOut(x, turn + 3 * index);
        check(t, { ...sizes, dtypes: [cycle(['f32', 'f32', 'f16'], turn)], layout });
      }
      const [q, k, v] = randomHeads(t.random, { tokens, keys: 21 });
      t.agree('attention', ...[q, k, v].map((x) => reference.broadcastTo(x, [2, 3, ...x.shape.slice(2)])));
    }
  }),

  'joining the heads of its result copies nothing'(t) {
    const operands = randomHeads(t.random, { batch: 2, heads: 3, tokens: 5 });
    const result = t.own(t.ctx.scope(() => t.call('attention', ...operands)));
    const before = t.ctx.memory().bytes;
    t.own(t.ctx.scope(() => t.g.reshape(t.g.transpose(result, [0, 2, 1, 3]), [10, 24])));
    t.equal(t.ctx.memory().bytes, before, 'the bytes');
  },

  'with rope': eachVariant('attention', (t) => {
    const ropes = [
      {},
      { interleaved: true, base: 100 },
      { size: 4 },
      { frequencies: t.random.reals([4], 'f32', 0, 1) },
    ];
    for (const rope of t.share(ropes, 1, 2, 4))
      for (const tokens of [1, 19, 40, 43])
        check(t, { heads: 4, kvHeads: 2, tokens, keys: 40 }, { rope, causal: true });
  }),

  'nothing to do'(t) {
    for (const sizes of [{ tokens: 0, keys: 5 }, { tokens: 3, keys: 0 }, { tokens: 0 }, { batch: 0, tokens: 3 }])
      for (const causal of [false, true]) check(t, { heads: 2, ...sizes }, { causal });
  },

  async 'takes no memory for the scores'(t) {
    const [ctx, tokens] = [await t.newContext(), t.byDepth(512, 2048)];
    const x = ctx.full([1, 1, tokens, 8], 1);
    await ctx.sync();
    const before = ctx.memory().reservedBytes;
    const result = await t.read(t.g.attention(x, x, x));
    t.compare(result, { ...filled(x.shape, 1), accepts: (got) => Math.abs(got - 1) < 1e-4 }, 'a mean of ones');
    const grown = ctx.memory().reservedBytes - before;
    t.ok(grown < 2 * tokens ** 2, `${tokens} tokens reserved ${grown} bytes more`);
  },

  'the same bits each time'(t) {
    const repeat = (tokens) => t.repeats('attention', ...randomHeads(t.random, { heads: 2, tokens, keys: 1500 }));
    return Promise.all([1, 19].map(repeat));
  },

  'NaN in a query spoils its row alone': onWasm((t) => {
    for (const tokens of [1, 19]) {
      const [q, k, v] = randomHeads(t.random, { heads: 2, kvHeads: 1, tokens, keys: 70 });
      q.data[3] = NaN;
      t.agree('attention', q, k, v);
    }
  }),

  refusals(t) {
    const EITHER = ['invalid-argument', 'shape-mismatch'];
    const ones = (shape, dtype) => t.ctx.full(shape, 1, dtype);
    const [Q, KV] = [
      [1, 4, 3, 8],
      [1, 2, 5, 8],
    ];
    const attend = (shapes, options) => t.g.attention(...shapes.map((shape) => ones(shape)), options);
    const refuses = (codes, words, options) =>
      t.throws(codes, words, () => attend([Q, KV, KV], options()), `${options}`);
    t.throws('too-large', [257, 256], () => attend([Q.with(3, 257), KV.with(3, 257), KV]));
    t.throws('too-large', [257, 256], () => attend([Q, KV, KV.with(3, 257)]));
    t.throws(EITHER, ['[4,3,8]'], () => attend([Q.slice(1), KV, KV]));
    t.throws('shape-mismatch', ['[1,2,5,7]'], () => attend([Q, KV.with(3, 7), KV]));
    t.throws('shape-mismatch', ['[1,2,6,8]'], () => attend([Q, KV, KV.with(2, 6)]));
    t.throws('shape-mismatch', ['[1,1,5,8]'], () => attend([Q, KV, KV.with(1, 1)]));
    t.throws('shape-mismatch', ['[3,2,5,8]'], () => attend([Q, KV.with(0, 3), KV.with(0, 3)]));
    t.throws(EITHER, ['[1,0,5,8]'], () => attend([Q, KV.with(1, 0), KV.with(1, 0)]));
    t.throws('invalid-argument', ['i32'], () => t.g.attention(ones(Q), ones(KV, 'i32'), ones(KV)));
    refuses('shape-mismatch', ['mask', '[4]'], () => ({ mask: ones([4]) }));
    refuses('invalid-argument', ['mask', 'u8'], () => ({ mask: ones([5], 'u8') }));
    refuses('invalid-argument', ['window', 'causal'], () => ({ window: 2 }));
    for (const window of [0, -1, 1.5])
      refuses('invalid-argument', ['window', window], () => ({ causal: true, window }));
    for (const softcap of [0, -1]) refuses('invalid-argument', ['softcap', softcap], () => ({ softcap }));
    refuses('invalid-argument', ['scale'], () => ({ scale: '2' }));
    refuses('invalid-argument', ['causal'], () => ({ causal: 'yes' }));
    refuses('invalid-argument', ['cache'], () => ({ cache: ones(KV) }));
    refuses('invalid-argument', ['offset'], () => ({ rope: { offset: 2 } }));
    refuses(EITHER, ['size', 10], () => ({ rope: { size: 10 } }));
    check(t, { tokens: 3 });
  },
};
