// Real models and real quantized weights, on both back ends, against native ONNX Runtime's outputs.
import assert from 'node:assert/strict';
import { readFile } from 'node:fs/promises';
import { relative } from 'node:path';
import { test } from 'node:test';
import { MODEL_CACHE, modelFile } from '../../scripts/models.ts';
import { assertAtMost, checkQuantizedLayers, cosineSimilarity, largestDifference } from './measures.js';
import { withPage } from './page.js';

const expected = JSON.parse(await readFile(new URL('expected.json', import.meta.url), 'utf8'));
const cached = async (repo, path) => relative(MODEL_CACHE, await modelFile(repo, path));
const MINILM = await cached('sentence-transformers/all-MiniLM-L6-v2', 'model.safetensors');
const MINILM_INT8 = await cached('Xenova/all-MiniLM-L6-v2', 'onnx/model_quantized.onnx');
const RESNET = await cached('timm/resnet18.a1_in1k', 'model.safetensors');

const LEAST_SIMILARITY = { 8: 0.998, 4: 0.92 };

for (const backend of ['wasm', 'webgpu']) {
  test(`real models on ${backend}`, (parent) =>
    withPage(backend, async (call) => {
      const { sequences, embeddings } = expected.minilm;

      await parent.test('MiniLM, in a padded batch and alone', async (t) => {
        const [padded, alone] = await call('minilm', MINILM, null, [sequences, sequences.slice(-1)]);
        const difference = largestDifference([...padded, ...alone].flat(), [...embeddings, embeddings.at(-1)].flat());
        t.diagnostic(`largest difference ${difference.toPrecision(2)}`);
        assertAtMost(difference, 1e-4, 'The difference');
      });

      for (const bits of [8, 4]) {
        await parent.test(`MiniLM with ${bits}-bit weights`, async (t) => {
          const [batch] = await call('minilm', MINILM, bits, [sequences]);
          const similarities = embeddings.map((embedding, i) => cosineSimilarity(batch[i], embedding));
          t.diagnostic(`cosine similarity ${similarities.map((value) => value.toFixed(5)).join(', ')}`);
          assert.ok(Math.min(...similarities) >= LEAST_SIMILARITY[bits], `${similarities} is too low`);
        });
      }

      await parent.test('ResNet-18', async (t) => {
        const { width, height, logits } = expected.resnet;
        const difference = largestDifference(await call('resnet', RESNET, width, height), logits);
        t.diagnostic(`largest difference ${difference.toPrecision(2)}`);
        assertAtMost(difference, 1e-3, 'The difference');
      });

      await parent.test("the published model's int8 weights", async (t) => {
        t.diagnostic(checkQuantizedLayers(expected.int8, await call('quantizedLayers', MINILM_INT8, expected.int8)));
      });

      await parent.test('disposing of the models leaves no tensor', async () => {
        assert.equal(await call('liveTensors'), 0);
      });
    }));
}
