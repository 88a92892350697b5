// Makes the files of a small model with seeded weights, from an entry of cases.js.
import { Random } from '../../suite/random.js';
import { encodeFloats, fourBitNoise, noise } from './noise.js';
import { typed, utf8, writeGguf, writeSafetensors } from './writers.js';

const SIZES = { layers: 2, width: 64, feedForward: 96, heads: 4, kvHeads: 2, headSize: 16, vocabulary: 300 };
const sizesOf = (model) => ({ ...SIZES, ...model.sizes });

/** Each is [GGUF's name, Hugging Face's, shape]. */
function layerLayout({ architecture, hasBiases }, { width, feedForward, heads, kvHeads, headSize }) {
  const [queries, keys] = [heads * headSize, kvHeads * headSize];
  const linear = (gguf, folder, outputs, inputs, hasBias = hasBiases) => [
    [`${gguf}.weight`, `${folder}.weight`, [outputs, inputs]],
    ...(hasBias ? [[`${gguf}.bias`, `${folder}.bias`, [outputs]]] : []),
  ];
  const norm = (gguf, folder, size = width) => [[`${gguf}.weight`, `${folder}.weight`, [size]]];
  const projection = (letter, outputs) =>
    linear(`attn_${letter}`, `self_attn.${letter}_proj`, outputs, width, hasBiases || architecture === 'qwen2');
  const [isPhi, isGemma] = [architecture === 'phi3', architecture === 'gemma3'];
  return [
    norm('attn_norm', 'input_layernorm'),
    norm('ffn_norm', isGemma ? 'pre_feedforward_layernorm' : 'post_attention_layernorm'),
    isPhi && linear('attn_qkv', 'self_attn.qkv_proj', queries + 2 * keys, width),
    isPhi && linear('ffn_up', 'mlp.gate_up_proj', 2 * feedForward, width),
    !isPhi && [...projection('q', queries), ...projection('k', keys), ...projection('v', keys)],
    !isPhi && linear('ffn_gate', 'mlp.gate_proj', feedForward, width),
    !isPhi && linear('ffn_up', 'mlp.up_proj', feedForward, width),
    linear('attn_output', 'self_attn.o_proj', width, queries),
    linear('ffn_down', 'mlp.down_proj', width, feedForward),
    (isGemma || architecture === 'qwen3') && norm('attn_q_norm', 'self_attn.q_norm', headSize),
    (isGemma || architecture === 'qwen3') && norm('attn_k_norm', 'self_attn.k_norm', headSize),
    isGemma && norm('post_attention_norm', 'post_attention_layernorm'),
    isGemma && norm('post_ffw_norm', 'post_feedforward_layernorm'),
  ].flatMap((tensors) => tensors || []);
}

function layout(model) {
  const sizes = sizesOf(model);
  const table = [sizes.vocabulary, sizes.width];
  const inLayer = (layer) =>
    layerLayout(model, sizes).map(([gguf, folder, shape]) => [
      `blk.${layer}.${gguf}`,
      `model.layers.${layer}.${folder}`,
      shape,
    ]);
  return [
    ['token_embd.weight', 'model.embed_tokens.weight', table],
    ['output_norm.weight', 'model.norm.weight', [sizes.width]],
    ...(model.isTied ? [] : [['output.weight', 'lm_head.weight', table]]),
    ...Array.from({ length: sizes.layers }, (_, layer) => inLayer(layer)).flat(),
  ];
}

/** Queries are large, so that attention is sharp, and a wrong position or window shows. */
function valuesOf(name, type, shape, normMean) {
  const [rows, columns] = shape;
  if (!columns) return noise(name, type, rows, 0.2, name.includes('norm') ? normMean : 0);
  return noise(name, type, rows * columns, (name.includes('attn_q.') ? 2 : 1) / Math.sqrt(columns));
}

const byName = (a, b) => (a.name < b.name ? -1 : 1);

function ggufTokenizer(size) {
  const bytes = Array.from({ length: 256 }, (_, i) => `<0x${i.toString(16).toUpperCase().padStart(2, '0')}>`);
  const special = ['<unk>', '<s>', '</s>', ...bytes];
  const tokens = Array.from({ length: size }, (_, id) => special[id] ?? `▁${id}`);
  const kinds = tokens.map((_, id) => [2, 3, 3][id] ?? (id < special.length ? 6 : 1));
  return {
    'tokenizer.ggml.model': 'llama',
    'tokenizer.ggml.tokens': tokens,
    'tokenizer.ggml.scores': typed('f32', Array(size).fill(0)),
    'tokenizer.ggml.token_type': typed('i32', kinds),
    'tokenizer.ggml.unknown_token_id': 0,
    'tokenizer.ggml.bos_token_id': 1,
    'tokenizer.ggml.eos_token_id': 2,
  };
}

/** The metadata and tensors of a model, for `writeGguf`. */
export function ggufContents(model) {
  const { architecture, types = {}, factors = {} } = model;
  const sizes = sizesOf(model);
  const settings = {
    block_count: sizes.layers,
    context_length: 1024,
    embedding_length: sizes.width,
    feed_forward_length: sizes.feedForward,
    'attention.head_count': sizes.heads,
    'attention.head_count_kv': sizes.kvHeads,
    'attention.key_length': sizes.headSize,
    'attention.value_length': sizes.headSize,
    'attention.layer_norm_rms_epsilon': 1e-5,
    ...model.gguf,
  };
  const weights = layout(model).map(([name, , shape]) => {
    const type = shape.length === 1 ? 'F32' : (types[name.split('.').at(-2)] ?? model.type ?? 'F32');
    return { name, type, shape, data: valuesOf(name, type, shape, 1) };
  });
  const stored = Object.entries(factors).map(([name, values]) => ({
    name: `${name}.weight`,
    type: 'F32',
    shape: [values.length],
    data: encodeFloats('F32', values),
  }));
  return {
    metadata: {
      'general.architecture': architecture,
      ...Object.fromEntries(Object.entries(settings).map(([key, value]) => [`${architecture}.${key}`, value])),
      ...ggufTokenizer(sizes.vocabulary),
    },
    tensors: [...weights, ...stored].toSorted(byName),
    version: model.version,
  };
}

export const ggufFile = (model) => writeGguf(ggufContents(model));

/** Byte-level BPE with no merges. Each byte that is not printable stands as a character from U+0100 on. */
function folderTokenizer() {
  let next = 256;
  const isPrintable = (byte) => (byte > 32 && byte < 127) || (byte > 160 && byte !== 173);
  const letters = Array.from({ length: 256 }, (_, byte) => String.fromCharCode(isPrintable(byte) ? byte : next++));
  const byteLevel = { type: 'ByteLevel', add_prefix_space: false, trim_offsets: true, use_regex: true };
  const flags = { single_word: false, lstrip: false, rstrip: false, normalized: false };
  return {
    version: '1.0',
    added_tokens: [{ id: 256, content: '<|end|>', special: true, ...flags }],
    normalizer: null,
    pre_tokenizer: byteLevel,
    post_processor: null,
    decoder: byteLevel,
    model: { type: 'BPE', vocab: Object.fromEntries(letters.map((letter, id) => [letter, id])), merges: [] },
  };
}

function configOf(model) {
  const sizes = sizesOf(model);
  const config = {
    model_type: model.architecture,
    vocab_size: sizes.vocabulary,
    num_hidden_layers: sizes.layers,
    hidden_size: sizes.width,
    intermediate_size: sizes.feedForward,
    num_attention_heads: sizes.heads,
    num_key_value_heads: sizes.kvHeads,
    head_dim: sizes.headSize,
    max_position_embeddings: 1024,
    rms_norm_eps: 1e-5,
    tie_word_embeddings: model.isTied ?? false,
    bos_token_id: 256,
    eos_token_id: 256,
    pad_token_id: null,
    ...model.config,
  };
  return model.wrapper ? { ...model.wrapper.config, text_config: config } : config;
}

export const json = (value) => utf8(JSON.stringify(value));

export function folderTensors(model) {
  const { type = 'F32', wrapper } = model;
  const own = layout(model).map(([seed, name, shape]) => ({
    name: (wrapper?.prefix ?? '') + name,
    type,
    shape,
    data:
      model.bits === 4 && shape.length === 2
        ? fourBitNoise(seed, type, shape[0] * shape[1])
        : valuesOf(seed, type, shape, model.architecture === 'gemma3' ? 0 : 1),
  }));
  const unused = (wrapper?.tensors ?? []).map(([name, shape]) => ({
    name,
    type,
    shape,
    data: valuesOf(name, type, shape, 1),
  }));
  return [...own, ...unused].toSorted(byName);
}

/** Each file's bytes, under its name. The shards are cut wherever the count falls, inside layers too. */
export function folderFiles(model, tensors = folderTensors(model)) {
  const { shards = 1 } = model;
  const files = {
    'config.json': json(configOf(model)),
    'tokenizer.json': json(folderTokenizer()),
    'tokenizer_config.json': json({ eos_token: '<|end|>' }),
  };
  if (shards === 1) return { ...files, 'model.safetensors': writeSafetensors(tensors) };
  const [length, weightMap] = [Math.ceil(tensors.length / shards), {}];
  for (let shard = 0; shard < shards; shard++) {
    const file = `model-0000${shard + 1}-of-0000${shards}.safetensors`;
    const held = tensors.slice(shard * length, (shard + 1) * length);
    files[file] = writeSafetensors(held);
    for (const { name } of held) weightMap[name] = file;
  }
  return { ...files, 'model.safetensors.index.json': json({ metadata: {}, weight_map: weightMap }) };
}

/** The lengths of one prompt after which scores are compared: single steps, and chunks short and long. */
export const LENGTHS = [1, 7, 8, 40, 170, 171];
const SAMPLES = 32;

export function promptOf(model) {
  const random = new Random('prompt');
  return Array.from({ length: LENGTHS.at(-1) }, () => random.int(0, sizesOf(model).vocabulary - 1));
}

/** The scores that are recorded, from all over the vocabulary. */
export const sampleOf = (scores) =>
  Array.from({ length: SAMPLES }, (_, i) => scores[Math.floor((i * (scores.length - 1)) / (SAMPLES - 1))]);
