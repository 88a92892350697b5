// Caches inside compile(): one recording for every position, and all of a call's changes or none.
import { counted } from '../counted.js';
import { expectHeld, fill, headsFor, truncate } from '../heads.js';
import { reference } from '../reference/index.js';
import { range } from '../reference/plain.js';
import { eachVariant, mapLeaves } from '../tester.js';

const SMALL = { heads: 2, headSize: 8, capacity: 12 };

const attend = (g, [q, k, v], cache) => g.attention(q, k, v, { cache, causal: true, rope: {} });
const uploaded = (t, args) => mapLeaves(args, (x) => t.upload(x));

/** Queues a call of `compiled` with plain arguments, which must give what `body` gives on the reference. */
function expectSame(t, compiled, body, args, label) {
  t.expect(() => compiled(...uploaded(t, args)), body(reference, ...args), label);
}

export default {
  'one recording serves every position': eachVariant('attention', async (t) => {
    const cache = t.newCache({ ...SMALL, capacity: 2100 });
    const next = counted(t, (heads) => attend(t.g, heads, cache.twin));
    for (const length of [0, 30, 126, 254, 510, 2046, 5]) {
      if (length < cache.length) truncate(cache, length);
      else fill(t, cache, length - cache.length);
      for (const _ of range(4)) {
        const args = [headsFor(t.random, cache, 1, { group: 3 })];
        expectSame(t, next, (g, heads) => attend(g, heads, cache), args, `at ${cache.length}`);
      }
      expectHeld(t, cache, `from ${length}`);
      await t.settle();
    }
    t.equal(next.runs, 1, 'the runs');
  }),

  'as an input, one recording serves every cache of a kind'(t) {
    const next = counted(t, (heads, cache) => attend(t.g, heads, cache));
    const caches = [SMALL, SMALL, { ...SMALL, dtype: 'f32' }, { ...SMALL, capacity: 700 }].map((kind) =>
      t.newCache(kind),
    );
    fill(t, caches[1], 5);
    fill(t, caches[3], 600);
    for (const [round, index] of [0, 1, 0, 1, 2, 3, 0, 3].entries()) {
      expectSame(t, next, attend, [headsFor(t.random, caches[index], 2), caches[index]], `round ${round}`);
      if (round === 3) t.equal(next.runs, 1, 'the runs');
    }
    caches.forEach((cache, index) => expectHeld(t, cache, `cache ${index}`));
  },

  'lists of caches, and the same cache twice'(t) {
    const body = (g, heads, caches) => caches.map((cache) => attend(g, heads, cache));
    const both = counted(t, (heads, caches) => body(t.g, heads, caches));
    const [a, b] = range(2).map(() => t.newCache(SMALL));
    for (const [round, caches] of [
      [a, b],
      [a, a],
      [b, a],
      [b, b],
    ].entries())
      expectSame(t, both, body, [headsFor(t.random, a, 1), caches], `round ${round}`);
    for (const cache of [a, b]) expectHeld(t, cache, 'at the end');
  },

  'a cache that is both taken from outside and an input'(t) {
    const [own, other] = range(2).map(() => t.newCache(SMALL));
    const bodyOn = (first) => (g, heads, second) => [attend(g, heads, first), attend(g, heads, second)];
    const compiled = counted(t, (...args) => bodyOn(own.twin)(t.g, ...args));
    for (const [round, cache] of [own, other, own].entries())
      expectSame(t, compiled, bodyOn(own), [headsFor(t.random, own, 2), cache], `round ${round}`);
    for (const cache of [own, other]) expectHeld(t, cache, 'at the end');
  },

  'an append is kept though no result depends on it'(t) {
    const [appended, attended] = range(2).map(() => t.newCache(SMALL));
    const body = (g, heads, first, second) => {
      first.append(g.neg(heads[1]), heads[2]);
      attend(g, heads, second);
    };
    const feed = counted(t, (...args) => body(t.g, ...args));
    for (const tokens of [3, 3, 1, 3]) {
      const args = [headsFor(t.random, appended, tokens), appended, attended];
      body(reference, ...args);
      t.ctx.scope(() => t.equal(feed(...uploaded(t, args)), undefined, 'the result'));
    }
    for (const cache of [appended, attended]) expectHeld(t, cache, 'at the end');
  },

  'one compiled function may call another'(t) {
    const [taken, given] = range(2).map(() => t.newCache({ ...SMALL, capacity: 20 }));
    const inner = (first) => (g, heads, second) => [attend(g, heads, first), attend(g, heads, second)];
    const layer = counted(t, (...args) => inner(taken.twin)(t.g, ...args));
    const twice = counted(t, (heads, cache) => [...layer(heads, cache), ...layer(heads, cache)]);
    const outer = (...args) => [...inner(taken)(...args), ...inner(taken)(...args)];
    for (const round of range(3)) {
      expectSame(t, twice, outer, [headsFor(t.random, given, 2), given], `both, round ${round}`);
      expectSame(t, layer, inner(taken), [headsFor(t.random, given, 2), given], `the inner, round ${round}`);
    }
    t.equal(twice.runs, 1, 'the runs');
    for (const cache of [taken, given]) expectHeld(t, cache, 'at the end');
  },

  'the room in every cache is checked before any changes'(t) {
    const [roomy, tight] = range(2).map(() => t.newCache(SMALL));
    const x = t.own(t.ctx.full([1, 2, 2, 8], 1));
    const feed = counted(t, (caches) => caches.forEach((cache) => cache.append(x, x)));
    fill(t, tight, 11);
    // The first call records, and the second replays.
    for (const _ of range(2)) t.throws('too-large', [12], () => feed([roomy.twin, tight.twin]));
    truncate(tight, 9);
    t.throws('too-large', [12], () => feed([tight.twin, tight.twin]));
    for (const cache of [roomy, tight]) expectHeld(t, cache, 'after the refusals');
    feed([roomy.twin, tight.twin]);
    t.throws('too-large', [12], () => feed([roomy.twin, tight.twin]));
    t.equal([roomy.twin.length, tight.twin.length], [2, 11], 'the lengths');
  },

  async 'a body that throws, and prepare, change nothing'(t) {
    const cache = t.newCache(SMALL);
    fill(t, cache, 3);
    const x = t.own(t.ctx.full([1, 2, 1, 8], 1));
    const failing = counted(t, () => {
      cache.twin.append(x, x);
      throw new t.g.WebGemmError('unavailable', 'not yet');
    });
    t.throws('unavailable', ['notyet'], () => failing());
    await counted(t, (given) => attend(t.g, [x, x, x], given)).prepare(cache.twin);
    expectHeld(t, cache, 'afterwards');
  },

  'a body may not look at a cache, shorten it or dispose of it'(t) {
    const cache = t.newCache(SMALL);
    fill(t, cache, 3);
    const mistakes = {
      length: (one) => one.length,
      read: (one) => one.read(),
      truncate: (one) => one.truncate(0),
      dispos: (one) => one.dispose(),
    };
    for (const [word, mistake] of Object.entries(mistakes)) {
      t.throws('invalid-argument', [word], () => counted(t, mistake)(cache.twin), `${word} of an input`);
      t.throws('invalid-argument', [word], () => counted(t, () => mistake(cache.twin))(), `${word} from outside`);
    }
    t.equal(counted(t, (one) => one.capacity)(cache.twin), 12, 'the capacity, which never changes');
    expectHeld(t, cache, 'afterwards');
  },

  'a recording keeps alive the cache that it took from outside, and no input'(t) {
    const [taken, given] = range(2).map(() => t.newCache({ ...SMALL, capacity: 4096 }));
    const cacheBytes = t.ctx.memory().bytes / 2;
    const next = counted(t, (heads) => attend(t.g, heads, taken.twin));
    const any = counted(t, (heads, cache) => attend(t.g, heads, cache));
    const run = (label) =>
      expectSame(t, next, (g, heads) => attend(g, heads, taken), [headsFor(t.random, taken, 1)], label);
    run('before');
    expectSame(t, any, attend, [headsFor(t.random, given, 1), given], 'an input');
    const before = t.ctx.memory().bytes;
    for (const cache of [taken, given]) cache.twin.dispose();
    t.equal(before - t.ctx.memory().bytes, cacheBytes, 'the bytes freed');
    run('after');
    t.throws('disposed', [], () => next(uploaded(t, headsFor(t.random, taken, 2))));
    t.throws('disposed', ['inputs[1]'], () => any(...uploaded(t, [headsFor(t.random, given, 1), given])));
  },
};
