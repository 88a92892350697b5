// A reply's text, its ends, and the checks of its arguments.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { byte, END, hashingModel, scriptedModel } from './fakes.js';
import { ctx, piecesOf, summaryOf, textOf, typedError } from './host.js';

async function reply(script, options) {
  const { model, tokens } = await scriptedModel(ctx, script);
  const generation = model.generate([1], options);
  const pieces = await piecesOf(generation);
  model.dispose();
  const { summary } = generation;
  assert.deepEqual(summary.tokens, tokens.slice(0, summary.tokens.length));
  return [pieces, summary.tokens.length, summary.reason];
}

const bytesOf = (text) => Array.from(new TextEncoder().encode(text), byte);

test('an end token ends the reply, and is no part of it', async () => {
  assert.deepEqual(await reply(['a', '▁b', END, 'c']), [['a', ' b'], 2, 'end']);
  assert.deepEqual(await reply([END]), [[], 0, 'end']);
  assert.deepEqual(await reply(['a', '<|im_end|>', 'c']), [['a'], 1, 'end']);
});

test('maxTokens ends it', async () => {
  assert.deepEqual(await reply(['a', 'b', 'c'], { maxTokens: 2 }), [['a', 'b'], 2, 'max-tokens']);
  assert.deepEqual(await reply(['a'], { maxTokens: 0 }), [[], 0, 'max-tokens']);
});

test('pieces are whole characters, even when the reply is cut within one', async () => {
  assert.deepEqual(await reply(bytesOf('é😀\ufeff')), [['é', '😀', '\ufeff'], 9, 'end']);
  assert.deepEqual(await reply(bytesOf('é😀'), { maxTokens: 4 }), [['é'], 4, 'max-tokens']);
});

test('stop strings are found within tokens and across them, and left out', async () => {
  for (const [script, stop, expected] of [
    [['ab', 'cd', 'ef'], ['c'], [['ab'], 2, 'stop']],
    [['ab', 'cd', 'ef', 'g'], ['bcde'], [['a'], 3, 'stop']],
    [
      ['ab', 'cd'],
      ['d', 'bc'],
      [['a'], 2, 'stop'],
    ],
    [['a', 'a', 'a', 'b'], ['aab'], [['a'], 4, 'stop']],
    [['ab', 'cd', 'ef'], ['bcdx'], [['a', 'bcdef'], 3, 'end']],
    [['ab', 'c'], ['bcd'], [['a', 'bc'], 2, 'end']],
    [['ab'], ['ab'], [[], 1, 'stop']],
    [bytesOf('😀😁😂'), ['😁😂'], [['😀'], 12, 'stop']],
  ])
    assert.deepEqual(await reply(script, { stop }), expected, `${script} until ${stop}`);
  assert.deepEqual(await reply(['ab', 'c'], { stop: ['bc'], maxTokens: 1 }), [['ab'], 1, 'max-tokens']);
  assert.deepEqual(await reply(['ab', 'c'], { stop: ['bc'], maxTokens: 2 }), [['a'], 2, 'stop']);
});

test('a string gets the first token, and tokens do not', async () => {
  const { model } = await scriptedModel(ctx, [], { add_bos_token: true });
  const lengthOf = async (prompt) => (await summaryOf(model.generate(prompt))).promptTokens;
  assert.deepEqual([await lengthOf('ab'), await lengthOf(model.tokenize('ab')), await lengthOf('')], [3, 2, 1]);
  model.dispose();
});

test("SentencePiece's first space is kept where the reply goes on from a prompt, and not in a chat", async () => {
  const { model } = await scriptedModel(ctx, ['▁a', '▁b'], { add_space_prefix: true });
  assert.equal(await textOf(model.generate([1])), ' a b');
  assert.equal(await textOf(model.chat([{ role: 'user', content: '' }])), 'a b');
  model.dispose();
});

test('a reply ends when the context is full, and a prompt past it is refused with both lengths', async () => {
  const { model } = await hashingModel(ctx, 10);
  for (const length of [1, 9, 10]) {
    const { tokens, reason } = await summaryOf(model.generate(Array(length).fill(3)));
    assert.deepEqual([tokens.length, reason], [10 - length, 'context-full']);
  }
  assert.equal((await model.logits(Array(10).fill(3))).length, 50);
  const tooLong = typedError('too-large', /has 11 tokens, over the context length of 10/);
  assert.throws(() => model.generate(Array(11).fill(3)), tooLong);
  assert.throws(() => model.generate('x'.repeat(11)), tooLong);
  assert.throws(() => model.chat([{ role: 'user', content: 'x'.repeat(10) }]), tooLong);
  await assert.rejects(model.logits(Array(11).fill(3)), tooLong);
  model.dispose();
});

const BAD_OPTIONS = {
  maxTokens: [-1, 1.5, NaN, '3', null],
  temperature: [-0.1, NaN, Infinity, '1'],
  topK: [-1, 2.5, NaN, true],
  topP: [-0.1, 1.1, NaN],
  minP: [-0.1, 1.1, NaN],
  repetitionPenalty: [0, -1, Infinity, NaN],
  seed: [0.5, NaN, 2 ** 53, 1n],
  stop: ['a', [''], [1], ['\ud83d'], Array(1)],
  signal: [{}, new AbortController(), null],
  top_k: [1],
};

test('each bad argument is refused by name at the call, and runs nothing', async () => {
  const { model, decoder } = await hashingModel(ctx);
  const naming = (name) => typedError('invalid-argument', new RegExp(name.replaceAll(/[[\]]/g, '\\$&')));
  const messages = [{ role: 'user', content: 'a' }];
  for (const [name, values] of Object.entries(BAD_OPTIONS)) {
    for (const value of values) {
      assert.throws(() => model.generate([1], { [name]: value }), naming(name));
      assert.throws(() => model.chat(messages, { [name]: value }), naming(name));
    }
  }
  assert.throws(() => model.generate([1], 5), naming('options is 5'));
  for (const prompt of [undefined, 5, '', [], [50], [-1], [0.5], ['1'], Array(2)]) {
    assert.throws(() => model.generate(prompt), naming('prompt'));
    await assert.rejects(model.logits(prompt), naming('tokens'));
  }
  for (const [given, name] of [
    ['hi', 'messages is'],
    [[], 'messages is'],
    [['hi'], 'messages[0] is'],
    [[...messages, { content: 'a' }], 'messages[1].role'],
    [[{ role: 'user', content: [] }], 'messages[0].content'],
  ])
    assert.throws(() => model.chat(given), naming(name));
  assert.throws(() => model.tokenize(5), naming('text is 5'));
  assert.throws(() => model.detokenize([1, 50]), naming('tokens[1] is 50'));
  assert.deepEqual([model.tokenize(''), model.detokenize([]), decoder.calls], [[], '', []]);
  model.dispose();
});
