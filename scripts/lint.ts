// Runs the formatters, the linters and the type checker. It needs a finished build, whose types and WGSL they read.
import { ensureRust, run, TARGET } from './toolchain.js';

async function checkScripts(): Promise<void> {
  await run('npx', ['prettier', '--check', '.']);
  await run('npx', ['oxlint', '--deny-warnings']);
  await run('npx', ['tsc', '--project', 'js', '--noEmit', '--emitDeclarationOnly', 'false']);
  await run('npx', ['tsc']);
}

async function checkRust(): Promise<void> {
  await run('cargo', ['fmt', '--all', '--check']);
  // As part of building the tests, Clippy uses the dependencies as they are compiled. `cargo clippy` would check them anew.
  const driver = { RUSTC_WORKSPACE_WRAPPER: 'clippy-driver', CLIPPY_ARGS: '-Dwarnings' };
  const clippy = (args: string[], env = {}) =>
    run('cargo', ['test', '--no-run', '--locked', ...args], { ...driver, ...env });
  await clippy(['--package=webgemm-kernels']);
  await clippy(['--package=webgemm-bindgen', '--target-dir=target/bindgen']);
  await clippy(['--package=webgemm-abi', '--target-dir=target/abi']);
  await clippy(['--features=threads']);
  // The bindings, the SIMD layer and the GPU back end exist only in wasm.
  const simd = { RUSTFLAGS: '--cfg=web_sys_unstable_apis -Ctarget-feature=+simd128,+relaxed-simd' };
  await clippy(['--target', TARGET, '--features=threads'], simd);
  await clippy(['--target', TARGET, '--features=gpu'], simd);
}

await ensureRust();
await Promise.all([checkScripts(), checkRust()]);
