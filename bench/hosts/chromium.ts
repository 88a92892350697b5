// The host of the wasm runs: Chromium, with a page and a process for each library.
import { mkdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { build, type Plugin } from 'esbuild';
import { launchChromium } from '../../scripts/browsers.ts';
import { ISOLATION, serve } from '../../scripts/serve.ts';
import { assembleLoops } from '../machine/wasm-loops.ts';
import { remote, type Host } from './service.ts';

const local = (path: string) => fileURLToPath(new URL(path, import.meta.url));

/** The page loads the built package as it is, unbundled. */
const builtPackage: Plugin = {
  name: 'built-package',
  setup: ({ onResolve }) => onResolve({ filter: /^webgemm$/ }, () => ({ path: '/pkg/index.js', external: true })),
};

function bundle(outdir: string) {
  return build({
    entryPoints: [local('page.ts'), local('../machine/wasm-worker.ts')],
    entryNames: '[name]',
    outdir,
    bundle: true,
    splitting: true,
    format: 'esm',
    plugins: [builtPackage],
    // TensorFlow.js asks for these under Node only.
    external: ['fs', 'path', 'os', 'worker_threads', 'perf_hooks', 'crypto', 'util', 'node-fetch'],
    logLevel: 'error',
  });
}

/** `folder` holds the models, and takes the page's scripts. `probes` says whether the machine will be measured. */
export async function startChromium(folder: string, threads: number, probes: boolean): Promise<Host> {
  const scripts = join(folder, 'scripts');
  await mkdir(scripts, { recursive: true });
  if (probes) await writeFile(join(scripts, 'loops.wasm'), await assembleLoops());
  const [browser] = await Promise.all([launchChromium(), bundle(scripts)]);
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
