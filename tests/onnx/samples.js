// Small exports of real architectures, with ONNX Runtime's outputs. This repository does not hold them.
// WEBGEMM_ONNX_SAMPLES names the folder of their archive, which makes them required. WEBGEMM_ONLY picks some by a pattern.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { existsSync, mkdtempSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { test } from 'node:test';
import { fileURLToPath } from 'node:url';
import { ctx, open } from './host.js';
import { assertOutputs, tensorsOf } from './stored.js';

const COUNT = 41;

const named = process.env.WEBGEMM_ONNX_SAMPLES;
const archive = join(named || fileURLToPath(new URL('../../../shared/onnx', import.meta.url)), 'models.tar.gz');
const skip = !named && !existsSync(archive) && `${archive} does not exist. Put its folder in WEBGEMM_ONNX_SAMPLES.`;

/** An output may be off by `bound` times its greatest magnitude. */
const toleranceOf = (bound) => (expected) => {
  const greatest = expected.reduce((most, value) => Math.max(most, Math.abs(value)), 0);
  return () => bound * greatest;
};

async function check(path) {
  const { bound, cases } = JSON.parse(readFileSync(path.replace(/onnx$/, 'json'), 'utf8'));
  const session = await open(path);
  try {
    for (const { inputs, outputs } of cases) {
      assertOutputs(await session.run(tensorsOf(inputs)), outputs, toleranceOf(bound));
    }
  } finally {
    await session.release();
  }
  assert.equal(ctx.memory().tensors, 0);
}

/** Tests the models whose files `pattern` matches. */
export function testSamples(pattern = /./) {
  const picked = new RegExp(process.env.WEBGEMM_ONLY ?? pattern);
  test(`the sample models agree with ONNX Runtime on ${ctx.backend}`, { skip }, async (t) => {
    const folder = mkdtempSync(join(tmpdir(), 'webgemm-samples-'));
    t.after(() => rmSync(folder, { recursive: true }));
    execFileSync('tar', ['-xzf', archive, '-C', folder]);
    const files = readdirSync(folder, { recursive: true }).filter((file) => file.endsWith('.onnx'));
    assert.equal(files.length, COUNT);
    for (const file of files.filter((each) => picked.test(each))) await t.test(file, () => check(join(folder, file)));
  });
}
