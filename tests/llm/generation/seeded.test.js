// Generation with a real decoder, on a small model with seeded weights.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { WebGemmError } from 'webgemm';
import { loadModel } from 'webgemm/llm';
import { CASES } from '../loading/cases.js';
import { ggufFile } from '../loading/seeded.js';
import { ctx, openContext, summaryOf, tokensOf } from './host.js';

const FILE = ggufFile(CASES.qwen2);
const PROMPT = [1, 20, 30, 40, 50];

const SETTINGS = [
  { temperature: 0 },
  { seed: 1 },
  { seed: 1, topK: 0, topP: 1, minP: 0.01 },
  { seed: 1, topK: 0, repetitionPenalty: 1.3 },
];

async function load(t, context = ctx) {
  const model = await loadModel(context, FILE, { contextLength: 200 });
  t.after(() => model.dispose());
  return model;
}

test('each greedy token has the best of the scores that logits gives', async (t) => {
  const model = await load(t);
  const tokens = await tokensOf(model.generate(PROMPT, { temperature: 0, maxTokens: 12 }));
  assert.equal(tokens.length, 12);
  for (const [i, token] of tokens.entries()) {
    const scores = await model.logits([...PROMPT, ...tokens.slice(0, i)]);
    assert.ok(scores[token] > Math.max(...scores) - 0.01, `token ${i}`);
  }
});

test('a reply fills the context, and the model then starts over', async (t) => {
  const model = await load(t);
  const prompt = Array.from({ length: 195 }, (_, i) => 3 + i);
  const [first, second] = [model.generate(prompt, { temperature: 0 }), model.generate(prompt, { temperature: 0 })];
  const { tokens, reason } = await summaryOf(first);
  assert.deepEqual([tokens.length, reason], [5, 'context-full']);
  assert.deepEqual(await summaryOf(second), { tokens, reason, promptTokens: 195, reusedTokens: 194 });
});

test('replies leave no tensor behind, and the model leaves no byte', async (t) => {
  const empty = ctx.memory();
  const model = await load(t);
  const { tensors } = ctx.memory();
  for (const options of SETTINGS) {
    await tokensOf(model.generate(PROMPT, { ...options, maxTokens: 4 }));
    for await (const _ of model.generate(PROMPT, options)) break;
    assert.equal(ctx.memory().tensors, tensors);
  }
  await model.generate(PROMPT)[Symbol.asyncIterator]().next();
  model.dispose();
  // On a GPU, each token that was on its way holds its bytes until it arrives, as this later read does.
  await ctx.scope(() => [ctx.full([], 0).item()])[0];
  assert.deepEqual([ctx.memory().tensors, ctx.memory().bytes], [empty.tensors, empty.bytes]);
});

test("its errors are of the core's class", async (t) => {
  const model = await load(t);
  assert.throws(() => model.generate(PROMPT, { topP: 2 }), WebGemmError);
  assert.throws(() => model.chat([{ role: 'user', content: 'a' }]), WebGemmError);
});

if (ctx.backend === 'webgpu') {
  test('no pipeline is compiled once a reply has begun', async (t) => {
    const fresh = await openContext();
    const model = await load(t, fresh);
    t.after(() => fresh.dispose());
    const spies = ['createComputePipeline', 'createComputePipelineAsync'].map((name) =>
      t.mock.method(fresh.gpuDevice, name),
    );
    const counts = () => spies.map(({ mock }) => mock.callCount());
    for (const options of SETTINGS) {
      const [blocking] = counts();
      let atFirstPiece;
      const generation = model.generate(PROMPT, { ...options, maxTokens: 150 });
      for await (const _ of generation) atFirstPiece ??= counts();
      assert.ok(generation.summary.tokens.length > 8 && atFirstPiece[1] > 0);
      assert.deepEqual(counts(), atFirstPiece, JSON.stringify(options));
      // Steps are queued before the first piece too. After the first prompt, only a sampler can need a new pipeline.
      if (options !== SETTINGS[0]) assert.equal(atFirstPiece[0], blocking, JSON.stringify(options));
    }
  });
}
