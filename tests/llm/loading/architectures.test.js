// Each architecture, from GGUF and from a folder, against the recorded scores of llama.cpp and Transformers.
import assert from 'node:assert/strict';
import { after, test } from 'node:test';
import { createContext } from 'webgemm';
import { compareSeeded } from './agreement.js';
import { CASES } from './cases.js';

const ctx = await createContext({ backend: 'wasm', threads: 2 });
after(() => ctx.dispose());

for (const name of Object.keys(CASES)) {
  test(name, async () => {
    const { error, limit, leftBytes } = await compareSeeded(ctx, name);
    assert.ok(error <= limit, `the error is ${error}, over ${limit}`);
    assert.equal(leftBytes, 0);
  });
}
