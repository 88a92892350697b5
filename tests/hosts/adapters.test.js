// Which GPU adapter is asked for, and what happens when it fails the self-check.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { inChromium } from './hosts.js';

const tuningFor = (device, choices = {}) => ({ format: 1, version: '1', device, choices });

test('the fastest adapter is used, unless the app or its tuning asks for the other', async () => {
  const [integrated, elsewhere] = [tuningFor('webgpu integrated'), tuningFor('webgpu elsewhere')];
  const cases = [
    [{}, 'discrete', false],
    [{ gpu: { powerPreference: 'low-power' } }, 'integrated', false],
    [{ tuning: integrated }, 'integrated', false],
    [{ tuning: elsewhere }, 'discrete', true],
    [{ tuning: integrated, gpu: { powerPreference: 'high-performance' } }, 'discrete', true],
  ];
  const found = await inChromium(
    async ({ createContext, wrap }, optionsOfEach) => {
      // A laptop with two GPUs, whose browser prefers the frugal one.
      wrap(GPU.prototype, 'requestAdapter', async (request, options) => {
        const vendor = options?.powerPreference === 'high-performance' ? 'discrete' : 'integrated';
        const info = { vendor, architecture: '', subgroupMinSize: 4 };
        return Object.defineProperty(await request(options), 'info', { value: info });
      });
      let used;
      wrap(GPUAdapter.prototype, 'requestDevice', function (request, descriptor) {
        used = this.info.vendor;
        return request(descriptor);
      });
      const outcomes = [];
      for (const options of optionsOfEach) {
        const ctx = await createContext(options);
        outcomes.push([ctx.info.adapter, used, ctx.info.notes.some((note) => note.includes('tuning was ignored'))]);
        ctx.dispose();
      }
      return outcomes;
    },
    { argument: cases.map(([options]) => options) },
  );
  assert.deepEqual(
    found,
    cases.map(([, adapter, ignored]) => [adapter, adapter, ignored]),
  );
});

for (const backend of ['auto', 'webgpu']) {
  test(`'${backend}' does without subgroups that fail the self-check, and keeps a tuning that chose them`, async () => {
    const tuning = tuningFor('webgpu mock', { 'reduce-short': 'subgroup', 'reduce-long': 'workgroup-of-subgroups' });
    const found = await inChromium(
      async ({ createContext, sum, disguiseAdapter, wrap }, options) => {
        disguiseAdapter();
        // Each unit hears only itself, as one does whose partner in a subgroup is missing.
        wrap(GPUDevice.prototype, 'createShaderModule', (create, { code, ...descriptor }) => {
          const deaf = `${code.replaceAll('subgroupShuffleXor(', 'deaf(')} fn deaf(x: vec4u, mask: u32) -> vec4u { return x; }`;
          return create({ ...descriptor, code: deaf });
        });
        const ctx = await createContext(options);
        const x = ctx.tensor(Array.from({ length: 1024 }, (_, i) => i));
        return { backend: ctx.backend, notes: ctx.info.notes, total: await sum(x).item() };
      },
      { argument: { backend, tuning } },
    );
    assert.deepEqual([found.backend, found.total, found.notes.length], ['webgpu', 512 * 1023, 1]);
    assert.match(found.notes[0], /^Subgroups are not used.*failed its self-check: it computed/);
  });
}

test('a GPU whose conversion flushes subnormal f16 still reads them', async () => {
  const found = await inChromium(async ({ createContext, matmul, wrap }) => {
    wrap(GPUDevice.prototype, 'createShaderModule', (create, { code, ...descriptor }) => {
      const flush = 'fn flush(x: u32) -> vec2f { let y = unpack2x16float(x); return y * step(vec2f(6.1e-5), abs(y)); }';
      return create({ ...descriptor, code: `${code.replaceAll('unpack2x16float(', 'flush(')} ${flush}` });
    });
    const ctx = await createContext({ backend: 'webgpu' });
    return matmul(ctx.tensor([[1]]), ctx.tensor([2 ** -24, 3], [1, 2], 'f16')).array();
  });
  assert.deepEqual(found, [[2 ** -24, 3]]);
});

test("'webgpu' is unavailable on a GPU that fails the self-check in every way", async () => {
  const refusal = await inChromium(({ createContext, outcome, wrap }) => {
    wrap(GPUComputePassEncoder.prototype, 'dispatchWorkgroups', () => {});
    return outcome(createContext({ backend: 'webgpu' }));
  });
  assert.match(refusal, /^unavailable: .*failed its self-check/);
});

test('the self-check leaves nothing behind', async () => {
  const memory = await inChromium(async ({ createContext }) => (await createContext({ backend: 'webgpu' })).memory());
  assert.deepEqual(memory, { tensors: 0, bytes: 0, reservedBytes: 0 });
});
