// Builds pkg/. With arguments, it builds only those modules and the scripts: `npm run build -- relaxed webgpu`.
// With `--scripts` alone, it builds no module.
import { mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { build, type Plugin } from 'esbuild';
import { buildModules, GLUES, type Glue, modified, MODULES } from './modules.js';
import { reportSizes } from './sizes.js';
import { run } from './toolchain.js';

/** Puts our own `startWorkers` in the place of wasm-bindgen-rayon's. */
const ownWorkers: Plugin = {
  name: 'own-workers',
  setup(bundler) {
    bundler.onResolve({ filter: /workerHelpers/ }, ({ path }) => ({ path, namespace: 'host' }));
    bundler.onLoad({ filter: /./, namespace: 'host' }, () => ({ contents: 'export const { startWorkers } = host' }));
  },
};

async function wrapInFactory(glue: Glue, contents: string): Promise<void> {
  const { outputFiles } = await build({
    stdin: { contents: contents.replace(/(\w+)\.requestDevice\(/, 'host.requestDevice($1, ') },
    bundle: true,
    write: false,
    format: 'iife',
    globalName: 'glue',
    plugins: [ownWorkers],
    // An instance is freed whole, and must not be entered by a finalizer afterwards.
    define: { FinalizationRegistry: 'undefined' },
  });
  writeFileSync(
    `target/glue/${glue}.js`,
    `export default function bind(host) {\n${outputFiles[0]!.text}\nreturn glue;\n}`,
  );
}

async function bundleScripts(): Promise<void> {
  for (const file of readdirSync('pkg')) if (!file.endsWith('.wasm')) rmSync(`pkg/${file}`, { recursive: true });
  const shared = { bundle: true, minify: true, format: 'esm', target: 'es2022', outdir: 'pkg' } as const;
  const aliases = (path: (glue: string) => string, external: boolean): Plugin => ({
    name: 'glue',
    setup: (bundler) =>
      bundler.onResolve({ filter: /^#glue\// }, (glue) => ({ path: path(glue.path.slice(6)), external })),
  });
  await build({
    ...shared,
    entryPoints: ['js/index.ts'],
    keepNames: true,
    plugins: [aliases((glue) => `./bind-${glue}.js`, true)],
  });
  await build({
    ...shared,
    entryPoints: ['js/worker.ts'],
    plugins: [aliases((glue) => resolve(`target/glue/${glue}.js`), false)],
  });
  const built = GLUES.filter((glue) => modified(`target/glue/${glue}.js`));
  await build({ ...shared, entryPoints: built.map((glue) => ({ in: `target/glue/${glue}.js`, out: `bind-${glue}` })) });
}

/** Copies the declarations that the public ones reach, and no internal ones. */
function publishDeclarations(file = 'index.d.ts'): void {
  if (modified(`pkg/${file}`)) return;
  const text = readFileSync(`target/types/${file}`, 'utf8');
  mkdirSync(dirname(`pkg/${file}`), { recursive: true });
  writeFileSync(`pkg/${file}`, text);
  for (const [, path] of text.matchAll(/from '(\..+)\.js'/g)) publishDeclarations(`${dirname(file)}/${path}.d.ts`);
}

// npm 10 runs `prepare` even for `npm pack --ignore-scripts`, which the tests use while others read pkg/.
if (process.env.npm_lifecycle_event === 'prepare' && process.env.npm_config_ignore_scripts === 'true') process.exit();

const names =
  process.argv.length > 2 ? process.argv.slice(2).filter((arg) => arg !== '--scripts') : Object.keys(MODULES);
const unknown = names.find((name) => !Object.hasOwn(MODULES, name));
if (unknown) throw new Error(`There is no module '${unknown}', only ${Object.keys(MODULES).join(', ')}.`);

mkdirSync('pkg', { recursive: true });
for (const [glue, source] of await buildModules(names)) await wrapInFactory(glue, source);
await bundleScripts();
await run(process.execPath, ['node_modules/typescript/bin/tsc', '--project', 'js', '--noCheck']);
publishDeclarations();
if (names.length === Object.keys(MODULES).length) reportSizes();
