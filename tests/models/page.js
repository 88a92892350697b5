// Opens a page in Chromium with a context on one back end, and calls the functions of in-page.js there.
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { bundleForPage } from '../../bench/hosts/bundle.ts';
import { launchChromium } from '../../scripts/browsers.ts';
import { MODEL_CACHE } from '../../scripts/models.ts';
import { ISOLATION, serve } from '../../scripts/serve.ts';

const local = (path) => fileURLToPath(new URL(path, import.meta.url));

/** Gives `use` a function `call(name, ...args)`. The page finds the cache of models at /models. */
export async function withPage(backend, use) {
  const scripts = await mkdtemp(join(tmpdir(), 'webgemm-models-'));
  await bundleForPage([local('in-page.js')], scripts);
  const browser = await launchChromium({ softwareGpu: backend === 'webgpu' });
  const folders = { '/pkg': local('../../pkg'), '/scripts': scripts, '/models': MODEL_CACHE };
  const server = await serve({ folders, headers: ISOLATION });
  try {
    const page = await browser.newPage();
    await page.goto(`${server.origin}/blank`);
    const functions = await page.evaluateHandle(`import('/scripts/in-page.js').then(({ open }) => open('${backend}'))`);
    await use((name, ...args) => functions.evaluate((all, called, rest) => all[called](...rest), name, args));
  } finally {
    server.close();
    await browser.close();
    await rm(scripts, { recursive: true });
  }
}
