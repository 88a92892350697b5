// Transformers.js gives its usual results on webgemm, by each route.
import assert from 'node:assert/strict';
import { symlink } from 'node:fs/promises';
import { join } from 'node:path';
import { after, test } from 'node:test';
import { worstError } from '../../../bench/onnx/agreement.ts';
import { MODEL_CACHE, modelFile } from '../../../scripts/models.ts';
import { openRoutes } from './routes.js';
import { writeTinyDecoder } from './tiny-decoder.js';

const MINILM = 'Xenova/all-MiniLM-L6-v2';
const FILES = [
  'config.json',
  'tokenizer.json',
  'tokenizer_config.json',
  'onnx/model.onnx',
  'onnx/model_quantized.onnx',
];
await Promise.all(FILES.map((file) => modelFile(MINILM, file)));

const { models, aliasedFiles, usual, ours, close } = await openRoutes();
after(close);
await symlink(join(MODEL_CACHE, MINILM), join(models, 'minilm'));
await writeTinyDecoder(join(models, 'tiny'));

const EMBED = { scenario: 'embed', model: 'minilm' };
const GENERATE = { scenario: 'generate', model: 'tiny', tokens: 8, prompts: ['w5 w17 w80', 'w33 w2 w61'] };
const SMALL_GRAPHS = { scenario: 'smallGraphs' };
const [embedding, generated, smallResults] = [
  (await usual(EMBED)).result,
  (await usual(GENERATE)).result,
  (await usual(SMALL_GRAPHS)).result,
];

function assertClose(found, expected, bound, what) {
  const error = worstError([found], [expected]);
  assert.ok(error <= bound, `${what}: the error is ${error}, and ${bound} is allowed`);
}

for (const [route, play] of Object.entries(ours)) {
  test(`feature extraction with MiniLM, by ${route}`, async () => {
    assertClose((await play(EMBED)).result, embedding, 1e-5, 'embeddings');
  });

  test(`the library's own graphs, by ${route}`, async () => {
    const { result } = await play(SMALL_GRAPHS);
    for (const [name, { dims, data }] of Object.entries(smallResults)) {
      assert.deepEqual(result[name].dims, dims, name);
      assertClose(result[name].data, data, 1e-5, name);
    }
  });
}

const resident = { texts: generated.texts, caches: ['gpu-buffer'] };

test('the seeded decoder does not just repeat itself', () => {
  assert.ok(new Set(generated.texts[0].split(' ')).size > 6, generated.texts[0]);
});

for (const route of ['the hook under Node', 'the hook in a page']) {
  test(`generation keeps its cache resident, and leaves nothing behind, by ${route}`, async () => {
    assert.deepEqual(await ours[route](GENERATE), { result: resident, tensorsLeft: 0 });
  });
}

test("generation by the alias, whose cache is resident with device: 'webgpu'", async () => {
  const play = ours['the alias in a page'];
  assert.deepEqual((await play(GENERATE)).result.texts, generated.texts);
  assert.deepEqual((await play({ ...GENERATE, device: 'webgpu' })).result, resident);
});

test('by the alias, the 8-bit MiniLM that a page gets by default is close to the f32 one', async () => {
  const { result } = await ours['the alias in a page']({ ...EMBED, dtype: 'q8' });
  assertClose(result, embedding, 0.2, 'embeddings');
});

test('the alias leaves no onnxruntime package in the bundle', () => {
  assert.ok(aliasedFiles.some((file) => file.endsWith('transformers.web.js')));
  assert.deepEqual(
    aliasedFiles.filter((file) => /onnxruntime-(web|node)/.test(file)),
    [],
  );
});
