// Memory, GPU buffers and workers are given back.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { BACKENDS, inChromium } from './hosts.js';

/** Returns the most that was held during each half of the rounds, and what is left. */
async function mixedRounds({ createContext, add, argmax, matmul, sum, transpose, internals, trackBuffers }, options) {
  // The rounds repeat, so the second half needs no memory that the first did not.
  const [ROUNDS, PERIOD, AT_ONCE] = [10_000, 1000, 20];
  const buffers = trackBuffers();
  const ctx = await createContext(options);
  // It meets more shapes than it keeps recordings for.
  const compiled = ctx.compile((x) => sum(add(x, ctx.tensor(1))));
  const kinds = [
    (x, m, n) => [sum(x), m * n],
    (x, m, n) => [matmul(x, transpose(x)), n],
    (x) => [add(x, 2), 3],
    (x) => [argmax(x, { axis: 1 }), 0],
    (x, m, n) => [compiled(x), 2 * m * n],
    (x) => {
      const once = ctx.compile(() => add(x, 1));
      const result = once();
      once.dispose();
      return [result, 2];
    },
    (x, m, n) => {
      const weights = ctx.weights({ format: 'dense', layout: 'kn', k: n, n: m, data: new Float32Array(n * m).fill(1) });
      const product = matmul(x, weights);
      weights.dispose();
      return [product, n];
    },
  ];
  const start = (round) => {
    // Now and then, work that is large enough for the workers.
    const [m, n] = round % 500 === 1 ? [160, 160] : [1 + (round % 8), 1 + (round % 125)];
    const x = ctx.tensor(new Float32Array(m * n).fill(1), [m, n]);
    return [x, ...ctx.scope(() => kinds[round % kinds.length](x, m, n))];
  };
  const [early, late] = [{}, {}];
  let wrong = 0;
  for (let first = 0; first < ROUNDS; first += AT_ONCE) {
    const rounds = Array.from({ length: AT_ONCE }, (_, at) => start((first + at) % PERIOD));
    const values = await Promise.all(rounds.map(([, result]) => result.data()));
    rounds.forEach(([x, result, expected], at) => {
      if (values[at].some((value) => value !== expected)) wrong++;
      x.dispose();
      result.dispose();
    });
    const held = { reserved: ctx.memory().reservedBytes, heap: internals(ctx).heapBytes(), buffers: buffers.size };
    // The GPU's cache of bind groups takes some thousands of rounds to fill.
    const most = first < ROUNDS / 2 ? early : late;
    for (const key in held) most[key] = Math.max(most[key] ?? 0, held[key]);
  }
  compiled.dispose();
  return { wrong, early, late, left: ctx.memory() };
}

for (const [name, argument] of Object.entries(BACKENDS)) {
  test(`10,000 mixed rounds leave memory flat on ${name}`, async (t) => {
    const { wrong, early, late, left } = await inChromium(mixedRounds, { argument });
    t.diagnostic(JSON.stringify({ early, late }));
    assert.deepEqual([wrong, left.tensors, left.bytes], [0, 0, 0]);
    assert.equal(early.buffers > 0, argument.backend === 'webgpu');
    for (const key in early) assert.ok(late[key] <= early[key], `${key} grew from ${early[key]} to ${late[key]}`);
  });

  test(`forgotten tensors are freed when collected, and the idle pool gives them back, on ${name}`, async () => {
    const { before, after } = await inChromium(
      async ({ createContext, square, trackBuffers, until }, options) => {
        const buffers = trackBuffers();
        const ctx = await createContext(options);
        const held = () => ({ ...ctx.memory(), buffers: buffers.size });
        const forget = async () => {
          const products = [100, 150, 200].map((n) => square(ctx, n));
          await Promise.all(products.map((product) => product.data()));
          return held();
        };
        const before = await forget();
        await until(() => {
          gc();
          return ctx.memory().tensors === 0;
        });
        await until(() => ctx.memory().reservedBytes === 0);
        return { before, after: held() };
      },
      { argument },
    );
    assert.equal(before.bytes, 4 * (100 ** 2 + 150 ** 2 + 200 ** 2));
    // Two small buffers stay: the kernels' parameters, and a placeholder.
    assert.deepEqual(after, { tensors: 0, bytes: 0, reservedBytes: 0, buffers: argument.backend === 'webgpu' ? 2 : 0 });
  });
}

test('ten disposed contexts leave no workers', async () => {
  const [threads, during] = await inChromium(async ({ createContext, square, until }) => {
    const counts = new Set();
    let most = 0;
    for (let round = 0; round < 10; round++) {
      const ctx = await createContext({ backend: 'wasm', threads: 2 });
      counts.add(ctx.info.threads);
      most = Math.max(most, await countWorkers());
      // Every other context is disposed while its workers are busy.
      if (round % 2) square(ctx, 512);
      ctx.dispose();
    }
    await until(async () => (await countWorkers()) === 0);
    return [[...counts], most];
  });
  assert.deepEqual(threads, [2]);
  assert.ok(during >= 2);
});

test('a disposed context lets go of its memory, though the app still holds it and a tensor', async () => {
  const held = await inChromium(async ({ createContext, square, until, wrapClass }) => {
    let memory;
    wrapClass(WebAssembly, 'Memory', (construct, descriptor) => (memory = new WeakRef(construct(descriptor))).deref());
    const ctx = await createContext({ backend: 'wasm', threads: 2 });
    const product = square(ctx, 256);
    await product.data();
    ctx.dispose();
    await until(() => {
      gc();
      return !memory.deref();
    });
    return [ctx.info.threads, product.shape];
  });
  assert.deepEqual(held, [2, [256, 256]]);
});
