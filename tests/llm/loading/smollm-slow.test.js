// SmolLM2-135M-Instruct, from its own folder and converted to GGUF, against the recorded text of native llama.cpp.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { after, test } from 'node:test';
import { createContext } from 'webgemm';
import { loadModel } from 'webgemm/llm';
import { relativeError } from './agreement.js';
import { smollmFolder, smollmGguf } from './oracles/smollm-gguf.js';
import { sampleOf } from './seeded.js';

const { prompt, tokens, scores, quantized } = JSON.parse(
  readFileSync(new URL('oracles/smollm.json', import.meta.url), 'utf8'),
);
const folder = await smollmFolder();
const ctx = await createContext({ backend: 'wasm' });
after(() => ctx.dispose());

async function load(t, source) {
  const model = await loadModel(ctx, source, { contextLength: 128 });
  t.after(() => model.dispose());
  return model;
}

for (const [kind, sourceOf] of Object.entries({ folder: () => ({ folder }), 'GGUF file': () => smollmGguf(folder) })) {
  test(`its ${kind} gives llama.cpp's scores and greedy tokens`, async (t) => {
    const model = await load(t, await sourceOf());
    const error = relativeError(sampleOf(await model.logits(model.tokenize(prompt))), scores);
    assert.ok(error < 0.005, `the error is ${error}`);
    let text = '';
    for await (const piece of model.generate(prompt, { temperature: 0, maxTokens: tokens.length })) text += piece;
    assert.equal(text, model.detokenize(tokens));
  });
}

for (const [type, { native, widened }] of Object.entries(quantized)) {
  test(`as ${type}, it is at least as close as llama.cpp to the scores with no rounded activation`, async (t) => {
    const model = await load(t, await smollmGguf(folder, type));
    const error = relativeError(sampleOf(await model.logits(model.tokenize(prompt))), widened);
    assert.ok(error <= relativeError(native, widened), `the error is ${error}`);
  });
}

test('quantized to 8 bits as it loads, it stays close', async (t) => {
  const model = await load(t, { folder, bits: 8 });
  const error = relativeError(sampleOf(await model.logits(model.tokenize(prompt))), scores);
  assert.ok(error < 0.025, `the error is ${error}`);
});
