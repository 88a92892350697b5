// The benchmark of ONNX models times only outputs that agree, and counts no row on which the peer fell to its CPU.
import assert from 'node:assert/strict';
import { mkdtemp, readFile, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { test } from 'node:test';
import { QUICK } from '../bench/measure/timing.ts';
import { comparable, worstError } from '../bench/onnx/agreement.ts';
import { race } from '../bench/onnx/race.ts';
import { isInDoubt, onnxMarkdown } from '../bench/onnx/tables.ts';
import { script } from './script.js';

const bench = (...args) => script('bench/main.ts', '--onnx', ...args);

test('all agree on MiniLM, and the report prints the saved run', async (t) => {
  const folder = await mkdtemp(join(tmpdir(), 'webgemm-onnx-'));
  t.after(() => rm(folder, { recursive: true }));
  const json = join(folder, 'run.json');
  const printed = bench('--models', 'minilm', '--threads', '1', '--quick', '--json', json);
  const [{ models }] = JSON.parse(await readFile(json, 'utf8'));
  const timed = Object.entries(models[0].outcomes).filter(([, { ms, coldMs }]) => ms > 0 && coldMs > ms);
  assert.deepEqual(
    timed.map(([name]) => name),
    ['webgemm', 'onnxruntime', 'example'],
    printed,
  );
  assert.match(printed, /^\| MiniLM, 1x16 .*\dx \|.*\dx \|$/m);
  assert.ok(script('bench/report.ts', json).includes(printed.trim()));
});

test('wrong options and missing models are named', () => {
  assert.throws(() => script('bench/main.ts', '--exported', 'here'), /--exported applies to --onnx only/);
  assert.throws(() => bench('--peers', 'none'), /--peers applies to --llm only/);
  assert.throws(() => bench('--models', 'tiny'), /--onnx has the models minilm, .*; got 'tiny'/);
  assert.throws(() => bench('--node', '--models', 'vit', '--exported', 'nowhere'), /nowhere.*is missing/);
});

test('a wrong length or a NaN never agrees', () => {
  assert.equal(worstError([[1, 3]], [[1, 4]]), 0.25);
  assert.equal(worstError([[1]], [[1, 4]]), Infinity);
  assert.equal(worstError([[1], [NaN]], [[1], [4]]), NaN);
  assert.deepEqual([...comparable({ byLength: true }, Float32Array.of(1, NaN))], [NaN]);
});

/** A race on a GPU between entrants that only claim a time and an output. */
async function fakeRace(title, entrants) {
  function start() {
    let entrant;
    return {
      async openRealModel(name) {
        entrant = { output: 1, extraReads: 0, ...entrants[name] };
        return { coldMs: 10 * entrant.ms, samples: [[entrant.output]], description: 'fake' };
      },
      timeRealModel: async () => entrant.ms,
      realModelTraffic: async () => ({ dispatches: 9, extraReads: entrant.extraReads }),
      close() {},
    };
  }
  const field = { model: 'resnet', entrants: Object.keys(entrants), backend: 'webgpu', effort: QUICK };
  return { title, outcomes: await race({ start }, field) };
}

test("the mean is of the peer's best setting, without rows that disagree or fall back", async () => {
  const webgemm = { ms: 10 };
  const models = [
    await fakeRace('A', { webgemm, onnxruntime: { ms: 90 }, 'onnxruntime-capture': { ms: 80 } }),
    await fakeRace('B', { webgemm, onnxruntime: { ms: 20 } }),
    await fakeRace('C', { webgemm, onnxruntime: { ms: 900, extraReads: 3 } }),
    await fakeRace('D', { webgemm, onnxruntime: { ms: 900, output: 1.5 } }),
  ];
  const tables = onnxMarkdown({ backend: 'webgpu', models }).replaceAll(/ +/g, ' ');
  assert.ok(tables.includes('| Over onnxruntime-web | 2 | 4x | 2x (B) |'), tables);
  assert.ok(tables.includes('| C | 10 | 900 (CPU) |'), tables);
  assert.match(tables, /onnxruntime fails D: its outputs differ from webgemm's by 0.50/);
  assert.deepEqual(models.map(isInDoubt), [false, false, false, true]);
});
