// Writes a seeded decoder with a past, of one layer of attention, as a model that Transformers.js can load.
import { mkdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { randomFloats, seededRandom } from '../../../bench/workloads/random.ts';
import { model, node, tensor } from '../writer.js';

const [HEADS, HEAD_WIDTH, POSITIONS, VOCABULARY] = [2, 8, 64, 96];
const WIDTH = HEADS * HEAD_WIDTH;

function graph() {
  const random = seededRandom(1);
  const matrix = (rows, columns) => tensor('float32', [rows, columns], randomFloats(rows * columns, 1, random));
  const longs = (...values) => tensor('int64', [values.length], values);
  const heads = (name) => [
    node('MatMul', `x ${name}_weights`, `${name}_joined`),
    node('Reshape', `${name}_joined by_head`, `${name}_split`),
    node('Transpose', `${name}_split`, name, { perm: [0, 2, 1, 3] }),
  ];
  const cache = (length) => `float32[batch,${HEADS},${length},${HEAD_WIDTH}]`;
  return model({
    inputs: {
      input_ids: 'int64[batch,tokens]',
      attention_mask: 'int64[batch,total]',
      position_ids: 'int64[batch,tokens]',
      'past_key_values.0.key': cache('past'),
      'past_key_values.0.value': cache('past'),
    },
    initializers: {
      words: matrix(VOCABULARY, WIDTH),
      positions: matrix(POSITIONS, WIDTH),
      query_weights: matrix(WIDTH, WIDTH),
      key_weights: matrix(WIDTH, WIDTH),
      value_weights: matrix(WIDTH, WIDTH),
      head: matrix(WIDTH, VOCABULARY),
      by_head: longs(0, 0, HEADS, HEAD_WIDTH),
      by_token: longs(0, 0, WIDTH),
      key_axes: longs(1, 2),
      query_axes: longs(1, 3),
      one: tensor('int64', [], [1]),
      scale: tensor('float32', [], [1 / WIDTH]),
      hidden: tensor('float32', [], [-1e9]),
    },
    nodes: [
      node('Gather', 'words input_ids', 'word'),
      node('Gather', 'positions position_ids', 'position'),
      node('Add', 'word position', 'x'),
      ...['query', 'key', 'value'].flatMap(heads),
      node('Concat', 'past_key_values.0.key key', 'present.0.key', { axis: 2 }),
      node('Concat', 'past_key_values.0.value value', 'present.0.value', { axis: 2 }),
      node('CumSum', 'attention_mask one', 'key_positions', { exclusive: 1 }),
      node('Unsqueeze', 'key_positions key_axes', 'columns'),
      node('Unsqueeze', 'position_ids query_axes', 'rows'),
      node('LessOrEqual', 'columns rows', 'visible'),
      node('Transpose', 'present.0.key', 'keys', { perm: [0, 1, 3, 2] }),
      node('MatMul', 'query keys', 'products'),
      node('Mul', 'products scale', 'scores'),
      node('Where', 'visible scores hidden', 'masked'),
      node('Softmax', 'masked', 'shares', { axis: -1 }),
      node('MatMul', 'shares present.0.value', 'mixed'),
      node('Transpose', 'mixed', 'mixed_split', { perm: [0, 2, 1, 3] }),
      node('Reshape', 'mixed_split by_token', 'attended'),
      node('Add', 'x attended', 'y'),
      node('MatMul', 'y head', 'logits'),
    ],
    outputs: {
      logits: `float32[batch,tokens,${VOCABULARY}]`,
      'present.0.key': cache('total'),
      'present.0.value': cache('total'),
    },
  });
}

/** Its words are w0, w1 and so on. */
const tokenizer = () => ({
  added_tokens: [],
  normalizer: null,
  pre_tokenizer: { type: 'WhitespaceSplit' },
  post_processor: null,
  decoder: { type: 'WordPiece', prefix: '##' },
  model: {
    type: 'WordPiece',
    unk_token: 'w0',
    vocab: Object.fromEntries(Array.from({ length: VOCABULARY }, (_, id) => [`w${id}`, id])),
  },
});

export async function writeTinyDecoder(folder) {
  await mkdir(join(folder, 'onnx'), { recursive: true });
  await writeFile(join(folder, 'onnx/model.onnx'), graph());
  const files = {
    config: { model_type: 'gpt2', n_layer: 1, n_head: HEADS, n_embd: WIDTH },
    generation_config: {},
    tokenizer: tokenizer(),
    tokenizer_config: { tokenizer_class: 'PreTrainedTokenizer', pad_token: 'w0' },
  };
  for (const [name, json] of Object.entries(files)) await writeFile(join(folder, `${name}.json`), JSON.stringify(json));
}
