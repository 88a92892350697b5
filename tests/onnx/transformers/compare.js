// Holds Transformers.js's pipelines on the exported models to their results on onnxruntime-node, by each route.
// It needs espeak-ng, and the models of ../real/export.py. A pattern picks some by model and route.
// npx tsx tests/onnx/transformers/compare.js [pattern] [--exported FOLDER]
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { symlink } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { parseArgs } from 'node:util';
import { EXPORTED } from '../../../bench/onnx/files.ts';
import { openRoutes } from './routes.js';

const SCORE_BOUND = 1e-4;
const WHISPER_RATE = 16_000;

function spoken(sentence) {
  const wave = execFileSync('espeak-ng', ['--stdout', '-v', 'en-us', '-s', '140', sentence]);
  const [header, stride] = [44, wave.readUInt32LE(24) / WHISPER_RATE];
  const length = Math.floor((wave.length - header) / 2 / stride);
  return Array.from({ length }, (_, i) => wave.readInt16LE(header + 2 * Math.floor(i * stride)) / 2 ** 15);
}

const CASES = {
  'distilbert-base-uncased-finetuned-sst-2-english': { scenario: 'classifyText' },
  'resnet-50': { scenario: 'classifyImage', side: 256 },
  'vit-base-patch16-224': { scenario: 'classifyImage', side: 224 },
  'whisper-tiny': { scenario: 'transcribe', sound: spoken('Good morning. The weather is very nice today.') },
  'SmolLM2-135M-Instruct': {
    scenario: 'generate',
    tokens: 20,
    prompts: ['The three largest cities of France are'],
  },
};

/** Throws if they differ, and else says what was found. */
function compare(found, expected) {
  if (expected.texts) {
    assert.deepEqual(found.texts, expected.texts);
    return `${JSON.stringify(found.texts)}, with its cache in ${found.caches}`;
  }
  const labelsOf = (classes) => classes.map(({ label }) => label);
  assert.deepEqual(labelsOf(found), labelsOf(expected));
  const error = Math.max(...found.map(({ score }, i) => Math.abs(score - expected[i].score)));
  assert.ok(error <= SCORE_BOUND, `a score is off by ${error}`);
  return `'${found[0].label}', with scores within ${error.toExponential(1)}`;
}

const options = { exported: { type: 'string', default: EXPORTED } };
const { values, positionals } = parseArgs({ options, allowPositionals: true });
const pattern = new RegExp(positionals[0] ?? '');
const { models, usual, ours, close } = await openRoutes();
try {
  for (const [model, settings] of Object.entries(CASES)) {
    const routes = Object.keys(ours).filter((route) => pattern.test(`${model}, by ${route}`));
    if (routes.length === 0) continue;
    await symlink(resolve(values.exported, model), join(models, model));
    const expected = await usual({ model, ...settings });
    for (const route of routes) {
      try {
        const { result, tensorsLeft = 0 } = await ours[route]({ model, ...settings });
        const summary = compare(result, expected.result);
        assert.equal(tensorsLeft, 0, `it left ${tensorsLeft} tensors on its context`);
        console.log(`ok   ${model}, by ${route}: ${summary}`);
      } catch (error) {
        process.exitCode = 1;
        console.log(`FAIL ${model}, by ${route}: ${error.message.slice(0, 2000)}`);
      }
    }
  }
} finally {
  await close();
}
