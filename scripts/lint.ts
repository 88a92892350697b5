// Runs the formatters, the linters and the type checker. It needs a finished build, whose types and WGSL they read.
import { ensureRust, run, TARGET } from './toolchain.js';

ensureRust();
run('npx', ['prettier', '--check', '.']);
run('npx', ['oxlint', '--deny-warnings']);
run('npx', ['tsc', '--project', 'js', '--noEmit', '--emitDeclarationOnly', 'false']);
run('npx', ['tsc']);
run('cargo', ['fmt', '--all', '--check']);

const clippy = (args: string[], env = {}) =>
  run('cargo', ['clippy', '--locked', '--all-targets', ...args, '--', '-Dwarnings'], env);
clippy(['--workspace', '--features=threads']);
// The bindings, the SIMD layer and the GPU back end exist only in wasm.
const simd = { RUSTFLAGS: '--cfg=web_sys_unstable_apis -Ctarget-feature=+simd128,+relaxed-simd' };
clippy(['--target', TARGET], simd);
clippy(['--target', TARGET, '--features=gpu'], simd);
