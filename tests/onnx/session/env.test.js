// Without `context`, sessions share one for each back end, which `env` sets up.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { test } from 'node:test';
import { env, InferenceSession, Tensor } from 'webgemm/onnx';
import { ctx, floats, numbersOf, typedError } from '../host.js';
import { model } from '../writer.js';
import { PAIR } from './models.js';

const HANG_MS = 60_000;
const hasGpu = ctx.backend === 'webgpu';
const create = (options) => InferenceSession.create(model(PAIR), options);
const feeds = { x: floats([0, 0, 0], [1, 3]) };
env.wasm.numThreads = 1;

/** Makes a session in a new process, which must end by itself. It gives the wasm modules that were read. */
function modulesUsed(settings) {
  const program = `import files from 'node:fs/promises';
    import ort from 'webgemm/onnx';
    const { readFile } = files;
    files.readFile = (url, ...rest) => (console.log(String(url).split('/').pop()), readFile(url, ...rest));
    Object.assign(ort.env.wasm, ${JSON.stringify(settings)});
    const session = await ort.InferenceSession.create(Uint8Array.of(${model(PAIR)}));
    if (ort.env.wasm.numThreads > 1) await session.run({ x: new ort.Tensor('float32', [0, 0, 0], [1, 3]) });`;
  const options = { cwd: new URL('.', import.meta.url), input: program, encoding: 'utf8', timeout: HANG_MS };
  return execFileSync(process.execPath, ['--input-type=module'], options).trim();
}

test('numThreads and simd choose the module, and a session that is never released lets Node end', () => {
  assert.match(modulesUsed({ numThreads: 2, wasmPaths: '/elsewhere/', proxy: true }), /^\w+-threads\.wasm$/);
  assert.equal(modulesUsed({ numThreads: 1, simd: 'fixed' }), 'simd128.wasm');
  assert.equal(modulesUsed({ numThreads: 1, simd: false }), 'none.wasm');
});

test("an adapter or a device of the app's is refused, and a later session starts anew", async () => {
  assert.throws(() => (env.webgpu.device = {}), typedError('invalid-argument', /^env\.webgpu\.device cannot be set/));
  for (const [name, value] of Object.entries({ adapter: {}, forceFallbackAdapter: true, powerPreference: 'most' })) {
    env.webgpu[name] = value;
    await assert.rejects(
      create({ executionProviders: ['webgpu', 'wasm'] }),
      typedError('invalid-argument', RegExp(name)),
    );
    delete env.webgpu[name];
  }
});

test('providers are tried in order, and sessions on one back end pass tensors to each other', async () => {
  const lists = hasGpu
    ? [
        ['webnn', { name: 'webgpu' }],
        ['webgpu', 'wasm'],
      ]
    : [[], ['webgpu', 'cpu'], [{ name: 'wasm' }]];
  const options = lists.map((executionProviders) => ({ executionProviders, preferredOutputLocation: 'gpu-buffer' }));
  let { x } = feeds;
  for (const session of await Promise.all(options.map(create))) ({ sum: x } = await session.run({ x }));
  assert.equal((await x.getData())[0], lists.length);
});

test('with no WebGPU, asking for it alone fails', { skip: hasGpu && 'there is one' }, async () => {
  await assert.rejects(create({ executionProviders: ['webgpu'] }), typedError('unavailable'));
  await assert.rejects(env.webgpu.device, typedError('unavailable'));
});

test(
  "env.webgpu.device is the sessions' own, and a lost one is replaced",
  { skip: !hasGpu && 'it needs WebGPU' },
  async () => {
    for (let round = 0; round < 2; round++) {
      const device = await env.webgpu.device;
      const session = await create({ executionProviders: ['webgpu'] });
      assert.equal(env.webgpu.device, device);
      const buffer = device.createBuffer({ size: 12, usage: GPUBufferUsage.COPY_SRC });
      const x = Tensor.fromGpuBuffer(buffer, { dataType: 'float32', dims: [1, 3] });
      assert.deepEqual(numbersOf((await session.run({ x })).sum), [1, 2, 3]);
      device.destroy();
      await device.lost;
      await assert.rejects(session.run(feeds), typedError('device-lost'));
    }
  },
);
