// Tiny GGUF models that always say the same, so that a test knows each reply.
import { ggufContents } from '../llm/loading/seeded.js';
import { encodeFloats } from '../llm/loading/noise.js';

const WIDTH = 64;
const END_TOKEN = 2;
/** The seeded vocabulary has its special tokens and bytes before this. A prompt takes about a token for each byte. */
const FIRST_WORD = 259;
const TEMPLATE = '{% for message in messages %}{{ message.content }}\n{% endfor %}';

/**
 * The metadata and tensors of a model that says `pieces` and ends, or with `isEndless` says them over and over. Its
 * layers add nothing, so each token follows from the one before: axis 0 stands for any prompt, and axis i + 1 for piece i.
 */
export function scriptedModel(pieces, { isEndless = false, contextLength = 256, metadata: extra } = {}) {
  const { metadata, tensors } = ggufContents({ architecture: 'llama', gguf: { context_length: contextLength } });
  const spellings = metadata['tokenizer.ggml.tokens'];
  spellings.splice(FIRST_WORD, pieces.length, ...pieces.map((piece) => piece.replaceAll(' ', '▁')));
  const axisOf = (token) => (pieces[token - FIRST_WORD] ? token - FIRST_WORD + 1 : 0);
  const tokenAfter = (axis) => (axis < pieces.length ? FIRST_WORD + axis : isEndless ? FIRST_WORD : END_TOKEN);
  const rules = {
    'token_embd.weight': (token, axis) => Number(axis === axisOf(token)),
    'output.weight': (token, axis) => 10 * Number(token === tokenAfter(axis)),
    'output_norm.weight': () => 1,
  };
  for (const tensor of tensors) {
    const valueAt = (_, i) => rules[tensor.name]?.(Math.floor(i / WIDTH), i % WIDTH) ?? 0;
    tensor.data = encodeFloats('F32', Array.from({ length: tensor.data.length / 4 }, valueAt));
  }
  return { metadata: { ...metadata, 'tokenizer.chat_template': TEMPLATE, ...extra }, tensors };
}
