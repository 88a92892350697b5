// The benchmark of language models gives every library the same model, and never times tokens that disagree.
import assert from 'node:assert/strict';
import { mkdtemp, readFile, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { test } from 'node:test';
import { createContext, embedding } from 'webgemm';
import { shortfall } from '../bench/llm/engines/meter.ts';
import { dequantize, quantize } from '../bench/llm/models/blocks.ts';
import { MODELS } from '../bench/llm/models/catalog.ts';
import { Race } from '../bench/llm/race.ts';
import { llmRows } from '../bench/llm/rows.ts';
import { isSuspect, llmMarkdown } from '../bench/llm/tables.ts';
import { QUICK } from '../bench/measure/timing.ts';
import { randomFloats, seededRandom } from '../bench/workloads/random.ts';
import { script } from './script.js';

test('every library agrees on a seeded model, and the report prints the saved run', async (t) => {
  const folder = await mkdtemp(join(tmpdir(), 'webgemm-llm-'));
  t.after(() => rm(folder, { recursive: true }));
  const json = join(folder, 'run.json');
  const printed = script('bench/main.ts', '--llm', '--models', 'tiny', '--threads', '1', '--quick', '--json', json);
  const [{ results }] = JSON.parse(await readFile(json, 'utf8'));
  const timed = results.map(({ outcomes }) => Object.keys(outcomes).filter((name) => outcomes[name].ms > 0));
  const all = ['webgemm', 'onnxruntime-int8', 'wllama'];
  assert.deepEqual(timed, [all, all, all, all.slice(0, 2)], printed);
  assert.match(printed, /^\| Tiny Q4_0, decode at 2048 .*\dx \|.*\dx \|$/m);
  assert.ok(script('bench/report.ts', json).includes(printed.trim()));
});

test('options that would be ignored are refused', () => {
  assert.throws(() => script('bench/main.ts', '--models', 'tiny'), /--models applies to --llm or --onnx only/);
  assert.throws(() => script('bench/main.ts', '--llm', '--peers', 'onnxruntime-f16'), /does not run on wasm/);
  assert.throws(() => script('bench/main.ts', '--llm', '--only', 'nothing'), /no row matches/);
});

test('quantized blocks hold their values, as webgemm reads them too', async () => {
  const ctx = await createContext({ backend: 'wasm', threads: 1 });
  const values = randomFloats(3 * 64, 1, seededRandom(1)).fill(0, 0, 32);
  for (const [type, step] of Object.entries({ Q4_0: 1 / 8, Q8_0: 1 / 127 })) {
    const matrix = quantize(values, 64, type);
    const kept = await embedding(ctx.weights({ format: 'gguf', ...matrix }), [0, 1, 2]).data();
    assert.ok(
      dequantize(matrix).every((value, i) => value === kept[i] && Math.abs(value - values[i]) <= step),
      type,
    );
  }
  ctx.dispose();
});

test('tokens that disagree, and a fall-back to the CPU, get no time', async () => {
  // Token 0 is the best, and token 1 nearly ties with it.
  const scores = Float32Array.of(4, 3.99, 0, 0, 0, 0, 0, 0);
  const engines = {
    webgemm: { token: 0, ms: 100 },
    'onnxruntime-f16': { token: 1, ms: 400 },
    'onnxruntime-f32': { token: 2, ms: 1 },
    wllama: { token: 0, ms: 1, dispatches: 0 },
  };
  function start() {
    let engine;
    const reply = async () => ({ ms: engine.ms, output: Array(20).fill(engine.token) });
    return {
      openEngine: (name) => ((engine = engines[name]), reply()),
      prefill: reply,
      decode: reply,
      dispatchesOfToken: async () => engine.dispatches ?? 9,
      shortfalls: async (_, tokens) => tokens.map((token) => shortfall(scores, token)),
    };
  }
  const race = new Race({ model: MODELS.tiny.make(), engines: Object.keys(engines), onGpu: true, effort: QUICK });
  await race.open({ start });
  const [row] = llmRows('webgpu', /at 128/);
  const result = { model: 'M', row, outcomes: await race.run(row) };

  const tables = llmMarkdown({ backend: 'webgpu', libraries: {}, results: [result] }).replaceAll(/ +/g, ' ');
  assert.ok(tables.includes('| M, decode at 128 | 1,280 | 320 | fails | fails | 4x |'), tables);
  assert.ok(tables.includes('| M, decode at 128 | 16 of 16 | 0 of 16 |'), tables);
  assert.match(tables, /f32 fails M, decode at 128: its tokens .* disagree/);
  assert.match(tables, /wllama fails M, decode at 128: it fell back to the CPU/);
  assert.ok(isSuspect(result));
});
