// Runs every test: Rust's natively, Rust's in Chromium, then the built package's.
import { readdirSync, writeFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { chromiumFlags, findProgram } from './browsers.js';
import { ensureRust, ensureWasmPack, run } from './toolchain.js';

ensureRust();
ensureWasmPack();
// One package at a time: together they would unify their features, and CubeCL would be compiled again.
for (const name of ['webgemm', 'webgemm-kernels']) run('cargo', ['test', '--locked', '--package', name]);

const capabilities = resolve('target/webdriver.json');
const chrome = { binary: findProgram('chromium'), args: chromiumFlags(true) };
writeFileSync(capabilities, JSON.stringify({ 'goog:chromeOptions': chrome }));
const driver = ['--chromedriver', findProgram('chromedriver')];
run(
  'wasm-pack',
  [
    'test',
    '--headless',
    '--chrome',
    ...driver,
    '--mode',
    'no-install',
    '--',
    '--locked',
    '--features=gpu',
    '--test=wasm',
  ],
  {
    RUSTFLAGS: '--cfg=web_sys_unstable_apis -Ctarget-feature=+simd128,+relaxed-simd',
    WASM_BINDGEN_TEST_WEBDRIVER_JSON: capabilities,
    WASM_BINDGEN_TEST_TIMEOUT: '300',
  },
);

const files = readdirSync('tests', { recursive: true, encoding: 'utf8' })
  .filter((file) => file.endsWith('.test.js') && !file.includes('node_modules'))
  .map((file) => `tests/${file}`);
run(process.execPath, ['--import=tsx', '--test', '--test-concurrency=1', '--test-reporter=spec', ...files]);
