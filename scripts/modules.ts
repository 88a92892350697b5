// Compiles the wasm modules: cargo, then wasm-bindgen, then Binaryen.
import { copyFileSync, mkdirSync, readdirSync, readFileSync, statSync, utimesSync, writeFileSync } from 'node:fs';
import { ensureRust, run, TARGET } from './toolchain.js';

const GLUES = ['cpu', 'threads', 'gpu'] as const;
export type Glue = (typeof GLUES)[number];

/** The modules, each with the instruction sets that it may use. */
export const MODULES: Record<string, { glue: Glue; features: string[] }> = {
  webgpu: { glue: 'gpu', features: [] },
  relaxed: { glue: 'cpu', features: ['simd128', 'relaxed-simd'] },
  simd128: { glue: 'cpu', features: ['simd128'] },
  none: { glue: 'cpu', features: [] },
  'relaxed-threads': { glue: 'threads', features: ['simd128', 'relaxed-simd'] },
  'simd128-threads': { glue: 'threads', features: ['simd128'] },
};

const SHARED_MEMORY_LINK_ARGS = [
  '--shared-memory',
  '--import-memory',
  `--max-memory=${2 ** 32}`,
  ...['__wasm_init_tls', '__tls_size', '__tls_align', '__tls_base'].map((name) => `--export=${name}`),
];

/** How the modules of each glue are compiled. They share the builds of their dependencies. */
const SETTINGS: Record<Glue, { args: string[]; flags: string[]; env: Record<string, string> }> = {
  cpu: { args: [], flags: [], env: {} },
  gpu: { args: ['--features=gpu'], flags: [], env: { CARGO_PROFILE_RELEASE_OPT_LEVEL: 's' } },
  threads: {
    args: ['--features=threads'],
    // The warning is that atomics are unstable. Clippy reports any others.
    flags: ['-Awarnings', '-Ctarget-feature=+atomics', ...SHARED_MEMORY_LINK_ARGS.map((arg) => `-Clink-arg=${arg}`)],
    env: {},
  },
};

/**
 * The standard library is rebuilt: with atomics for threads, and with a panic as a bare trap, since nothing could print
 * its message. Stable Rust allows that only with RUSTC_BOOTSTRAP.
 */
const OWN_STD = {
  args: ['-Zbuild-std=panic_abort,std'],
  flags: ['-Zunstable-options', '-Cpanic=immediate-abort'],
  env: { RUSTC_BOOTSTRAP: '1' },
};

const SHADERS = 'target/wgsl/shaders.txt';
/** Holds the value of WEBGEMM_MINIFY that the shaders were made with. */
const MINIFY_STAMP = 'target/wgsl/minify.txt';

export const modified = (path: string): number => statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0;

/** Builds one of the workspace's programs, and gives its path. */
async function buildProgram(name: string, folder: string): Promise<string> {
  await run('cargo', ['build', '--quiet', '--locked', '--package', name, '--target-dir', folder]);
  return `${folder}/debug/${name}${process.platform === 'win32' ? '.exe' : ''}`;
}

function buildBindgen(): Promise<string> {
  // A folder of its own lets it build beside the kernels, as Cargo locks each.
  const folder = 'target/bindgen';
  if (!modified(folder)) console.error('Compiling wasm-bindgen, once.');
  return buildProgram('webgemm-bindgen', folder);
}

async function emitShaders(): Promise<void> {
  console.error('Compiling the CubeCL kernels to WGSL. The first time takes some minutes.');
  const emitter = await buildProgram('webgemm-kernels', 'target');
  const minify = process.env.WEBGEMM_MINIFY === '0' ? '0' : '1';
  const sameSetting = modified(MINIFY_STAMP) > 0 && readFileSync(MINIFY_STAMP, 'utf8') === minify;
  if (sameSetting && modified(SHADERS) >= modified(emitter)) return;
  await run(emitter, ['target/wgsl']);
  writeFileSync(MINIFY_STAMP, minify);
}

/** Writes the tables of functions and dtypes that the scripts import as `#codes`. */
async function emitCodes(): Promise<void> {
  await run(await buildProgram('webgemm-abi', 'target/abi'), ['target/glue']);
}

/** Cargo cannot tell whether a module is stale, since those of one glue overwrite each other in its folder. */
function lastChange(glue: Glue): number {
  const sources = ['src', 'abi/src'].flatMap((folder) =>
    readdirSync(folder, { recursive: true }).map((file) => `${folder}/${file}`),
  );
  const settings = ['Cargo.toml', 'Cargo.lock', 'scripts/modules.ts', 'scripts/optimise.ts'];
  return Math.max(...[...sources, ...settings, ...(glue === 'gpu' ? [SHADERS] : [])].map(modified));
}

/** Leaves a module in pkg/, and gives its JavaScript glue. */
async function compile(name: string, bindgen: Promise<string>): Promise<string> {
  const { glue, features } = MODULES[name]!;
  const { args, flags, env } = SETTINGS[glue];
  const [directory, out] = [`target/modules/${glue}`, `target/bound/${name}`];
  if (lastChange(glue) > modified(`${out}/optimised.wasm`)) {
    console.error(`Compiling ${name}.wasm.`);
    const started = new Date();
    // As the only crate type, which link-time optimisation needs.
    const cargo = ['rustc', '--quiet', '--locked', '--release', '--crate-type=cdylib', `--target=${TARGET}`];
    const own = [
      // Strength reduction hides that addresses cannot wrap, which costs an addition for each load with an offset.
      '-Cllvm-args=-disable-lsr',
      // V8 unrolls short loops by itself.
      '-Cllvm-args=-unroll-runtime=false',
      ...features.map((feature) => `-Ctarget-feature=+${feature}`),
    ];
    await run('cargo', [...cargo, `--target-dir=${directory}`, ...OWN_STD.args, ...args, '--', ...own], {
      RUSTFLAGS: ['--cfg=web_sys_unstable_apis', ...OWN_STD.flags, ...flags].join(' '),
      ...OWN_STD.env,
      ...env,
    });
    const raw = `${directory}/${TARGET}/release/webgemm.wasm`;
    await run(await bindgen, [raw, out]);
    console.error(`Optimising ${name}.wasm.`);
    const files = [`${out}/webgemm_bg.wasm`, `${out}/optimised.wasm`];
    await run(process.execPath, ['--import=tsx', 'scripts/optimise.ts', ...files, glue === 'gpu' ? 'size' : 'speed']);
    // A source that was saved meanwhile must count as newer.
    utimesSync(`${out}/optimised.wasm`, started, started);
  }
  copyFileSync(`${out}/optimised.wasm`, `pkg/${name}.wasm`);
  copyFileSync(`${out}/webgemm.d.ts`, `target/glue/${glue}-types.d.ts`);
  return readFileSync(`${out}/webgemm.js`, 'utf8');
}

/** Builds some modules, and gives the text of each glue that they use. Glues go side by side, as most steps are serial. */
export async function buildModules(names: string[]): Promise<Map<Glue, string>> {
  const bound = new Map<Glue, string>();
  if (names.length === 0) return bound;
  await ensureRust();
  mkdirSync('target/glue', { recursive: true });
  const bindgen = buildBindgen();
  const buildAll = async (glue: Glue): Promise<void> => {
    for (const name of names.filter((one) => MODULES[one]!.glue === glue)) {
      if (glue === 'gpu') await emitShaders();
      const source = await compile(name, bindgen);
      if ((bound.get(glue) ?? source) !== source) throw new Error(`The modules that share the ${glue} glue differ.`);
      bound.set(glue, source);
    }
  };
  await Promise.all([bindgen, emitCodes(), ...GLUES.map(buildAll)]);
  return bound;
}
