// The host of the wasm runs: Chromium, with a page and a process for each library.
import { mkdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { launchChromium } from '../../scripts/browsers.ts';
import { ISOLATION, serve } from '../../scripts/serve.ts';
import { assembleLoops } from '../machine/wasm-loops.ts';
import { bundleForPage } from './bundle.ts';
import { remote, type Host } from './service.ts';

const local = (path: string) => fileURLToPath(new URL(path, import.meta.url));

/** `folder` holds the models, and takes the page's scripts. `probes` says whether the machine will be measured. */
export async function startChromium(folder: string, threads: number, probes: boolean): Promise<Host> {
  const scripts = join(folder, 'scripts');
  await mkdir(scripts, { recursive: true });
  if (probes) await writeFile(join(scripts, 'loops.wasm'), await assembleLoops());
  const entries = [local('page.ts'), local('../machine/wasm-worker.ts')];
  const [browser] = await Promise.all([launchChromium(), bundleForPage(entries, scripts)]);
  const folders = {
    '/bench': scripts,
    '/models': folder,
    '/pkg': local('../../pkg'),
    '/modules': local('../../node_modules'),
  };
  const [withHeaders, plain] = await Promise.all([serve({ folders, headers: ISOLATION }), serve({ folders })]);
  return {
    description: await browser.version(),
    async start(isolated = true) {
      // A context shares neither its process nor its caches.
      const context = await browser.createBrowserContext();
      const page = await context.newPage();
      await page.goto(`${(isolated ? withHeaders : plain).origin}/blank`);
      await page.evaluate(`import('/bench/page.js?threads=${threads}').then(() => {})`);
      return remote(
        (call) => page.evaluate((sent) => answerCall(sent), call),
        () => context.close(),
      );
    },
    async close() {
      await browser.close();
      withHeaders.close();
      plain.close();
    },
  };
}
