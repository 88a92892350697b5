// How workers start, see the memory grow, and stop.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { inChromium, inNode } from './hosts.js';

test('the memory does not grow while workers start', async () => {
  const { threads, before, after } = await inChromium(async ({ createContext, extendDeadlines, internals, wrap }) => {
    extendDeadlines();
    let first;
    wrap(Worker.prototype, 'postMessage', (post, order) => {
      first ??= order.memory.buffer.byteLength;
      post(order);
    });
    const ctx = await createContext({ backend: 'wasm', threads: 16 });
    return { threads: ctx.info.threads, before: first, after: internals(ctx).heapBytes() };
  });
  assert.deepEqual([threads, after], [16, before]);
});

// With this flag V8 checks every access against the thread's own idea of the size, and not only atomics and copies.
for (const flags of [[], ['--wasm-enforce-bounds-checks']]) {
  test(`busy workers follow a memory that grows, with the flags [${flags}]`, async () => {
    const wrong = await inNode(
      async ({ createContext, add, concat, sum }) => {
        const ctx = await createContext({ threads: 4 });
        const totals = [];
        // Every result stays, so each stage lies in memory that is new.
        for (let i = 0; i < 400; i++) {
          const x = ctx.full([2 ** 17], i % 9);
          totals.push(sum(concat([x, add(x, 1)])));
          if (i % 8 === 0) await ctx.sync();
        }
        const values = await Promise.all(totals.map((total) => total.item()));
        return values.filter((value, i) => value !== (2 * (i % 9) + 1) * 2 ** 17);
      },
      { flags },
    );
    assert.deepEqual(wrong, []);
  });
}

test('contexts of any number of threads take over one memory, even in the middle of work', async () => {
  const { outcomes, memories } = await inNode(
    async ({ createContext, computes, extendDeadlines, neg, square, wrapClass }) => {
      extendDeadlines();
      const found = { outcomes: [], memories: 0 };
      // Holding what the package holds weakly keeps a collection from taking a spare.
      const held = [];
      wrapClass(globalThis, 'WeakRef', (construct, target) => (held.push(target), construct(target)));
      wrapClass(WebAssembly, 'Memory', (construct, descriptor) => (found.memories++, construct(descriptor)));
      for (const threads of [2, 5, 3, 8, 2]) {
        const ctx = await createContext({ threads });
        found.outcomes.push([ctx.info.threads, ctx.memory().reservedBytes, await computes(ctx)]);
        const [, x] = [square(ctx, 2048), ctx.full([1], 1)];
        for (let i = 0; i < 50_000; i++) neg(x).dispose();
        ctx.dispose();
      }
      return found;
    },
  );
  assert.deepEqual(
    outcomes,
    [2, 5, 3, 8, 2].map((threads) => [threads, 0, true]),
  );
  assert.equal(memories, 1);
});

test('a context that is collected stops its workers, but not while a read waits for them', async () => {
  const [last, during] = await inChromium(async ({ createContext, square, until }) => {
    setInterval(gc, 20);
    const read = async () => square(await createContext({ backend: 'wasm', threads: 2 }), 1024).data();
    const found = [(await read()).at(-1), await countWorkers()];
    await until(async () => (await countWorkers()) === 0);
    return found;
  });
  assert.deepEqual([last, during], [1024, 2]);
});
