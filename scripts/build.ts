// Builds pkg/. With arguments, it builds only those modules and the scripts: `npm run build -- relaxed webgpu`.
// `--this-node` stands for the one module that this Node runs by default. With `--scripts` alone, it builds no module.
import { mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { dirname, resolve } from 'node:path';
import { build, type Plugin } from 'esbuild';
import { pickSimd } from '../js/wasm/simd.js';
import { glues, wrapInFactory } from './glue.js';
import { buildModules, modified, MODULES } from './modules.js';
import { reportSizes } from './sizes.js';
import { run } from './toolchain.js';

const FRONT_ENDS = ['llm', 'onnx'];

/** Has a front end take the core, and so its error class, from index.js. The path is relative, to need no import map. */
const sharedCore: Plugin = {
  name: 'shared-core',
  setup(bundler) {
    const core = { path: './index.js', external: true };
    bundler.onResolve({ filter: /^webgemm$/ }, () => core);
    bundler.onResolve({ filter: /\/error\.js$/ }, ({ path, resolveDir }) =>
      resolve(resolveDir, path) === resolve('js/error.js') ? core : undefined,
    );
  },
};

/** The licences of the libraries that a bundle's `files` come from. */
function licencesOf(files: string[]): string {
  const folders = new Set(files.flatMap((file) => file.match(/.*node_modules\/(?:@[^/]+\/)?[^/]+/) ?? []));
  const notice = (folder: string) => {
    const { name, license, repository } = JSON.parse(readFileSync(`${folder}/package.json`, 'utf8'));
    // onnxruntime-common names its licence, and leaves the text in its repository.
    const stated = `${license} licence. Its text and its copyright notice are in ${repository.url}`;
    return `${name}\n\n${modified(`${folder}/LICENSE`) ? readFileSync(`${folder}/LICENSE`) : stated}`;
  };
  return Array.from(folders, notice).join('\n\n');
}

async function bundleScripts(): Promise<void> {
  for (const file of readdirSync('pkg')) if (!file.endsWith('.wasm')) rmSync(`pkg/${file}`, { recursive: true });
  const shared = { bundle: true, minify: true, format: 'esm', target: 'es2022' } as const;
  // Our own names show in stack traces and consoles. The glues', which are many, are not worth their bytes.
  const named = 'target/scripts/index.js';
  const imports = { external: ['#glue/*'], alias: { '#codes': './target/glue/codes.js' } };
  await build({ ...shared, ...imports, entryPoints: ['js/index.ts'], outfile: named, keepNames: true });
  // The glues go in index.js itself, since service workers ban `import()`.
  const entryPoints = { index: named, worker: 'js/wasm/worker.ts' };
  await build({ ...shared, entryPoints, outdir: 'pkg', plugins: [glues] });
  for (const name of FRONT_ENDS) {
    const own = { entryPoints: [`js/${name}/index.ts`], outfile: `pkg/${name}.js`, plugins: [sharedCore] };
    const { metafile } = await build({ ...shared, ...own, metafile: true });
    writeFileSync(`pkg/${name}.LICENSES.txt`, licencesOf(Object.keys(metafile.inputs)));
  }
}

/** Copies the declarations that the public ones reach, and no internal ones. */
function publishDeclarations(file: string): void {
  if (modified(`pkg/${file}`)) return;
  const text = readFileSync(`target/types/${file}`, 'utf8');
  mkdirSync(dirname(`pkg/${file}`), { recursive: true });
  writeFileSync(`pkg/${file}`, text);
  for (const [, path] of text.matchAll(/from '(\..+)\.js'/g)) publishDeclarations(`${dirname(file)}/${path}.d.ts`);
}

// npm 10 runs `prepare` even for `npm pack --ignore-scripts`, which the tests use while others read pkg/.
if (process.env.npm_lifecycle_event === 'prepare' && process.env.npm_config_ignore_scripts === 'true') process.exit();

function moduleOfThisNode(): string {
  const simd = pickSimd('relaxed', []);
  return simd !== 'none' && availableParallelism() > 1 ? `${simd}-threads` : simd;
}

const args = process.argv.length > 2 ? process.argv.slice(2) : Object.keys(MODULES);
const names = args
  .filter((arg) => arg !== '--scripts')
  .map((arg) => (arg === '--this-node' ? moduleOfThisNode() : arg));
const unknown = names.find((name) => !Object.hasOwn(MODULES, name));
if (unknown) throw new Error(`There is no module '${unknown}', only ${Object.keys(MODULES).join(', ')}.`);

mkdirSync('pkg', { recursive: true });
for (const [glue, source] of await buildModules(names)) await wrapInFactory(glue, source);
console.error('Bundling the scripts and their types.');
await bundleScripts();
await run(process.execPath, ['node_modules/typescript/bin/tsc', '--project', 'js', '--noCheck']);
for (const file of ['index.d.ts', ...FRONT_ENDS.map((name) => `${name}/index.d.ts`)]) publishDeclarations(file);
if (names.length === Object.keys(MODULES).length) reportSizes();
else console.error('Built part of pkg/. `npm run build` or `npm pack` builds the rest.');
