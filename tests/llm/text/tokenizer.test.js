// The tokenizers, against what llama-tokenize gave for the same vocabularies.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { test } from 'node:test';
import { setImmediate as nextTask } from 'node:timers/promises';
import { textOfFolder, textOfGguf } from '../../../js/llm/text/index.ts';
import { FAMILY_NAMES } from '../../../js/llm/text/splitters.ts';
import { modelFile } from '../../../scripts/models.ts';
import { codecOf, EXPECTED } from './codecs.js';
import { hashOf } from './recording.js';
import { TEXTS } from './texts.js';
import { SENTENCE_PIECE, vocabularyNamed } from './vocabularies.js';

function assertAgrees(codec, { texts, ends, first }) {
  const hashes = texts.split(' ');
  assert.equal(hashes.length, TEXTS.length);
  TEXTS.forEach((text, i) => assert.equal(hashOf(codec.tokenize(text)), hashes[i], JSON.stringify(text)));
  assert.equal([...codec.ends].toSorted((a, b) => a - b).join(' '), ends);
  assert.equal(codec.tokenizePrompt('').join(' '), first);
}

test("each family's tokens, end tokens and first token are llama.cpp's", async (t) => {
  for (const name of [...FAMILY_NAMES, ...Object.keys(SENTENCE_PIECE)])
    await t.test(name, async () => assertAgrees(await codecOf(name), EXPECTED[name]));
});

test('the recorded tokens tell the families apart', async () => {
  const names = ['default', 'gpt-2', 'smollm', 'llama-bpe', 'dbrx', 'qwen2', 'tekken', 'gpt-4o', 'deepseek-coder'];
  assert.equal(new Set(names.map((name) => EXPECTED[name].texts)).size, names.length);
});

test("SmolLM2's folder gives the tokens of its GGUF file", async () => {
  const json = async (name) => JSON.parse(readFileSync(await modelFile('HuggingFaceTB/SmolLM2-135M-Instruct', name)));
  const [tokenizer, tokenizerConfig] = [await json('tokenizer.json'), await json('tokenizer_config.json')];
  assertAgrees(
    await textOfFolder('m', { tokenizer, tokenizerConfig, config: await json('config.json') }),
    EXPECTED.SmolLM2,
  );
});

test('text comes back from its tokens, and a stream of it has only whole characters', async () => {
  for (const codec of [await codecOf('qwen2'), await codecOf('llama-2'), await codecOf('gemma-3')]) {
    // SentencePiece cannot tell ▁ from a space, and puts another space after an added token.
    for (const text of TEXTS.filter((each) => !/▁|<think>/.test(each))) {
      const [tokens, stream] = [codec.tokenize(text), codec.stream(true)];
      const pieces = tokens.map((token) => stream.push(token));
      assert.equal(codec.detokenize(tokens), text);
      assert.equal(pieces.join(''), text);
      assert.ok(pieces.every((piece) => piece.isWellFormed()));
    }
  }
});

test('special tokens are spelled out, unused ones are nothing, and broken characters are U+FFFD', async () => {
  const codec = await codecOf('llama-2');
  const unused = vocabularyNamed('llama-2')['tokenizer.ggml.tokens'].indexOf('[PAD99]');
  assert.equal(codec.detokenize([1, unused, 1e6, ...codec.tokenize('a'), 2]), '<s> a</s>');
  assert.equal(codec.detokenize(codec.tokenize('a😀').slice(0, -1)), 'a\ufffd');
  assert.deepEqual(codec.tokenize('a\ud83d'), codec.tokenize('a\ufffd'));
});

const gguf = (model, fields) =>
  textOfGguf(
    'm.gguf',
    new Map(Object.entries({ model, ...fields }).map(([key, value]) => [`tokenizer.ggml.${key}`, value])),
  );

test('no merge leads to a special token', async () => {
  const codec = await gguf('llama', {
    tokens: ['<unk>', '<s>', '</s>', '<', 's', '>', '<s', '▁'],
    token_type: [2, 3, 3, 1, 1, 1, 1, 1],
  });
  assert.deepEqual(codec.tokenize('<s>?'), [7, 6, 5, 0]);
});

test('a GGUF tokenizer that is unknown or broken is refused by name', async () => {
  const tokens = ['a', 'b'];
  for (const [model, fields, message] of [
    ['bert', { tokens }, /^m.gguf gives tokenizer.ggml.model as 'bert'/],
    [undefined, { tokens }, /^m.gguf lacks tokenizer.ggml.model/],
    ['gpt2', { tokens, merges: [], pre: 'kimi-k2' }, /tokenizer.ggml.pre as 'kimi-k2'.*qwen2/],
    ['gpt2', { tokens }, /lacks tokenizer.ggml.merges/],
    ['llama', {}, /lacks tokenizer.ggml.tokens/],
    ['llama', { tokens: [1, 2] }, /tokenizer.ggml.tokens as \[1, 2\]/],
    ['llama', { tokens, scores: [0] }, /tokenizer.ggml.scores as \[0\], but it must be a list of 2 numbers/],
    ['llama', { tokens, add_bos_token: 'yes' }, /tokenizer.ggml.add_bos_token as 'yes'/],
  ])
    await assert.rejects(gguf(model, fields), { name: 'WebGemmError', code: 'load-failed', message });
});

/** A tokenizer.json in the style of Llama 2's. */
const PIECES = {
  model: {
    type: 'BPE',
    vocab: { '<unk>': 0, '<s>': 1, '</s>': 2, '▁': 3, a: 4, b: 5, '▁a': 6, 'a▁': 7, '<0xC3>': 8, '<0xA9>': 9 },
    merges: ['a ▁', ['▁', 'a']],
    unk_token: '<unk>',
    byte_fallback: true,
  },
  added_tokens: [
    ...['<unk>', '<s>', '</s>'].map((content, id) => ({ id, content, special: true })),
    { id: 10, content: '<x>', lstrip: true, rstrip: true },
  ],
  post_processor: { type: 'TemplateProcessing', single: [{ SpecialToken: { id: '<s>' } }, { Sequence: { id: 'A' } }] },
};

test("a folder's SentencePiece follows its normalizer and pre-tokenizer", async () => {
  const normalizers = [
    { type: 'Prepend', prepend: '▁' },
    { type: 'Replace', pattern: { String: ' ' }, content: '▁' },
  ];
  const metaspace = (split) => ({
    pre_tokenizer: { type: 'Metaspace', replacement: '▁', prepend_scheme: 'first', split },
  });
  for (const [parts, expected] of [
    [{ normalizer: { type: 'Sequence', normalizers } }, [3, 7, 4, 8, 9, 0, 10, 3, 5]],
    [metaspace(false), [3, 7, 4, 8, 9, 0, 10, 5]],
    [metaspace(true), [6, 6, 8, 9, 0, 10, 5]],
  ]) {
    const codec = await textOfFolder('m', { tokenizer: { ...PIECES, ...parts } });
    assert.deepEqual(codec.tokenize('a aé? <x> b'), expected);
    assert.equal(codec.detokenize(codec.tokenize('a bé')), 'a bé');
  }
});

test("runs of ▁ that are added tokens, as Gemma's are, give the tokens and the text of Python's tokenizers", async () => {
  const vocab = { '<unk>': 0, '▁': 1, a: 2, b: 3, '▁▁': 4, '▁▁▁▁': 5, '▁b': 6 };
  const model = { type: 'BPE', unk_token: '<unk>', vocab, merges: ['▁ b', '▁ ▁', '▁▁ ▁▁'] };
  const replace = { type: 'Replace', pattern: { String: ' ' }, content: '▁' };
  const prepend = { type: 'Sequence', normalizers: [{ type: 'Prepend', prepend: '▁' }, replace] };
  const texts = ['a    b', '  a   b', 'a▁▁b'];
  // From version 0.23.3. Only the last text does not come back as it was.
  for (const [normalizer, normalized, expected, last] of [
    [replace, false, ['2,4,1,6', '4,2,4,6', '2,4,3'], 'a  b'],
    [replace, true, ['2,5,3', '4,2,4,6', '2,4,3'], 'a  b'],
    [prepend, false, ['1,2,4,1,6', '4,1,2,4,6', '1,2,4,6'], 'a   b'],
    [prepend, true, ['1,2,4,6', '4,2,4,3', '1,2,1,6'], 'a  b'],
  ]) {
    const added_tokens = ['▁▁', '▁▁▁▁'].map((content) => ({ id: vocab[content], content, normalized }));
    const codec = await textOfFolder('m', { tokenizer: { model, normalizer, added_tokens } });
    const tokens = texts.map(codec.tokenize);
    assert.deepEqual(tokens.map(String), expected);
    assert.deepEqual(tokens.map(codec.detokenize), texts.with(-1, last));
  }
});

test("a folder's settings give its first token, its end tokens and its template", async () => {
  const codecWith = (files) => textOfFolder('m', { tokenizer: PIECES, ...files });
  assert.deepEqual((await codecWith({})).tokenizePrompt('b'), [1, 5]);
  assert.deepEqual((await codecWith({ tokenizerConfig: { add_bos_token: false } })).tokenizePrompt('b'), [5]);
  const { ends } = await codecWith({
    tokenizerConfig: { eos_token: { content: '<x>' } },
    config: { eos_token_id: 4 },
    generationConfig: { eos_token_id: [5, 6] },
  });
  assert.deepEqual(ends, new Set([2, 4, 5, 6, 10]));

  const messages = [{ role: 'user', content: '' }];
  const chat_template = ['tool_use', 'default'].map((name, i) => ({ name, template: 'ab'[i] }));
  assert.deepEqual((await codecWith({ tokenizerConfig: { chat_template } })).tokenizeChat(messages), [1, 5]);
  assert.deepEqual(
    (await codecWith({ tokenizerConfig: { chat_template }, chatTemplate: 'a' })).tokenizeChat(messages),
    [1, 4],
  );
});

test("a folder's tokenizer that is unknown or broken is refused by name", async () => {
  for (const [tokenizer, message] of [
    [{ model: { type: 'Unigram', vocab: [] } }, /'Unigram'/],
    [{ ...PIECES, normalizer: { type: 'Nmt' } }, /Nmt/],
    [{ ...PIECES, pre_tokenizer: { type: 'UnicodeScripts' } }, /UnicodeScripts/],
    [{ model: { ...PIECES.model, end_of_word_suffix: '</w>' } }, /end_of_word_suffix '<\/w>'/],
    [{ model: { ...PIECES.model, vocab: { a: 4e9 } } }, /'a' with the id 4000000000/],
    [{ model: { ...PIECES.model, merges: [5] } }, /^m\/tokenizer.json gives its merges as \[5\]/],
    [{ model: { type: 'BPE' } }, /tokenizer.json/],
    [null, /tokenizer.json/],
  ])
    await assert.rejects(textOfFolder('m', { tokenizer }), { name: 'WebGemmError', code: 'load-failed', message });
});

test('a vocabulary of 262,144 tokens is built over many tasks', async () => {
  const tokens = Array.from({ length: 262_144 }, (_, id) => String(id));
  const building = gguf('llama', { tokens, add_space_prefix: false });
  let [tasks, codec] = [0, undefined];
  while (!(codec = await Promise.race([building, nextTask()]))) tasks++;
  assert.ok(tasks >= 16, `${tasks} tasks`);
  assert.deepEqual(codec.tokenize('262143'), [262_143]);
});
