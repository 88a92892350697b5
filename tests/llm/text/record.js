// Writes expected.json, with what llama-tokenize makes of the texts and chats. SMOLLM is a GGUF file of SmolLM2.
// LLAMA_CPP=PREFIX node --import tsx tests/llm/text/record.js SMOLLM
import { spawnSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { FAMILY_NAMES } from '../../../js/llm/text/splitters.ts';
import { run, tool, WORK } from '../loading/oracles/native.js';
import { typed, writeGguf } from '../loading/writers.js';
import { CHATS, TEMPLATES } from './chats.js';
import { CHATTING, hashOf } from './recording.js';
import { TEXTS } from './texts.js';
import { SENTENCE_PIECE, vocabularyNamed } from './vocabularies.js';

function tokenize(path, text, ...flags) {
  const args = ['-m', path, '--stdin', '--ids', '--log-disable', '--no-escape', ...flags];
  return JSON.parse(run(tool('llama-tokenize'), args, text));
}

/** The end tokens are only in the log. */
function endsOf(path) {
  const { stderr } = spawnSync(tool('llama-tokenize'), ['-m', path, '-p', 'a'], { encoding: 'utf8' });
  return Array.from(stderr.matchAll(/EOG token += (\d+)/g), ([, id]) => Number(id)).join(' ');
}

function record(path) {
  const texts = TEXTS.map((text) => hashOf(tokenize(path, text, '--no-bos', '--no-parse-special')));
  return { texts: texts.join(' '), ends: endsOf(path), first: tokenize(path, '').join(' ') };
}

/** As llama.cpp's chat does, it leaves the first token to the tokenizer if that adds one. */
function recordChats(path, addsFirst) {
  const texts = Object.values(TEMPLATES).flatMap(({ render }) => CHATS.map(render));
  return texts.map((text) => hashOf(tokenize(path, addsFirst ? text.replace(/^<s>/, '') : text))).join(' ');
}

const expected = { SmolLM2: record(process.argv[2]) };
for (const name of [...FAMILY_NAMES, ...Object.keys(SENTENCE_PIECE)]) {
  const [path, metadata] = [`${WORK}/vocabulary.gguf`, vocabularyNamed(name)];
  metadata['tokenizer.ggml.token_type'] = typed('i32', metadata['tokenizer.ggml.token_type']);
  writeFileSync(path, writeGguf({ metadata, tensors: [] }));
  expected[name] = { ...record(path), ...(name in CHATTING && { chats: recordChats(path, CHATTING[name]) }) };
}
writeFileSync(new URL('expected.json', import.meta.url), `${JSON.stringify(expected, null, 2)}\n`);
