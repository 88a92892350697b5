// A chat with SmolLM2-135M-Instruct, against the replies and counts of llama-server on its F16 file.
// WEBGEMM_SMOLLM may name a GGUF file of it, for a host that cannot fetch its folder.
import assert from 'node:assert/strict';
import { after, test } from 'node:test';
import { loadModel } from 'webgemm/llm';
import { smollmFolder } from '../loading/oracles/smollm-gguf.js';
import { ctx, piecesOf, textOf } from './host.js';

const model = await loadModel(ctx, process.env.WEBGEMM_SMOLLM ?? { folder: await smollmFolder() }, {
  contextLength: 128,
});
after(() => model.dispose());

const user = (content) => ({ role: 'user', content });

test('it answers as llama.cpp does, and its second turn reuses the first', async () => {
  const messages = [];
  for (const [question, answer, promptTokens, reusedTokens] of [
    ['What is the capital of France?', 'The capital of France is Paris.', 37, 0],
    ['And of Italy?', 'The capital of Italy is Rome.', 59, 44],
  ]) {
    messages.push(user(question));
    const reply = model.chat(messages, { temperature: 0 });
    assert.equal(await textOf(reply), answer);
    assert.deepEqual(reply.summary, { tokens: model.tokenize(answer), promptTokens, reusedTokens, reason: 'end' });
    messages.push({ role: 'assistant', content: answer });
  }
});

test('it stops at a string', async () => {
  const reply = model.chat([user('What is the capital of France?')], { temperature: 0, stop: ['ce is'] });
  assert.deepEqual([await textOf(reply), reply.summary.reason], ['The capital of Fran', 'stop']);
});

test('a character of several tokens comes whole', async () => {
  const count = model.tokenize('🦙').length;
  const reply = model.generate('🦙'.repeat(8), { temperature: 0, maxTokens: 2 * count + 1 });
  assert.ok(count > 1);
  assert.deepEqual(await piecesOf(reply), ['🦙', '🦙']);
});
