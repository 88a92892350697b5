// Small vocabularies as GGUF metadata. They are trained on the test's texts with no splitting, so that their merges
// cross every place at which a splitter may cut, and a wrong cut changes the tokens.
import { TEXTS } from './texts.js';

const [NORMAL, UNKNOWN, CONTROL, USER_DEFINED, UNUSED, BYTE] = [1, 2, 3, 4, 5, 6];
const BYTES = Array.from({ length: 256 }, (_, byte) => byte);

/** Merges each pair that is met, for some rounds. */
function train(texts, rounds) {
  const merges = new Map();
  for (let round = 0; round < rounds; round++) {
    for (const symbols of texts) {
      symbols.slice(1).forEach((right, i) => {
        if (!merges.has(symbols[i] + right)) merges.set(symbols[i] + right, [symbols[i], right]);
      });
    }
    texts = texts.map((symbols) => symbols.flatMap((left, i) => (i % 2 ? [] : left + (symbols[i + 1] ?? ''))));
  }
  return merges;
}

const SPECIAL = ['<|endoftext|>', '<|im_start|>', '<|im_end|>', '<|eot_id|>', '<reponame>'];
const ADDED = [
  ['<unk>', UNKNOWN],
  ...['<s>', '</s>', ...SPECIAL].map((spelling) => [spelling, CONTROL]),
  ...['<think>', '</think>', '<|user|>', '<|assistant|>'].map((spelling) => [spelling, USER_DEFINED]),
  // Some files call an end token ordinary.
  ['<|end|>', NORMAL],
  ['[PAD99]', UNUSED],
];

function metadataOf(model, ordinary, more = {}, added = ADDED) {
  const entries = [...new Map([...added, ...ordinary.filter(([spelling]) => !new Map(added).has(spelling))])];
  return {
    'general.architecture': 'llama',
    'tokenizer.ggml.model': model,
    'tokenizer.ggml.tokens': entries.map(([spelling]) => spelling),
    'tokenizer.ggml.token_type': entries.map(([, type]) => type),
    'tokenizer.ggml.bos_token_id': 1,
    'tokenizer.ggml.eos_token_id': 2,
    ...more,
  };
}

const ordinary = (spellings) => Array.from(spellings, (spelling) => [spelling, NORMAL]);
const isAdded = (spelling) => ADDED.some(([added]) => added === spelling);

/** GPT-2 spells the bytes that do not print as the characters from U+0100 on. */
const HIDDEN = BYTES.filter((byte) => byte <= 32 || (byte >= 127 && byte <= 160) || byte === 173);
const letterOf = (byte) => String.fromCharCode(HIDDEN.includes(byte) ? 256 + HIDDEN.indexOf(byte) : byte);

function byteLevel(pre) {
  const texts = TEXTS.map((text) => Array.from(new TextEncoder().encode(text), letterOf));
  const merges = [...train(texts, 3)].filter(([spelling]) => !isAdded(spelling));
  // No merge leads to the last, which only the families that prefer whole words find.
  const spellings = [...BYTES.map(letterOf), ...merges.map(([spelling]) => spelling), 'Ġtrailing'];
  return metadataOf('gpt2', ordinary(spellings), {
    'tokenizer.ggml.pre': pre,
    'tokenizer.ggml.merges': merges.map(([, pair]) => pair.join(' ')),
  });
}

function sentencePiece(more, added) {
  // The characters past U+3000 are left to fall back on bytes.
  const texts = TEXTS.map((text) => [...text.replaceAll(' ', '▁')].filter((c) => c >= ' ' && c < '\u3000'));
  const bytes = BYTES.map((byte) => [`<0x${byte.toString(16).toUpperCase().padStart(2, '0')}>`, BYTE]);
  const metadata = metadataOf(
    'llama',
    [...ordinary([...texts.flat(), ...train(texts, 3).keys()]), ...bytes],
    more,
    added,
  );
  // Fractions in no order, with many ties.
  const scores = metadata['tokenizer.ggml.tokens'].map((_, id) => -((id * 7919) % 301) / 4 - 0.125);
  return { ...metadata, 'tokenizer.ggml.scores': scores };
}

const RUNS = ['\n', '\n\n', '\n\n\n', '  ', '   ', '\t\t'].map((run) => [run, USER_DEFINED]);

export const SENTENCE_PIECE = {
  'llama-2': () => sentencePiece(),
  'phi-3': () => sentencePiece({ 'general.name': 'Phi 3 or Phi3', 'tokenizer.ggml.add_bos_token': false }),
  'gemma-3': () => sentencePiece({ 'tokenizer.ggml.add_space_prefix': false }, [...ADDED, ...RUNS]),
};

/** `name` is one of the above, or a value of tokenizer.ggml.pre. */
export const vocabularyNamed = (name) => SENTENCE_PIECE[name]?.() ?? byteLevel(name);
