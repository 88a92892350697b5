// Node: threads, Dawn's WebGPU, and processes that exit by themselves.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { inNode, softwareVulkan } from './hosts.js';

test('a script with 4 threads that never disposes exits, even with work queued', async () => {
  const found = await inNode(async ({ createContext, computes, square }) => {
    const ctx = await createContext({ threads: 4 });
    const right = await computes(ctx);
    square(ctx, 2048);
    return [ctx.backend, ctx.info.threads, right];
  });
  assert.deepEqual(found, ['wasm', 4, true]);
});

test('a script that waits only for the workers is not cut short', async () => {
  const last = await inNode(async ({ createContext, square }) => {
    const ctx = await createContext({ threads: 2 });
    return (await square(ctx, 1024).data()).at(-1);
  });
  assert.equal(last, 1024);
});

test('console.log shows the shape and dtype of a tensor', async () => {
  const shown = await inNode(async ({ createContext }) => {
    const ctx = await createContext({ threads: 1 });
    return process.getBuiltinModule('node:util').inspect(ctx.full([2, 3], 0, 'i8'));
  });
  assert.match(shown, /shape: \[ 2, 3 \], dtype: 'i8'/);
});

test('importing has no side effects', async () => {
  const { before, after } = await inNode(() => ({ before: globalThis.snapshot.first, after: globalThis.snapshot() }), {
    before: () => {
      const used = [];
      const watch = (owner, name) => Object.defineProperty(owner, name, { get: () => void used.push(name) });
      for (const name of ['fetch', 'setTimeout', 'setInterval', 'navigator', 'WebAssembly']) watch(globalThis, name);
      watch(process.getBuiltinModule('node:worker_threads'), 'Worker');
      const owners = [globalThis, Symbol, Object.prototype, Array.prototype];
      globalThis.snapshot = () => ({
        used: [...used],
        keys: owners.map((owner) => Reflect.ownKeys(owner).map(String)),
        listeners: process.eventNames().filter((name) => name !== 'exit'),
      });
      globalThis.snapshot.first = globalThis.snapshot();
    },
  });
  assert.deepEqual(after, before);
});

test('idle workers use no CPU', async () => {
  const threads = await inNode(async ({ createContext, computes, sleep, until }) => {
    const ctx = await createContext({ threads: 4 });
    await computes(ctx);
    // The engine may still be compiling at first. A worker that spins never leaves so quiet a stretch.
    await until(async () => {
      const start = process.cpuUsage();
      await sleep(500);
      const { user, system } = process.cpuUsage(start);
      return user + system < 10_000;
    });
    return ctx.info.threads;
  });
  assert.equal(threads, 4);
});

test('assets may be a path, and a folder without the worker gives one thread', async () => {
  const [moved, missing] = await inNode(async ({ createContext, outcome, probe }) => {
    const fs = process.getBuiltinModule('node:fs');
    const folder = fs.mkdtempSync(`${process.getBuiltinModule('node:os').tmpdir()}/webgemm #assets-`);
    fs.cpSync('../../pkg', folder, { recursive: true });
    const whole = await probe({ threads: 2, assets: folder });
    fs.rmSync(`${folder}/worker.js`);
    const partial = await probe({ threads: 2, assets: folder });
    fs.rmSync(folder, { recursive: true });
    return [[whole, partial], await outcome(createContext({ assets: 'nowhere' }))];
  });
  assert.deepEqual(
    moved.map(({ threads, right }) => [threads, right]),
    [
      [2, true],
      [1, true],
    ],
  );
  assert.match(missing, /^load-failed: .*nowhere/);
});

/** Puts Dawn in `navigator.gpu`, and none of its other globals anywhere. */
async function installDawn() {
  const { create } = await import('webgpu');
  globalThis.navigator ??= {};
  navigator.gpu = create([]);
}

test("Dawn's navigator.gpu is enough for WebGPU, and the script exits after dispose()", async () => {
  const found = await inNode(({ probe }) => probe({ backend: 'webgpu' }), {
    before: installDawn,
    env: softwareVulkan(),
  });
  assert.deepEqual([found.backend, found.right], ['webgpu', true]);
});

test('a script on Dawn that never disposes exits', async () => {
  const right = await inNode(
    async ({ createContext, computes }) => computes(await createContext({ backend: 'webgpu' })),
    {
      before: installDawn,
      env: softwareVulkan(),
    },
  );
  assert.ok(right);
});

test("Dawn's set of features, which cannot be listed, does not stop a profile", async () => {
  const names = await inNode(
    async ({ createContext, square }) => {
      const ctx = await createContext({ backend: 'webgpu' });
      return (await ctx.profile(() => square(ctx, 8))).map(({ name }) => name);
    },
    { before: installDawn, env: softwareVulkan() },
  );
  assert.equal(names.at(-1), 'matmul');
});
