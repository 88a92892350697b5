// The limits on sizes and on queued work, and large work that must not freeze the page.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { ISOLATION } from '../../scripts/serve.ts';
import { BACKENDS, inChromium } from './hosts.js';

const BACKLOG_FULL = /^out-of-memory: .*sync\(\)/;

for (const [name, argument] of Object.entries(BACKENDS)) {
  test(`sizes that overflow 32 bits are refused on ${name}`, async () => {
    const { refusals, right } = await inChromium(
      async ({ createContext, add, broadcastTo, concat, gather, matmul, computes, outcome }, options) => {
        const ctx = await createContext(options);
        const one = ctx.full([1, 1], 1);
        const [column, row, wide] = [
          [2 ** 16, 1],
          [1, 2 ** 16],
          [1, 2 ** 27],
        ].map((shape) => broadcastTo(one, shape));
        const calls = {
          'one byte over the limit': () => ctx.full([ctx.info.maxTensorBytes + 1], 0, 'u8'),
          '2^32 bytes': () => ctx.full([2 ** 30], 0),
          '2^32 elements': () => ctx.full([2 ** 16, 2 ** 16], 0),
          '2^64 elements': () => ctx.full([2 ** 16, 2 ** 16, 2 ** 16, 2 ** 16], 0),
          'an extent of 2^32 + 1': () => ctx.full([2 ** 32 + 1], 0),
          'a view': () => broadcastTo(one, [2 ** 16, 2 ** 16]),
          'a sum': () => add(column, row),
          'a product': () => matmul(column, row),
          'a join': () => concat(Array(32).fill(wide), { axis: 1 }),
          'a gather': () => gather(row, Array(2 ** 16).fill(0)),
        };
        const entries = Object.entries(calls).map(async ([what, call]) => [what, await outcome(call)]);
        return { refusals: await Promise.all(entries), right: await computes(ctx) };
      },
      { argument },
    );
    assert.deepEqual(
      refusals.filter(([, outcome]) => !outcome.startsWith('too-large: ')),
      [],
    );
    assert.ok(right);
  });
}

test('a narrow result that WebGPU cannot hold in 32 bits is refused in its own terms', async () => {
  const refusal = await inChromium(async ({ createContext, broadcastTo, concat, outcome }) => {
    const ctx = await createContext({ backend: 'webgpu', gpu: { baseline: true } });
    const part = broadcastTo(ctx.full([1], 0, 'u8'), [ctx.info.maxTensorBytes / 4]);
    return outcome(() => concat([part, part]));
  });
  assert.match(refusal, /^too-large: u8 of shape \[67108864\] is computed in 32 bits/);
});

for (const name of ['WebGPU', 'wasm on one thread']) {
  test(`the backlog holds 65,536 operations on ${name}, and sync() empties it`, async () => {
    const { queued, refusal, right } = await inChromium(
      async ({ createContext, neg, computes, outcome }, options) => {
        const ctx = await createContext(options);
        const [small, large] = [ctx.full([1], 1), ctx.full([2048, 2048], 1)];
        ctx.scope(() => void [neg(small), neg(large)]);
        await ctx.sync();
        // Small work would run at once if nothing were ahead of it.
        neg(large);
        let queued = 1;
        const refusal = await outcome(() => {
          for (; queued < 100_000; queued++) neg(small).dispose();
        });
        await ctx.sync();
        return { queued, refusal, right: await computes(ctx) };
      },
      { argument: BACKENDS[name] },
    );
    assert.match(refusal, BACKLOG_FULL);
    assert.deepEqual([queued, right], [65_536, true]);
  });
}

for (const [name, argument] of Object.entries(BACKENDS)) {
  const exponent = argument.backend === 'wasm' ? 42 : 46;
  test(`a loop that never waits stops at 2^${exponent} multiply-adds on ${name}`, async () => {
    const { queued, refusal, right } = await inChromium(
      async ({ createContext, matmul, outcome, probe, sleep, wrap }, options) => {
        const ctx = await createContext(options);
        // A software GPU would take days over this work, and cannot be stopped.
        const undo = wrap(GPUComputePassEncoder.prototype, 'dispatchWorkgroups', () => {});
        const ones = ctx.full([4096, 4096], 1);
        await ctx.sync();
        let queued = 0;
        const refusal = await outcome(() => {
          for (; queued < 2000; queued++) matmul(ones, ones).dispose();
        });
        await sleep(50);
        ctx.dispose();
        undo();
        return { queued, refusal, right: (await probe(options)).right };
      },
      { argument },
    );
    assert.match(refusal, BACKLOG_FULL);
    // The workers may finish one while the loop runs.
    assert.ok(Math.abs(queued - 2 ** exponent / 4096 ** 3) <= 1, `${queued} products were queued`);
    assert.ok(right);
  });
}

for (const threads of [1, 2]) {
  test(`tensors past the first 2 GiB of memory work, with threads: ${threads}`, async () => {
    const found = await inChromium(
      async ({ createContext, argmax, matmul, sum, internals }, options) => {
        const ctx = await createContext(options);
        const ballast = [1, 2].map((value) => ctx.full([2 ** 28], value));
        // These are too large for any gap below the ballast.
        const [k, n] = [2048, 1024];
        const data = Float32Array.from({ length: k * n }, (_, at) => at % n);
        const [b, weights] = [ctx.tensor(data, [k, n]), ctx.weights({ format: 'dense', layout: 'kn', data, k, n })];
        const a = ctx.full([32, k], 1);
        const holds = async (tensor, scale) => (await tensor.data()).every((value, at) => value === (at % n) * scale);
        return {
          past: internals(ctx).heapBytes() > 2 ** 31 + 2 * data.byteLength,
          right: [
            await holds(b, 1),
            await holds(matmul(a, b), k),
            await holds(matmul(a, weights), k),
            await holds(sum(b, { axis: 0 }), k),
          ],
          top: await argmax(b).item(),
          ballast: await sum(ballast[1]).item(),
        };
      },
      { argument: { backend: 'wasm', threads } },
    );
    assert.deepEqual(found, { past: true, right: [true, true, true, true], top: 1023, ballast: 2 ** 29 });
  });
}

test('results are read rightly while shared memory grows', async () => {
  const found = await inChromium(async ({ createContext, square }) => {
    const ctx = await createContext({ backend: 'wasm', threads: 4 });
    const wrong = [];
    for (let n = 256; n <= 2048; n += 256)
      if ((await square(ctx, n).data()).some((value) => value !== n)) wrong.push(n);
    return { threads: ctx.info.threads, wrong };
  });
  assert.deepEqual(found, { threads: 4, wrong: [] });
});

for (const [name, headers, threads] of [
  ['with', ISOLATION, 2],
  ['without', {}, 1],
]) {
  test(`timers fire during a 2048³ product ${name} isolation`, async (t) => {
    const found = await inChromium(
      async ({ createContext, square }) => {
        const ctx = await createContext({ backend: 'wasm', threads: 2 });
        const ticks = [performance.now()];
        setInterval(() => ticks.push(performance.now()), 16);
        const product = square(ctx, 2048);
        await ctx.sync();
        const gaps = ticks.slice(1).map((time, at) => time - ticks[at]);
        return { gaps, threads: ctx.info.threads, last: (await product.data()).at(-1) };
      },
      { headers },
    );
    t.diagnostic(`${found.gaps.length} ticks, at most ${Math.max(...found.gaps).toFixed(0)} ms apart`);
    assert.ok(found.gaps.length >= 3);
    assert.deepEqual([found.threads, found.last], [threads, 2048]);
  });
}
