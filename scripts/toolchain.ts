// Makes sure of Rust with its wasm target, and of the programs that go with it. What is missing goes in a cache.
import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, readFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { delimiter, join } from 'node:path';
import which from 'which';

export const TARGET = 'wasm32-unknown-unknown';
const RUST = { least: 96, conda: '1.96.0' };
const CACHE = join(homedir(), '.cache', 'webgemm');
const [CONDA, TOOLS] = [join(CACHE, 'rust'), join(CACHE, 'tools')];

export async function run(program: string, args: string[], env: Record<string, string> = {}): Promise<void> {
  const [code, signal] = await once(
    spawn(program, args, { stdio: 'inherit', env: { ...process.env, ...env } }),
    'exit',
  );
  if (code !== 0) throw new Error(`${[program, ...args].join(' ')} failed with ${signal ?? `status ${code}`}.`);
}

const output = (program: string, ...args: string[]): string =>
  spawnSync(program, args, { encoding: 'utf8' }).stdout?.trim() ?? '';

const has = (program: string): boolean => which.sync(program, { nothrow: true }) !== null;

const rustIsRecent = (): boolean => Number(/^rustc 1\.(\d+)/.exec(output('rustc', '--version'))?.[1]) >= RUST.least;

function rustIsComplete(): boolean {
  const parts = [TARGET, 'src'].map((part) => join(output('rustc', '--print', 'sysroot'), 'lib', 'rustlib', part));
  return rustIsRecent() && parts.every((part) => existsSync(part));
}

export async function ensureRust(): Promise<void> {
  process.env.PATH = [join(TOOLS, 'bin'), join(CONDA, 'bin'), process.env.PATH].join(delimiter);
  if (rustIsRecent() && !rustIsComplete() && has('rustup')) {
    spawnSync('rustup', ['component', 'add', 'rust-src', `rust-std-${TARGET}`, 'clippy', 'rustfmt'], {
      stdio: 'inherit',
    });
  }
  if (!rustIsComplete() && has('micromamba')) {
    const packages = ['rust', 'rust-src', `rust-std-${TARGET}`].map((name) => `${name}=${RUST.conda}`);
    console.error(`Installing Rust ${RUST.conda} in ${CONDA}, once.`);
    await run('micromamba', ['create', '-qy', '-p', CONDA, '-c', 'conda-forge', ...packages, 'wasm-pack']);
  }
  if (!rustIsComplete()) {
    throw new Error(
      `The build needs Rust 1.${RUST.least} or later. Run \`rustup update\`, or install rustup or micromamba.`,
    );
  }
}

/** wasm-pack, and the test runner that it takes from wasm-bindgen's own programs. */
export async function ensureWasmPack(): Promise<void> {
  if (!has('wasm-pack')) await install('wasm-pack');
  // They must be of the same version as the crate.
  const version = /name = "wasm-bindgen"\s+version = "(.+)"/.exec(readFileSync('Cargo.lock', 'utf8'))![1]!;
  if (output('wasm-bindgen', '--version') !== `wasm-bindgen ${version}`) {
    // Its default feature is TLS, which it needs only for a remote WebDriver.
    await install('wasm-bindgen-cli', '--version', version, '--no-default-features');
  }
}

/** Unoptimised, since these take minutes to build and seconds to run. */
function install(...crate: string[]): Promise<void> {
  return run('cargo', ['install', ...crate, '--debug', '--force', '--root', TOOLS], {
    CARGO_PROFILE_DEV_DEBUG: 'false',
  });
}
