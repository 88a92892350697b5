// Runs the seeded models on Chrome's WebGPU under Node, with and without `baseline`. A pattern picks some by name:
// node tests/llm/loading/on-dawn.js [pattern]
import { createContext } from '../../../pkg/index.js';
import { installDawn } from '../../dawn.js';
import { compareSeeded } from './agreement.js';
import { CASES } from './cases.js';

await installDawn();

const pattern = new RegExp(process.argv[2] ?? '');
let failures = 0;
for (const baseline of [false, true]) {
  const ctx = await createContext({ backend: 'webgpu', gpu: { baseline } });
  console.log(`${ctx.info.adapter}${baseline ? ', baseline' : ''}`);
  for (const name of Object.keys(CASES).filter((each) => pattern.test(each))) {
    try {
      const { error, limit, leftBytes } = await compareSeeded(ctx, name);
      const summary = `error ${error.toPrecision(2)} of ${limit}, ${leftBytes} bytes left`;
      if (!(error <= limit) || leftBytes !== 0) throw new Error(summary);
      console.log(`  ok   ${name}: ${summary}`);
    } catch (error) {
      failures++;
      console.log(`  FAIL ${name}: ${error.message}`);
    }
  }
  ctx.dispose();
}
console.log(`${failures} failed`);
// Dawn keeps the process alive.
process.exit(failures > 0 ? 1 : 0);
