// Builds pkg/. With arguments, it builds only those modules and the scripts: `npm run build -- relaxed webgpu`.
// With `--scripts` alone, it builds no module.
import { copyFileSync, mkdirSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { build, type Plugin } from 'esbuild';
import { optimise } from './optimise.js';
import { reportSizes } from './sizes.js';
import { ensureRust, run, TARGET } from './toolchain.js';

type Glue = 'cpu' | 'threads' | 'gpu';

/** The modules, each with the instruction sets that it may use. */
const MODULES: Record<string, { glue: Glue; features: string[] }> = {
  webgpu: { glue: 'gpu', features: [] },
  relaxed: { glue: 'cpu', features: ['simd128', 'relaxed-simd'] },
  simd128: { glue: 'cpu', features: ['simd128'] },
  none: { glue: 'cpu', features: [] },
  'relaxed-threads': { glue: 'threads', features: ['simd128', 'relaxed-simd', 'atomics'] },
  'simd128-threads': { glue: 'threads', features: ['simd128', 'atomics'] },
};

const SHARED_MEMORY_LINK_ARGS = [
  '--shared-memory',
  '--import-memory',
  `--max-memory=${2 ** 32}`,
  ...['__wasm_init_tls', '__tls_size', '__tls_align', '__tls_base'].map((name) => `--export=${name}`),
];

const modified = (path: string): number => statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0;

function compile(name: string): void {
  const { glue, features } = MODULES[name]!;
  // A folder each, since a change of flags would otherwise rebuild everything.
  const [directory, out] = [`target/modules/${name}`, `target/modules/${name}/bound`];
  const flags = [
    '--cfg=web_sys_unstable_apis',
    // Strength reduction hides that addresses cannot wrap, which costs an addition for each load with an offset.
    '-Cllvm-args=-disable-lsr',
    ...features.map((feature) => `-Ctarget-feature=+${feature}`),
    ...(glue === 'threads' ? SHARED_MEMORY_LINK_ARGS.map((arg) => `-Clink-arg=${arg}`) : []),
  ];
  const extra = { cpu: [], gpu: ['--features=gpu'], threads: ['--features=threads', '-Zbuild-std=panic_abort,std'] }[
    glue
  ];
  run('cargo', ['build', '--quiet', '--locked', '--release', '--target', TARGET, '--target-dir', directory, ...extra], {
    RUSTFLAGS: flags.join(' '),
    // The standard library must be rebuilt with atomics, which stable Rust allows only with this.
    ...(glue === 'threads' && { RUSTC_BOOTSTRAP: '1' }),
    ...(glue === 'gpu' && { CARGO_PROFILE_RELEASE_OPT_LEVEL: 's' }),
  });
  const [raw, optimised] = [`${directory}/${TARGET}/release/webgemm.wasm`, `${out}/optimised.wasm`];
  if (Math.max(modified(raw), modified('scripts/optimise.ts')) > modified(optimised)) {
    run('wasm-bindgen', ['--target', 'web', '--omit-default-module-path', '--out-dir', out, raw]);
    writeFileSync(optimised, optimise(readFileSync(`${out}/webgemm_bg.wasm`), glue === 'gpu' ? 'size' : 'speed'));
  }
  copyFileSync(optimised, `pkg/${name}.wasm`);
  mkdirSync('target/glue', { recursive: true });
  copyFileSync(`${out}/webgemm.d.ts`, `target/glue/${glue}-types.d.ts`);
  const source = readFileSync(`${out}/webgemm.js`, 'utf8');
  if (bound.has(glue) && bound.get(glue) !== source) throw new Error(`The modules that share the ${glue} glue differ.`);
  bound.set(glue, source);
}

const bound = new Map<Glue, string>();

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
    stdin: { contents },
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
  const glues = ['cpu', 'threads', 'gpu'];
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
  const built = glues.filter((glue) => modified(`target/glue/${glue}.js`));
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

const names =
  process.argv.length > 2 ? process.argv.slice(2).filter((arg) => arg !== '--scripts') : Object.keys(MODULES);
const unknown = names.find((name) => !Object.hasOwn(MODULES, name));
if (unknown) throw new Error(`There is no module '${unknown}', only ${Object.keys(MODULES).join(', ')}.`);

if (names.length > 0) ensureRust();
mkdirSync('pkg', { recursive: true });
if (names.includes('webgpu')) {
  console.error('Compiling the CubeCL kernels to WGSL. The first time takes some minutes.');
  run('cargo', ['build', '--quiet', '--locked', '--package', 'webgemm-kernels', '--target-dir', 'target']);
  const emitter = `target/debug/webgemm-kernels${process.platform === 'win32' ? '.exe' : ''}`;
  if (modified(emitter) > modified('target/wgsl/shaders.txt')) run(emitter, ['target/wgsl']);
}
for (const name of names) {
  console.error(`Building ${name}.wasm`);
  compile(name);
}
for (const [glue, source] of bound) await wrapInFactory(glue, source);
await bundleScripts();
run(process.execPath, ['node_modules/typescript/bin/tsc', '--project', 'js', '--noCheck']);
publishDeclarations();
if (names.length === Object.keys(MODULES).length) reportSizes();
