import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { hideWebGpu } from './site.js';
import { open, site, TIME } from './started.js';

describe('the first page', () => {
  async function assertComputes(tab, backend) {
    const [product, sums, ...timed] = await tab.cells(`#${backend} tr`);
    assert.deepEqual([product[1], sums[1]], ['[[19, 22], [43, 50]]', '[41, 93]']);
    assert.equal(timed.length, 2);
    for (const [, time] of timed) assert.match(time, TIME);
  }

  test('says which back end was chosen and why, and computes on both', async () => {
    const tab = await open(`${site.isolated}/`);
    await tab.settles();
    assert.match(await tab.text('#chosen'), /WebAssembly/);
    assert.match(await tab.text('#reason li'), /software/i);
    assert.match(await tab.text('#webgpu .facts'), /swiftshader/i);
    assert.equal(await tab.page.$('#isolation'), null);
    await assertComputes(tab, 'wasm');
    await assertComputes(tab, 'webgpu');
    await tab.close();
  });

  test('works with neither isolation nor WebGPU, and says what is lost', async () => {
    const tab = await open(`${site.plainHost.base}/`, hideWebGpu);
    await tab.settles();
    assert.match(await tab.text('#isolation'), /one thread.*Opener-Policy.*Embedder-Policy/);
    assert.match(await tab.text('#wasm .facts'), /Threads1$/);
    assert.match(await tab.text('#webgpu'), /WebGPU is not available/);
    await assertComputes(tab, 'wasm');
    await tab.close();
  });
});
