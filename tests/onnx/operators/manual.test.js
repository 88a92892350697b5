import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { test } from 'node:test';

test("the manual's table of operators is the product's", () => {
  const args = ['--import=tsx', 'scripts/onnx-operators.ts', '--check'];
  const { status, stderr } = spawnSync(process.execPath, args, { cwd: new URL('../../..', import.meta.url) });
  assert.equal(status, 0, String(stderr));
});
