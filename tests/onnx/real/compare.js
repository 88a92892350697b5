// Holds each real model to native ONNX Runtime's outputs. export.py makes those that are not published as ONNX.
// npx tsx tests/onnx/real/compare.js [pattern] [--backend webgpu] [--threads 2] [--exported FOLDER]
import { parseArgs } from 'node:util';
import { createContext } from 'webgemm';
import { REAL_MODELS } from '../../../bench/onnx/catalog.ts';
import { installDawn } from '../../dawn.js';
import { errorAgainstNative } from './native.js';

const text = (fallback) => ({ type: 'string', default: fallback });
const options = { backend: text('wasm'), threads: text('1'), exported: text() };
const { values, positionals } = parseArgs({ options, allowPositionals: true });
const { backend, threads, exported } = values;
const chosen = Object.entries(REAL_MODELS).filter(([name]) => new RegExp(positionals[0] ?? '').test(name));
if (chosen.length === 0) throw new Error(`No model matches. There are ${Object.keys(REAL_MODELS).join(', ')}.`);

if (backend === 'webgpu') await installDawn();
let failures = 0;
for (const [name, model] of chosen) {
  const ctx = await createContext(backend === 'wasm' ? { backend, threads: Number(threads) } : { backend });
  try {
    const error = await errorAgainstNative(ctx, model, exported);
    const summary = `error ${error.toExponential(1)} of ${model.bound}${model.byLength ? ', in its length' : ''}`;
    if (!(error <= model.bound)) throw new Error(summary);
    console.log(`ok   ${name}: ${summary}`);
  } catch (error) {
    failures++;
    console.log(`FAIL ${name}: ${error.message}`);
  }
  ctx.dispose();
}
console.log(`${failures} of ${chosen.length} failed`);
// Dawn keeps the process alive.
process.exit(failures > 0 ? 1 : 0);
