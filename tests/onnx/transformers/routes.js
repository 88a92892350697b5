// Plays a scenario on each runtime: Transformers.js's usual one under Node, and ours by each route.
import { execFile } from 'node:child_process';
import { cp, mkdir, mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { basename, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { build } from 'esbuild';
import { launchChromium } from '../../../scripts/browsers.ts';
import { ISOLATION, serve } from '../../../scripts/serve.ts';

const local = (path) => fileURLToPath(new URL(path, import.meta.url));
const ROOT = local('../../..');

/** The library takes its `Tensor` from the second, and checks it against that of the first. */
const ALIAS = { 'onnxruntime-web/webgpu': 'webgemm/onnx', 'onnxruntime-common': 'webgemm/onnx' };

/** Left to itself, the library fetches onnxruntime-web's wasm from a CDN. Here that would fail. */
const HEADERS = { ...ISOLATION, 'content-security-policy': "connect-src 'self' blob:" };

/** Gives the paths of the files that went into the bundle. */
async function bundle(app, outdir, alias) {
  const options = { bundle: true, format: 'esm', metafile: true, absWorkingDir: ROOT, logLevel: 'error' };
  const { metafile } = await build({ ...options, entryPoints: [local(app)], outdir, alias });
  return Object.keys(metafile.inputs);
}

/** esbuild does not follow `new URL(file, import.meta.url)`. */
function copyFetchedFiles(folder) {
  const isFetched = (path) => /^pkg$|\.wasm$|^worker\.js$/.test(basename(path));
  return cp(join(ROOT, 'pkg'), folder, { recursive: true, filter: isFetched });
}

/** Each route is a function from a scenario's settings to what the app's `run` gives. Models go in `models`. */
export async function openRoutes() {
  const folder = await mkdtemp(join(tmpdir(), 'webgemm-transformers-'));
  const models = join(folder, 'models');
  await mkdir(models);
  const [browser, server, aliasedFiles] = await Promise.all([
    launchChromium({ softwareGpu: true }),
    serve({ folders: { '': folder }, headers: HEADERS }),
    bundle('plain-app.js', folder, ALIAS),
    bundle('hooked-app.js', folder),
    copyFetchedFiles(folder),
  ]);

  // The library reads the hook once, as it is imported, so each scenario gets a process or a page.
  const inNode = (app) => async (settings) => {
    const file = join(folder, 'settings.json');
    await writeFile(file, JSON.stringify({ ...settings, models }));
    const source = `const settings = JSON.parse(fs.readFileSync(process.argv[1]));
      import('./${app}').then(({ run }) => run(settings)).then((found) => console.log(JSON.stringify(found)));`;
    const { stdout } = await promisify(execFile)(process.execPath, ['--eval', source, file], { cwd: local('.') });
    return JSON.parse(stdout);
  };
  const inPage = (app) => async (settings) => {
    const page = await browser.newPage();
    try {
      await page.goto(`${server.origin}/blank`);
      const argument = JSON.stringify({ ...settings, models: '/models/' });
      return await page.evaluate(`import('/${app}').then(({ run }) => run(${argument}))`);
    } finally {
      await page.close();
    }
  };
  return {
    models,
    aliasedFiles,
    usual: inNode('plain-app.js'),
    ours: {
      'the hook under Node': inNode('hooked-app.js'),
      'the hook in a page': inPage('hooked-app.js'),
      'the alias in a page': inPage('plain-app.js'),
    },
    async close() {
      server.close();
      await browser.close();
      await rm(folder, { recursive: true });
    },
  };
}
