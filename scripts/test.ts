// Runs every test: Rust's natively, Rust's in Chromium, and the built package's.
import { readdirSync, writeFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { chromiumFlags, findProgram } from './browsers.js';
import { ensureRust, ensureWasmPack, run } from './toolchain.js';

/** It spends its time on one core, compiling shaders, so all the other tests run beside it. */
const SOFTWARE_GPU = 'tests/software-gpu.test.js';

const nodeTests = (files: string[]): Promise<void> =>
  run(process.execPath, ['--import=tsx', '--test', '--test-concurrency=1', '--test-reporter=spec', ...files]);

async function rustTests(): Promise<void> {
  // One package at a time: together they would unify their features, and CubeCL would be compiled again.
  for (const name of ['webgemm', 'webgemm-kernels']) await run('cargo', ['test', '--locked', '--package', name]);

  const capabilities = resolve('target/webdriver.json');
  const chrome = { binary: findProgram('chromium'), args: chromiumFlags(true) };
  writeFileSync(capabilities, JSON.stringify({ 'goog:chromeOptions': chrome }));
  const browser = ['--headless', '--chrome', '--chromedriver', findProgram('chromedriver'), '--mode', 'no-install'];
  await run('wasm-pack', ['test', ...browser, '--', '--locked', '--features=gpu', '--test=wasm'], {
    RUSTFLAGS: '--cfg=web_sys_unstable_apis -Ctarget-feature=+simd128,+relaxed-simd',
    WASM_BINDGEN_TEST_WEBDRIVER_JSON: capabilities,
    WASM_BINDGEN_TEST_TIMEOUT: '300',
  });
}

await ensureRust();
await ensureWasmPack();
// Now, since two installations cannot run at once.
for (const program of ['chromium', 'chromedriver', 'firefox'] as const) findProgram(program);

const others = readdirSync('tests', { recursive: true, encoding: 'utf8' })
  .map((file) => `tests/${file}`)
  .filter((file) => file.endsWith('.test.js') && !file.includes('node_modules') && file !== SOFTWARE_GPU);
const lanes = await Promise.allSettled([nodeTests([SOFTWARE_GPU]), rustTests().then(() => nodeTests(others))]);
for (const lane of lanes) if (lane.status === 'rejected') throw lane.reason;
