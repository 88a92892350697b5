// Every promise settles after a failure, another context is unharmed, and a new one works.
import assert from 'node:assert/strict';
import { readFile } from 'node:fs/promises';
import { test } from 'node:test';
import { answering, BACKENDS, inChromium, inNode } from './hosts.js';

/** Starts every kind of promise, then calls `strike(ctx)`, which `arm(tools)` gave before the context was made. */
const duringWork = (arm) => `(tools, options) => (${interrupt})(tools, options, ${arm})`;

async function interrupt(tools, options, arm) {
  const { createContext, computes, outcome, probe, sleep, square } = tools;
  const bystander = await createContext(options);
  const strike = arm(tools);
  const ctx = await createContext(options);
  const product = square(ctx, ctx.backend === 'wasm' ? 2048 : 512);
  const negate = ctx.compile(tools.neg);
  const pending = [product.data(), negate(product).array(), ctx.sync(), ctx.tune()].map(outcome);
  pending.push(outcome(ctx.profile(() => product.data())));
  await strike(ctx);
  return {
    pending: await Promise.all(pending),
    later: await Promise.all(
      [() => ctx.full([1], 1), () => negate(product), negate.prepare(product), product.data(), ctx.sync()].map(outcome),
    ),
    lost: await Promise.race([
      ctx.lost.then((error) => `${error.code}: ${error.message}`),
      sleep(50).then(() => 'pending'),
    ]),
    cleanUp: await outcome(() => [product.dispose(), negate.dispose(), ctx.dispose(), ctx.dispose()]),
    others: [await computes(bystander), (await probe(options)).right],
  };
}

function assertEnded({ pending, later, lost, cleanUp, others }, reason, loss = reason) {
  for (const outcome of [...pending, ...later]) assert.match(outcome, reason);
  assert.match(lost, loss);
  assert.deepEqual([cleanUp, others], ['fulfilled', [true, true]]);
}

const THREADS = BACKENDS['wasm on two threads'];

for (const [name, argument] of Object.entries(BACKENDS)) {
  test(`dispose() during work on ${name}`, async () => {
    const disposing = duringWork(() => (ctx) => ctx.dispose());
    assertEnded(await inChromium(disposing, { argument }), /^disposed: /, /^pending$/);
  });

  test(`a trap during work on ${name}`, async () => {
    const trapping = duringWork(({ wrap, outcome }) => {
      const undo = wrap(WebAssembly, 'instantiate', async (instantiate, ...args) => {
        undo();
        const instance = await instantiate(...args);
        const liveBytes = () => {
          throw new WebAssembly.RuntimeError('unreachable');
        };
        return Object.create(instance, { exports: { value: { ...instance.exports, liveBytes } } });
      });
      return (ctx) => outcome(() => ctx.memory());
    });
    assertEnded(await inChromium(trapping, { argument }), /^device-lost: .*trapped: unreachable/);
  });
}

test('a lost device during work', async () => {
  const destroying = duringWork(() => (ctx) => ctx.gpuDevice.destroy());
  assertEnded(await inChromium(destroying, { argument: BACKENDS.WebGPU }), /^device-lost: .*GPU device was lost/);
});

test('a trap in a worker during work', async () => {
  // A worker with this name fails inside wasm, at the moment when it would report progress.
  const sabotage = `{
    const post = postMessage;
    self.postMessage = (report) => {
      if (self.name === 'doomed' && report === 'progress') throw new WebAssembly.RuntimeError('unreachable');
      post(report);
    };
  }`;
  const source = sabotage + (await readFile(new URL('../../pkg/worker.js', import.meta.url), 'utf8'));
  const intercept = answering('worker.js', (response) =>
    response.writeHead(200, { 'content-type': 'text/javascript' }).end(source),
  );
  const dooming = duringWork(({ wrapClass }) =>
    wrapClass(globalThis, 'Worker', (construct, url, options) => construct(url, { ...options, name: 'doomed' })),
  );
  assertEnded(
    await inChromium(dooming, { argument: THREADS, intercept }),
    /^device-lost: .*worker failed: unreachable/,
  );
});

test('a dead worker during work, under Node', async () => {
  const killing = duringWork(() => {
    let victim;
    process.once('worker', (worker) => (victim = worker));
    return () => victim.terminate();
  });
  assertEnded(await inNode(killing, { argument: THREADS }), /^device-lost: .*worker failed: it exited/);
});

test('a failed GPU allocation costs only the results that needed it', async () => {
  const { failed, whole, after } = await inChromium(
    async ({ createContext, add, sum, computes, failNextBuffer, outcome }) => {
      const ctx = await createContext({ backend: 'webgpu' });
      const older = ctx.full([1000], 1);
      // These leave buffers in the pool, so that the sound results below are batched.
      ctx.scope(() => [1, 2, 3].forEach((value) => add(older, value)));
      await ctx.sync();
      const earlier = add(older, 1);
      failNextBuffer(ctx.gpuDevice, GPUBufferUsage.STORAGE);
      const victim = add(older, ctx.full([50, 1000], 1));
      const [derived, later] = [sum(victim), add(older, 2)];
      const failed = await Promise.all([victim.data(), derived.item(), ctx.sync()].map(outcome));
      failed.push(await outcome(() => add(victim, 1).data()));
      const whole = await Promise.all([older, earlier, later].map((tensor) => sum(tensor).item()));
      victim.dispose();
      return { failed, whole, after: [await sum(ctx.full([50, 1000], 1)).item(), await computes(ctx)] };
    },
  );
  for (const outcome of failed) assert.match(outcome, /^out-of-memory: /);
  assert.deepEqual(
    [whole, after],
    [
      [1000, 2000, 3000],
      [50_000, true],
    ],
  );
});

test('a failed append spoils only its own cache, until that is emptied', async () => {
  const { spoilt, whole } = await inChromium(async ({ createContext, neg, failNextBuffer, outcome }) => {
    const ctx = await createContext({ backend: 'webgpu' });
    const caches = [0, 1].map(() => ctx.kvCache({ heads: 1, headSize: 2, capacity: 4 }));
    const step = ctx.compile((x) => {
      for (const cache of caches) cache.append(x, x);
      return neg(x);
    });
    const keys = async (cache) => Array.from(await cache.read().keys.data());
    const head = () => ctx.tensor(Float32Array.of(1, 2), [1, 1, 1, 2]);
    const earlier = step(head());
    failNextBuffer(ctx.gpuDevice, GPUBufferUsage.STORAGE);
    const victim = ctx.full([1, 1, 1, 2], 9);
    caches[0].append(victim, victim);
    const spoilt = await outcome(keys(caches[0]));
    await outcome(ctx.sync());
    const whole = [Array.from(await earlier.data()), await keys(caches[1])];
    caches[0].truncate(0);
    step(head());
    return { spoilt, whole: [...whole, await keys(caches[0])] };
  });
  assert.match(spoilt, /^out-of-memory: /);
  assert.deepEqual(whole, [
    [-1, -2],
    [1, 2],
    [1, 2],
  ]);
});

test('a failed GPU allocation for an upload or a read costs only that', async () => {
  const [upload, read, again] = await inChromium(async ({ createContext, failNextBuffer, outcome }) => {
    const ctx = await createContext({ backend: 'webgpu' });
    failNextBuffer(ctx.gpuDevice, GPUBufferUsage.STORAGE);
    const first = await outcome(ctx.tensor([1, 2, 3]).data());
    const sound = ctx.tensor(new Float32Array(1000).fill(7));
    failNextBuffer(ctx.gpuDevice, GPUBufferUsage.MAP_READ);
    return [first, await outcome(sound.data()), (await sound.data())[999]];
  });
  assert.match(upload, /^out-of-memory: /);
  assert.match(read, /^out-of-memory: /);
  assert.equal(again, 7);
});

test('a failed allocation for toGpuBuffer rejects the next sync()', async () => {
  const outcomes = await inChromium(async ({ createContext, failNextBuffer, outcome }) => {
    const ctx = await createContext({ backend: 'webgpu' });
    const x = ctx.tensor([1, 2, 3]);
    failNextBuffer(ctx.gpuDevice, GPUBufferUsage.STORAGE);
    x.toGpuBuffer();
    return [await outcome(ctx.sync()), await outcome(ctx.sync()), await x.array()];
  });
  assert.match(outcomes.shift(), /^out-of-memory: /);
  assert.deepEqual(outcomes, ['fulfilled', [1, 2, 3]]);
});

test('a pipeline that the GPU refuses costs only the results that needed it, and says why', async () => {
  const rounds = await inChromium(async ({ createContext, add, neg, outcome, wrap }) => {
    const ctx = await createContext({ backend: 'webgpu' });
    const x = ctx.tensor([1, 2, 3]);
    // These leave buffers in the pool, so that the sound results below are batched.
    ctx.scope(() => [1, 2, 3].forEach((value) => add(x, value)));
    await ctx.sync();
    const undo = wrap(ctx.gpuDevice, 'createComputePipeline', (create, descriptor) => {
      undo();
      return create({ ...descriptor, compute: { ...descriptor.compute, entryPoint: 'missing' } });
    });
    const round = () => ctx.scope(() => [add(x, 1).array(), outcome(neg(x).array()), add(x, 2).array()]);
    return [await Promise.all(round()), await Promise.all(round())];
  });
  for (const [before, refused, after] of rounds) {
    assert.match(refused, /^unavailable: .*missing/);
    assert.deepEqual([...before, ...after], [2, 3, 4, 3, 4, 5]);
  }
});

test('a full wasm memory refuses a tensor, and takes it once there is room', async () => {
  const [refusal, total, right] = await inChromium(
    async ({ createContext, sum, computes, limitSharedMemory, outcome }) => {
      limitSharedMemory(256);
      const ctx = await createContext({ backend: 'wasm', threads: 2 });
      const first = ctx.full([150 << 20], 1, 'u8');
      const second = () => ctx.full([120 << 20], 1, 'u8');
      const failure = await outcome(second);
      const whole = await sum(first).item();
      first.dispose();
      second();
      return [failure, whole, await computes(ctx)];
    },
  );
  assert.match(refusal, /^out-of-memory: /);
  assert.deepEqual([total, right], [150 << 20, true]);
});
