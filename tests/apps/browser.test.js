// One app, served in each way, multiplies on both back ends, in its page and in its own worker.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { cp, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { after, test } from 'node:test';
import { pathToFileURL } from 'node:url';
import { launchChromium } from '../../scripts/browsers.ts';
import { ISOLATION, serve } from '../../scripts/serve.ts';
import { ENV, HANG_MS, installApp, run } from './install.js';

const { folder, tool } = await installApp();
const { reply } = await import(pathToFileURL(join(folder, 'src/reply.js')));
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

/** Each bundles src/models.js into models/models.js. */
const FRONT_END_BUILDS = {
  vite: 'vite/bin/vite.js build --config models.config.js',
  webpack: 'webpack/bin/webpack.js ./src/models.js --mode=production --output-path=models --output-filename=models.js',
  esbuild: 'esbuild/bin/esbuild src/models.js --bundle --format=esm --outdir=models',
  Rollup: '.bin/rollup src/models.js --plugin=node-resolve --format=es --dir=models',
};

for (const [name, command] of Object.entries(FRONT_END_BUILDS)) {
  appTest(`${name}: an app of webgemm/onnx and webgemm/llm`, async (t) => {
    const [program, ...args] = command.split(' ');
    await rm(join(folder, 'models'), { recursive: true, force: true });
    assert.doesNotMatch(await run(folder, tool(program), ...args), /Critical dependency|not found/);
    // These two copy no file that a script names.
    if (['esbuild', 'Rollup'].includes(name)) await cp(PACKAGE, join(folder, 'models'), { recursive: true });
    const page = await browser.newPage();
    t.after(() => page.close());
    await page.goto(`${await serveDuring(t, { folders: { '': folder } })}/blank`);
    await page.addScriptTag({ url: '/models/models.js', type: name === 'webpack' ? undefined : 'module' });
    const call = (method, ...given) => page.evaluate((key, rest) => globalThis.models[key](...rest), method, given);

    for (const provider of ['wasm', 'webgpu'])
      assert.deepEqual(await call('infer', 'model.onnx', [provider]), [-1, -2]);
    assert.equal(await call('reply', 'model.gguf'), await reply(join(folder, 'model.gguf')));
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
