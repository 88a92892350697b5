// Service workers, which ban `import()` and cannot start workers: a site's own, and that of an MV3 extension.
import assert from 'node:assert/strict';
import { cp, mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { test } from 'node:test';
import { launchChromium } from '../../scripts/browsers.ts';
import { inChromium } from './hosts.js';

const PROBE_BOTH = `
  import { probe } from '/tests/hosts/tools.js';
  self.probeBoth = async () => [await probe({ backend: 'webgpu' }), await probe({ backend: 'wasm', threads: 2 })];
  addEventListener('message', (event) => event.waitUntil(probeBoth().catch(String).then((found) => event.source.postMessage(found))));`;

function assertBothRan(found) {
  assert.ok(Array.isArray(found), found);
  const [gpu, wasm] = found;
  assert.deepEqual([gpu.backend, gpu.right, wasm.threads, wasm.right], ['webgpu', true, 1, true]);
  assert.match(wasm.notes.join(), /workers cannot be started from here/);
}

test('both back ends run in a module service worker', async () => {
  const intercept = (request, response) =>
    request.url === '/service.js' && response.writeHead(200, { 'content-type': 'text/javascript' }).end(PROBE_BOTH);
  const found = await inChromium(
    async () => {
      await navigator.serviceWorker.register('/service.js', { type: 'module' });
      (await navigator.serviceWorker.ready).active.postMessage('go');
      return new Promise((resolve) => navigator.serviceWorker.addEventListener('message', ({ data }) => resolve(data)));
    },
    { intercept },
  );
  assertBothRan(found);
});

test("both back ends run in an MV3 extension's service worker", async (t) => {
  const folder = await mkdtemp(join(tmpdir(), 'webgemm-extension-'));
  t.after(() => rm(folder, { recursive: true }));
  for (const path of ['pkg', 'tests/hosts/tools.js']) {
    await cp(new URL(`../../${path}`, import.meta.url), join(folder, path), { recursive: true });
  }
  const manifest = {
    manifest_version: 3,
    name: 'An extension',
    version: '1',
    background: { service_worker: 'service.js', type: 'module' },
    content_security_policy: { extension_pages: "script-src 'self' 'wasm-unsafe-eval'" },
  };
  await writeFile(join(folder, 'manifest.json'), JSON.stringify(manifest));
  await writeFile(join(folder, 'service.js'), PROBE_BOTH);

  const browser = await launchChromium({ softwareGpu: true, extension: folder });
  t.after(() => browser.close());
  const worker = await (await browser.waitForTarget((target) => target.url().endsWith('/service.js'))).worker();
  while (!(await worker.evaluate(() => 'probeBoth' in self)));
  assertBothRan(await worker.evaluate(() => probeBoth()));
});
