// One app, served in each way, multiplies on both back ends, in its page and in its own worker.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { cp, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { after, test } from 'node:test';
import { launchChromium } from '../../scripts/browsers.ts';
import { ISOLATION, serve } from '../../scripts/serve.ts';
import { ENV, HANG_MS, installApp, run } from './install.js';

const { folder, tool } = await installApp();
const browser = await launchChromium({ softwareGpu: true });
after(async () => {
  await browser.close();
  await rm(folder, { recursive: true });
});

const PACKAGE = join(folder, 'node_modules/webgemm/pkg');
const appTest = (name, body) => test(name, { timeout: HANG_MS }, body);
const node = (...args) => run(folder, process.execPath, ...args);

function assertRan(found, { backend, threads }) {
  assert.deepEqual(
    [found.backend, found.threads, found.total],
    [backend, threads, found.n ** 3],
    JSON.stringify(found),
  );
}

async function assertAppRuns(t, url, { script, assets } = {}) {
  const page = await browser.newPage();
  t.after(() => page.close());
  const errors = [];
  page.on('pageerror', (error) => errors.push(error));
  page.on('console', (message) => /Content.Security.Policy/i.test(message.text()) && errors.push(message.text()));
  await page.goto(url);
  if (script) await page.addScriptTag({ url: script });
  await page.waitForFunction(() => globalThis.app);
  for (const place of ['inPage', 'inWorker']) {
    for (const options of [{ backend: 'webgpu' }, { backend: 'wasm', threads: 2 }]) {
      assertRan(
        await page.evaluate((name, given) => globalThis.app[name](given), place, { ...options, assets }),
        options,
      );
    }
  }
  assert.deepEqual(errors, []);
}

async function serveDuring(t, options) {
  const server = await serve({ headers: ISOLATION, ...options });
  t.after(server.close);
  return server.origin;
}

/** Starts a tool's own server, and gives the address that it prints. */
function startServer(t, ...args) {
  const child = spawn(process.execPath, args, { cwd: folder, env: ENV, stdio: ['ignore', 'pipe', 'inherit'] });
  const exited = once(child, 'exit');
  t.after(() => {
    child.kill('SIGKILL');
    return exited;
  });
  let output = '';
  return new Promise((resolve, reject) => {
    child.stdout.on('data', (text) => {
      const [, origin] = /(http:\/\/127\.0\.0\.1:\d+)\D/.exec((output += text)) ?? [];
      if (origin) resolve(origin);
    });
    void exited.then(() => reject(new Error(`the server ended: ${output}`)));
  });
}

/** Serves the app with no bundler and no import map: its source names the package by `packageUrl`. */
const serveUnbundled = (t, packageUrl, { folders, ...options } = {}) =>
  serveDuring(t, {
    ...options,
    folders: { ...folders, '': folder },
    intercept(request, response) {
      if (request.url !== '/src/multiply.js') return false;
      const source = readFileSync(join(folder, request.url), 'utf8').replace("'webgemm'", `'${packageUrl}/index.js'`);
      response.writeHead(200, { 'content-type': 'text/javascript' }).end(source);
      return true;
    },
  });

const STRICT_POLICY =
  "default-src 'none'; script-src 'self' 'wasm-unsafe-eval'; worker-src 'self'; connect-src 'self'; img-src 'self'";
const withPolicy = (policy) => ({ headers: { ...ISOLATION, 'content-security-policy': policy } });

appTest('a plain module script under a strict policy', async (t) => {
  await assertAppRuns(t, await serveUnbundled(t, '/node_modules/webgemm/pkg', withPolicy(STRICT_POLICY)));
});

appTest('a plain module script from another origin', async (t) => {
  const cdn = await serveDuring(t, { folders: { '': PACKAGE }, headers: { 'access-control-allow-origin': '*' } });
  const policy = `script-src 'self' 'wasm-unsafe-eval' ${cdn}; worker-src 'self' blob: ${cdn}; connect-src ${cdn}`;
  await assertAppRuns(t, await serveUnbundled(t, cdn, withPolicy(policy)));
});

appTest('a host that moves the files, with assets', async (t) => {
  const isAsset = (path) => /\.wasm$|worker\.js$/.test(path);
  await cp(PACKAGE, join(folder, 'scripts'), { recursive: true, filter: (path) => !isAsset(path) });
  await cp(PACKAGE, join(folder, 'moved'), { recursive: true, filter: (path) => path === PACKAGE || isAsset(path) });
  await assertAppRuns(t, await serveUnbundled(t, '/scripts'), { assets: '/moved' });
});

for (const vite of ['vite', 'vite-7']) {
  const program = tool(`${vite}/bin/vite.js`);

  appTest(`${vite}: the dev server`, async (t) => {
    await assertAppRuns(t, await startServer(t, program, '--force', '--host', '127.0.0.1'));
  });

  appTest(`${vite}: a build, served below the root`, async (t) => {
    await node(program, 'build', '--base', '/shop/', '--outDir', vite);
    const origin = await serveDuring(t, { folders: { '/shop': join(folder, vite) }, ...withPolicy(STRICT_POLICY) });
    await assertAppRuns(t, `${origin}/shop/`);
  });
}

appTest('webpack 5', async (t) => {
  assert.doesNotMatch(
    await node(tool('webpack/bin/webpack.js'), '--mode', 'production'),
    /Critical dependency|not found/,
  );
  const origin = await serveDuring(t, { folders: { '/dist': join(folder, 'dist') } });
  await assertAppRuns(t, `${origin}/blank`, { script: '/dist/main.js' });
});

/** Each bundles src/infer.js into inferring/infer.js, with the package's files beside it. */
const INFERRING = {
  vite: ['vite/bin/vite.js', 'build', '--config', 'infer.config.js'],
  webpack: [
    'webpack/bin/webpack.js',
    './src/infer.js',
    '--mode=production',
    '--output-path=inferring',
    '--output-filename=infer.js',
    '--output-clean',
  ],
};

for (const [name, [program, ...args]] of Object.entries(INFERRING)) {
  appTest(`${name}: an app of webgemm/onnx, on the contexts that sessions share`, async (t) => {
    assert.doesNotMatch(await node(tool(program), ...args), /Critical dependency|not found/);
    const page = await browser.newPage();
    t.after(() => page.close());
    await page.goto(`${await serveDuring(t, { folders: { '': folder } })}/blank`);
    await page.addScriptTag({ url: '/inferring/infer.js', type: name === 'vite' ? 'module' : undefined });
    for (const provider of ['wasm', 'webgpu']) {
      assert.deepEqual(await page.evaluate((given) => globalThis.infer('negate.onnx', given), [provider]), [-1, -2]);
    }
  });
}

/** These bundlers copy no file that a script names, so the app serves the package's folder, and gives it as `assets`. */
const NON_COPYING = {
  'esbuild, as a module': ['esbuild/bin/esbuild', '--bundle', '--format=esm', '--outdir=bundled'],
  Rollup: ['.bin/rollup', '--plugin=node-resolve', '--format=es', '--dir=bundled'],
};

for (const [name, [program, ...args]] of Object.entries(NON_COPYING)) {
  appTest(`${name}, with assets`, async (t) => {
    for (const entry of ['src/index.js', 'src/worker.js']) await run(folder, tool(program), entry, ...args);
    const origin = await serveDuring(t, {
      folders: { '/src': join(folder, 'bundled'), '/files': PACKAGE, '': folder },
    });
    await assertAppRuns(t, origin, { assets: '/files' });
  });
}

appTest("esbuild's IIFE says that it lacks import.meta.url, and runs with assets", async (t) => {
  const args = ['--bundle', '--format=iife', '--global-name=app', '--outdir=iife', '--log-level=error'];
  await run(folder, tool('esbuild/bin/esbuild'), 'src/multiply.js', ...args);
  const page = await browser.newPage();
  t.after(() => page.close());
  await page.goto(`${await serveDuring(t, { folders: { '/files': PACKAGE, '/iife': join(folder, 'iife') } })}/blank`);
  await page.addScriptTag({ url: '/iife/multiply.js' });
  const attempt = (options) =>
    page.evaluate((given) => app.multiply(given).catch((error) => `${error.code}: ${error}`), options);
  for (const options of [{ backend: 'webgpu' }, { backend: 'wasm', threads: 2 }]) {
    assert.match(await attempt(options), /^load-failed: WebGemmError: .*import\.meta\.url.*`assets`/);
    assertRan(await attempt({ ...options, assets: '/files' }), options);
  }
});

appTest('Next.js, on the server too', async (t) => {
  const next = tool('next/dist/bin/next');
  await node(next, 'build');
  const origin = await startServer(t, next, 'start', '--hostname', '127.0.0.1', '--port', '0');
  await assertAppRuns(t, origin);
  assertRan(await (await fetch(`${origin}/product`)).json(), { backend: 'wasm', threads: 2 });
});
