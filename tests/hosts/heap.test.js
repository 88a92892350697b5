// The wasm heap: a full one refuses work and spares the context, and it stays near the size of what is live.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { inNode } from './hosts.js';

const MIB = 2 ** 20;
/** Makes every wasm memory end at 256 MiB. */
const SMALL_MEMORY = ['--wasm-max-mem-pages=4096'];

/** For each kind of call: fills the memory but for `gap` bytes, and then makes the call until it is refused. */
async function crowd(g, { threads, gap }) {
  const [million, column] = [Array(1e6).fill(0), new Float32Array(2 ** 20)];
  const dense = (k, n, data) => ({ format: 'dense', layout: 'kn', k, n, data });
  const calls = {
    gather: ({ small }) => [g.gather(small, million)],
    embedding: ({ table }) => [g.embedding(table, million)],
    concat: ({ small }) => [g.concat(Array(30_000).fill(small))],
    // The result takes the room that the parts were to have.
    'a concat that fills the gap': ({ ctx }) => {
      const made = [];
      for (let length = Math.ceil(gap / 4 / 20_000); made.length === 0 && length > 0; length -= 8) {
        const part = ctx.full([length], 1);
        try {
          made.push(g.concat(Array(20_000).fill(part)));
        } catch (error) {
          if (error.code !== 'out-of-memory' || length <= 8) throw error;
        } finally {
          part.dispose();
        }
      }
      return made.length > 0 ? made : [ctx.tensor(column)];
    },
    weights: ({ ctx }) => [ctx.weights(dense(2 ** 18, 4, column))],
    uploads: ({ ctx }) => [ctx.tensor([1])],
    results: ({ small }) => Object.values(g.topK(small, 1)),
    views: ({ small }) => [g.reshape(small, [3, 1])],
  };
  const found = {};
  for (const [name, call] of Object.entries(calls)) {
    const ctx = await g.createContext({ backend: 'wasm', threads });
    const [small, table] = [ctx.tensor([1, 2, 3]), ctx.weights(dense(2, 3, new Float32Array(6)))];
    const held = [];
    const refusalOf = (make) =>
      g.outcome(() => {
        for (;;) held.push(...make({ ctx, small, table }));
      });
    const spare = ctx.tensor(new Uint8Array(gap));
    await refusalOf(() => [ctx.tensor(column)]);
    spare.dispose();
    const [refusal, read] = [await refusalOf(call), await small.array()];
    for (const one of held) one.dispose();
    await ctx.sync();
    found[name] = { refusal, read, right: await g.computes(ctx) };
    ctx.dispose();
  }
  return found;
}

for (const [threads, gap] of [
  [1, 0],
  [2, 0],
  [1, 20 * MIB],
  [2, 60 * MIB],
]) {
  test(`a full heap refuses every call and spares the context, with threads: ${threads} and ${gap} bytes free`, async () => {
    const found = await inNode(crowd, { argument: { threads, gap }, flags: SMALL_MEMORY });
    for (const [name, { refusal, read, right }] of Object.entries(found)) {
      assert.match(refusal, /^out-of-memory: /, name);
      assert.deepEqual([read, right], [[1, 2, 3], true], name);
    }
  });
}

for (const threads of [1, 2]) {
  test(`loops that never wait reuse their memory, with threads: ${threads}`, async () => {
    const found = await inNode(
      async ({ createContext, sum, internals }, options) => {
        const ctx = await createContext(options);
        const data = new Float32Array(2 ** 22).fill(1);
        const sizes = Array.from({ length: 100 }, (_, i) => (i + 1) * 40_000);
        const [sums, heaps] = [[], []];
        for (const make of [
          () => ctx.tensor(data),
          (size) => ctx.tensor(data.subarray(0, size)),
          (size) => ctx.full([size], 1),
        ]) {
          sums.push(...sizes.map((size) => ctx.scope(() => sum(make(size)))));
          heaps.push(internals(ctx).heapBytes());
        }
        const expected = [...sizes.map(() => data.length), ...sizes, ...sizes];
        const totals = await Promise.all(sums.map((total) => total.item()));
        return { right: totals.every((total, i) => total === expected[i]), heaps };
      },
      { argument: { backend: 'wasm', threads } },
    );
    assert.ok(found.right);
    // Each loop makes 800 MB or more. The sums that are kept cut up the free space, which growing sizes then outgrow.
    assert.ok(found.heaps[0] < 80 * MIB && found.heaps[2] < 256 * MIB, `the heap had ${found.heaps} bytes`);
  });

  test(`uploads behind long work are refused early, naming sync(), with threads: ${threads}`, async () => {
    const { refusal, heap, small } = await inNode(
      async ({ createContext, square, internals, outcome }, options) => {
        const ctx = await createContext(options);
        const data = new Float32Array(2 ** 22);
        for (let i = 0; i < 50; i++) square(ctx, 2048).dispose();
        const stopped = await outcome(() => {
          for (let round = 0; round < 200; round++) ctx.tensor(data).dispose();
        });
        const found = { refusal: stopped, heap: internals(ctx).heapBytes(), small: ctx.tensor([1, 2]).shape };
        ctx.dispose();
        return found;
      },
      { argument: { backend: 'wasm', threads } },
    );
    assert.match(refusal, /^out-of-memory: the backlog is full.*sync\(\)/);
    assert.ok(heap < 400 * MIB, `the heap has ${heap} bytes`);
    assert.deepEqual(small, [2]);
  });

  test(`a batch of uploads and modest products is never refused, with threads: ${threads}`, async () => {
    const totals = await inNode(
      async ({ createContext, matmul, max }, options) => {
        const ctx = await createContext(options);
        const [data, w] = [new Float32Array(2 ** 20).fill(1), ctx.full([1024, 160], 1)];
        const run = () => ctx.scope(() => max(matmul(ctx.tensor(data, [1024, 1024]), w))).item();
        return [...new Set(await Promise.all(Array.from({ length: 80 }, run)))];
      },
      { argument: { backend: 'wasm', threads } },
    );
    assert.deepEqual(totals, [1024]);
  });

  test(`switching models stays near one model's memory, with threads: ${threads}`, async () => {
    const { first, most, right } = await inNode(
      async ({ createContext, sum }, options) => {
        const [sizes, totals] = [[], []];
        for (let model = 1; model <= 8; model++) {
          const ctx = await createContext(options);
          totals.push((await sum(ctx.full([100 << 20], model % 3, 'i32')).item()) === (model % 3) * (100 << 20));
          sizes.push(process.memoryUsage.rss());
          ctx.dispose();
        }
        return { first: sizes[0], most: Math.max(...sizes), right: totals.every(Boolean) };
      },
      { argument: { backend: 'wasm', threads } },
    );
    assert.ok(right);
    assert.ok(most < first + 100 * MIB, `the process grew from ${first} to ${most} bytes`);
  });
}

test('freeing a large tensor does not make the next call do the queued work', async () => {
  const { before, after } = await inNode(async ({ createContext, square, sum }) => {
    const ctx = await createContext({ backend: 'wasm', threads: 1 });
    const old = ctx.tensor(new Uint8Array(320 << 20));
    const product = square(ctx, 1024);
    old.dispose();
    const reserved = ctx.memory().reservedBytes;
    sum(product, { axis: 0 });
    return { before: reserved, after: ctx.memory().reservedBytes };
  });
  // Had the queue been drained, the pool would have dropped the buffer.
  assert.ok(after > before, `${before} bytes became ${after}`);
});
