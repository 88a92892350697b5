// Runs the small examples. The two models have their own tests, in models/.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { readFile } from 'node:fs/promises';
import { test } from 'node:test';
import { createContext } from 'webgemm';
import { loadLinear } from '../examples/gguf-linear.ts';
import { shadeCircle } from '../examples/own-shader.ts';
import { writeGguf } from './llm/loading/writers.js';
import { assertAtMost, largestDifference } from './models/measures.js';
import { withPage } from './models/page.js';

const HANG_MS = 60_000;

const read = (path) => readFile(new URL(path, import.meta.url), 'utf8');

async function wasmContext(t) {
  const ctx = await createContext({ backend: 'wasm', threads: 1 });
  t.after(() => ctx.dispose());
  return ctx;
}

test('the quick start runs as plain JavaScript, and exits', async () => {
  const options = { input: await read('../examples/quickstart.ts'), cwd: new URL('..', import.meta.url) };
  const output = execFileSync(process.execPath, ['--input-type=module'], { ...options, timeout: HANG_MS });
  assert.match(String(output), /^mean 256 on wasm, at \d+ GFLOP\/s\n$/);
});

test("a linear layer from a GGUF tensor agrees with the gguf package's values", async (t) => {
  const { fixtures } = JSON.parse(await read('fixtures/formats.json'));
  const { source, columns } = fixtures.find((fixture) => fixture.source.type === 'Q4_K');
  const { type, k, n } = source;
  const bytesOf = ({ base64 }) => new Uint8Array(Buffer.from(base64, 'base64'));
  const values = new Float32Array(bytesOf(columns).buffer);
  const x = Array.from({ length: k }, (_, i) => Math.sin(i));
  const expected = Array.from({ length: n }, (_, j) => x.reduce((sum, value, i) => sum + value * values[j * k + i], 0));

  const ctx = await wasmContext(t);
  const file = writeGguf({
    metadata: {},
    tensors: [{ name: 'layer', type, shape: [n, k], data: bytesOf(source.data) }],
  });
  const layer = await loadLinear(ctx, file, 'layer');
  const difference = largestDifference(await layer.apply(ctx.tensor(x)).data(), expected);
  assertAtMost(difference, 0.02 * Math.max(...expected.map(Math.abs)), 'The difference');
});

test("the app's own shaders feed a product and take its result", () =>
  withPage('webgpu', async (call) => {
    const [count, light] = [100, [0.6, 0.8]];
    const expected = Array.from({ length: count }, (_, i) => {
      const angle = (2 * Math.PI * i) / count;
      return 0.1 + 0.9 * Math.max(0, light[0] * Math.cos(angle) + light[1] * Math.sin(angle));
    });
    // WGSL allows its sine and cosine an error of 2^-11.
    assertAtMost(largestDifference(await call('shadeCircle', count, light), expected), 1e-3, 'The difference');
  }));

test('the shader example says that it needs WebGPU', async (t) => {
  const ctx = await wasmContext(t);
  assert.throws(() => shadeCircle(ctx, 4, [1, 0]), /needs the WebGPU back end/);
});
