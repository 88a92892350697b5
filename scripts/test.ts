// Runs the main tests of the built package, in Node and Chromium. With `--slow`, it runs the rest, and Rust's.
import { readdirSync, writeFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { LEFT_OUT } from '../tests/conformance.js';
import { chromiumFlags, findProgram } from './browsers.js';
import { ensureRust, ensureWasmPack, run } from './toolchain.js';

/** With the build, these must stay under 20 minutes from nothing, on two cores. */
const MAIN = /^tests\/(contest|docs|examples|software-gpu|wasm|hosts\/(loading|node)|(llm|onnx)\/(?!.*-slow).*)\.test/;
/** These spend their time on one core, compiling shaders, so all the others run beside them. */
const SOFTWARE_GPU = /software-gpu/;

const nodeTests = (files: string[]): Promise<void> =>
  run(process.execPath, ['--import=tsx', '--test', '--test-concurrency=1', '--test-reporter=spec', ...files]);

async function rustTests(): Promise<void> {
  await ensureRust();
  // One package at a time: together they would unify their features, and CubeCL would be compiled again.
  for (const name of ['webgemm', 'webgemm-kernels']) await run('cargo', ['test', '--locked', '--package', name]);
  await run('cargo', ['test', '--locked', '--lib', '--features=loom', 'cpu::queue']);

  await ensureWasmPack();
  const capabilities = resolve('target/webdriver.json');
  const chrome = { binary: findProgram('chromium'), args: chromiumFlags(true) };
  writeFileSync(capabilities, JSON.stringify({ 'goog:chromeOptions': chrome }));
  const browser = ['--headless', '--chrome', '--chromedriver', findProgram('chromedriver'), '--mode', 'no-install'];
  await run('wasm-pack', ['test', ...browser, '--', '--locked', '--test=wasm'], {
    RUSTFLAGS: '--cfg=web_sys_unstable_apis -Ctarget-feature=+simd128,+relaxed-simd',
    WASM_BINDGEN_TEST_WEBDRIVER_JSON: capabilities,
    WASM_BINDGEN_TEST_TIMEOUT: '300',
  });
}

const slow = process.argv.includes('--slow');
// Now, since two installations cannot run at once.
for (const program of slow ? (['chromium', 'chromedriver', 'firefox'] as const) : (['chromium'] as const))
  findProgram(program);

const files = readdirSync('tests', { recursive: true, encoding: 'utf8' })
  .map((file) => `tests/${file}`)
  .filter((file) => file.endsWith('.test.js') && !file.includes('node_modules') && MAIN.test(file) !== slow);
const lanes = await Promise.allSettled([
  nodeTests(files.filter((file) => SOFTWARE_GPU.test(file))).finally(slow ? rustTests : undefined),
  nodeTests(files.filter((file) => !SOFTWARE_GPU.test(file))),
]);
if (LEFT_OUT) console.log(LEFT_OUT);
for (const lane of lanes) if (lane.status === 'rejected') throw lane.reason;
