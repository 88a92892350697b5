// What compiled functions ask of the device, and what becomes of them when it fails.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { BACKENDS, inChromium } from './hosts.js';

test('prepare compiles side by side, and replays then make no pipeline, buffer or bind group', async () => {
  const { preparing, first, later, value } = await inChromium(
    async ({ createContext, matmul, slice, softmax, sum, wrap }) => {
      const ctx = await createContext({ backend: 'webgpu' });
      // A slice is copied first, which takes a pipeline too.
      const x = slice(ctx.full([6, 5], 1), { start: 1 });
      const model = ctx.compile((input) => sum(softmax(matmul(softmax(input), input))));
      const calls = [];
      for (const name of ['createComputePipeline', 'createBindGroup', 'createBuffer'])
        wrap(ctx.gpuDevice, name, (create, descriptor) => (calls.push(name), create(descriptor)));
      wrap(ctx.gpuDevice, 'createComputePipelineAsync', (create, descriptor) => {
        calls.push('start');
        return create(descriptor).finally(() => calls.push('end'));
      });
      const during = async (work) => ((calls.length = 0), await work(), [...calls]);
      const call = () => (model(x).dispose(), ctx.sync());
      return {
        preparing: await during(() => model.prepare(x)),
        // The copy and the result take each other's buffers in turn.
        first: await during(() => call().then(call)),
        later: await during(() => call().then(call)),
        value: await model(x).item(),
      };
    },
  );
  const started = preparing.filter((call) => call === 'start').length;
  assert.ok(started >= 2 && preparing.lastIndexOf('start') < preparing.indexOf('end'), `${preparing}`);
  assert.ok(![...preparing, ...first].includes('createComputePipeline'), `${preparing}, then ${first}`);
  assert.deepEqual(later, []);
  assert.ok(Math.abs(value - 5) < 1e-5);
});

for (const [what, usage] of [
  ['a temporary', 'STORAGE'],
  ['the parameters', 'UNIFORM'],
]) {
  test(`a failed GPU allocation for ${what} costs only the calls before it is known`, async () => {
    const [failed, synced, bystander, again] = await inChromium(
      async ({ createContext, add, sum, failNextBuffer, outcome }, flag) => {
        const ctx = await createContext({ backend: 'webgpu' });
        const x = ctx.full([50, 1000], 1);
        const total = ctx.compile((input) => sum(add(input, 1)));
        failNextBuffer(ctx.gpuDevice, GPUBufferUsage[flag]);
        const [victim, sound] = [total(x), sum(x)];
        return [await outcome(victim.item()), await outcome(ctx.sync()), await sound.item(), await total(x).item()];
      },
      { argument: usage },
    );
    assert.match(failed, /^out-of-memory: /);
    assert.match(synced, /^out-of-memory: /);
    assert.deepEqual([bystander, again], [50_000, 100_000]);
  });
}

test('a failed temporary is not lent to the next recording, and a failed profile spoils none', async () => {
  const outcomes = await inChromium(async ({ createContext, add, sum, failNextBuffer, outcome }) => {
    const ctx = await createContext({ backend: 'webgpu' });
    const [large, small] = [ctx.full([64, 100], 1), ctx.full([32, 100], 1)];
    const total = ctx.compile((input) => sum(add(input, 1)));
    failNextBuffer(ctx.gpuDevice, GPUBufferUsage.STORAGE);
    const results = [await outcome(total(large).item()), await total(small).item()];

    failNextBuffer(ctx.gpuDevice, GPUBufferUsage.STORAGE);
    for (const input of [ctx.tensor(new Float32Array(3200), [32, 100]), small]) {
      let result;
      await ctx.profile(() => (result = total(input)));
      results.push(await outcome(result.item()));
    }
    return results;
  });
  assert.deepEqual(
    outcomes.map((one) => one.split?.(':')[0] ?? one),
    ['out-of-memory', 6400, 'out-of-memory', 'fulfilled'],
  );
});

test("a failed input or result spoils one replay's results, and not the next", async () => {
  const outcomes = await inChromium(async ({ createContext, add, neg, sum, failNextBuffer, outcome }) => {
    const ctx = await createContext({ backend: 'webgpu' });
    const x = ctx.full([1000], 1);
    const centre = ctx.compile((input) => add(input, neg(sum(input))));
    const kept = centre(x);
    await ctx.sync();
    failNextBuffer(ctx.gpuDevice, GPUBufferUsage.STORAGE);
    const results = [centre(x), centre(x)];
    failNextBuffer(ctx.gpuDevice, GPUBufferUsage.STORAGE);
    results.push(centre(ctx.tensor(new Float32Array(1000))), centre(x), kept);
    return Promise.all(
      results.map((result) =>
        result.data().then(
          ([first]) => first,
          () => outcome(result.data()),
        ),
      ),
    );
  });
  assert.deepEqual(
    outcomes.map((one) => one.split?.(':')[0] ?? one),
    ['out-of-memory', -999, 'out-of-memory', -999, -999],
  );
});

test('a pipeline that the GPU refuses fails prepare and the replay, with the reason', async () => {
  const [prepared, called, right] = await inChromium(async ({ createContext, neg, computes, outcome, wrap }) => {
    const ctx = await createContext({ backend: 'webgpu' });
    const [x, negate] = [ctx.tensor([1, 2, 3]), ctx.compile(neg)];
    const undo = ['createComputePipeline', 'createComputePipelineAsync'].map((name) =>
      wrap(ctx.gpuDevice, name, (create, descriptor) =>
        create({ ...descriptor, compute: { ...descriptor.compute, entryPoint: 'missing' } }),
      ),
    );
    const outcomes = [await outcome(negate.prepare(x)), await outcome(negate(x).data())];
    undo.forEach((restore) => restore());
    return [...outcomes, await computes(ctx)];
  });
  for (const failure of [prepared, called]) assert.match(failure, /^unavailable: .*missing/);
  assert.ok(right);
});

test('prepare rejects if the device is lost while it compiles', async () => {
  const prepared = await inChromium(async ({ createContext, exp, outcome, wrap }) => {
    const ctx = await createContext({ backend: 'webgpu' });
    wrap(ctx.gpuDevice, 'createComputePipelineAsync', () => new Promise(() => ctx.gpuDevice.destroy()));
    return outcome(ctx.compile(exp).prepare(ctx.tensor([1])));
  });
  assert.match(prepared, /^device-lost: /);
});

test('a full wasm memory refuses a replay, and runs it once there is room', async () => {
  const [refusal, bytes, total] = await inChromium(async ({ createContext, add, sum, limitSharedMemory, outcome }) => {
    limitSharedMemory(256);
    const ctx = await createContext({ backend: 'wasm', threads: 2 });
    const [x, ballast] = [ctx.full([60 << 20], 1, 'u8'), ctx.full([150 << 20], 1, 'u8')];
    const compiled = ctx.compile((input) => sum(add(input, 1)));
    const failure = await outcome(() => compiled(x));
    const held = ctx.memory().bytes;
    ballast.dispose();
    // The work that fills it is still queued.
    await ctx.sync();
    return [failure, held, await compiled(x).item()];
  });
  assert.match(refusal, /^out-of-memory: /);
  assert.deepEqual([bytes, total], [210 << 20, 120 << 20]);
});

for (const [name, argument] of Object.entries(BACKENDS)) {
  test(`a forgotten compiled function gives back its memory on ${name}`, async () => {
    const [before, after] = await inChromium(
      async ({ createContext, add, sum, trackBuffers, until }, options) => {
        const buffers = trackBuffers();
        const ctx = await createContext(options);
        const forget = () =>
          ctx.scope(
            () => void ctx.compile((x) => sum(add(x, ctx.tensor(new Float32Array(1000)))))(ctx.full([1000], 1)),
          );
        forget();
        const held = ctx.memory().bytes;
        await until(() => {
          gc();
          return ctx.memory().bytes === 0;
        });
        await until(() => ctx.memory().reservedBytes === 0);
        return [held, buffers.size];
      },
      { argument },
    );
    // The upload and the temporary; and then the two buffers that a GPU context always has.
    assert.deepEqual([before, after], [8000, argument.backend === 'webgpu' ? 2 : 0]);
  });
}
