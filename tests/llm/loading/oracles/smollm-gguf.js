// Fetches SmolLM2-135M-Instruct, and converts it to GGUF as llama.cpp's converter would.
import { readFile } from 'node:fs/promises';
import { dirname } from 'node:path';
import { openSafetensors } from 'webgemm/llm';
import { modelFile } from '../../../../scripts/models.ts';
import { typed, writeGguf } from '../writers.js';
import { rounded } from './rounding.js';

const REPO = 'HuggingFaceTB/SmolLM2-135M-Instruct';
const FILES = ['config.json', 'generation_config.json', 'tokenizer.json', 'tokenizer_config.json', 'model.safetensors'];

const NAMES = {
  embed_tokens: 'token_embd',
  norm: 'output_norm',
  input_layernorm: 'attn_norm',
  q_proj: 'attn_q',
  k_proj: 'attn_k',
  v_proj: 'attn_v',
  o_proj: 'attn_output',
  post_attention_layernorm: 'ffn_norm',
  gate_proj: 'ffn_gate',
  up_proj: 'ffn_up',
  down_proj: 'ffn_down',
};

export async function smollmFolder() {
  const paths = await Promise.all(FILES.map((file) => modelFile(REPO, file)));
  return dirname(paths[0]);
}

/** Puts each row of a head's first half next to its partner of the second. */
function interleave(data, rows, headSize) {
  const [result, rowBytes] = [new Uint8Array(data.length), data.length / rows];
  for (let row = 0; row < rows; row++) {
    const within = row % headSize;
    const from = row - within + (within >> 1) + ((within & 1) * headSize) / 2;
    result.set(data.subarray(from * rowBytes, (from + 1) * rowBytes), row * rowBytes);
  }
  return result;
}

function convertTensor({ name, shape, data }, headSize) {
  const layer = name.match(/\.(\d+)\./)?.[1];
  const stem = NAMES[name.split('.').at(-2)];
  const tensor = { name: `${layer ? `blk.${layer}.` : ''}${stem}.weight`, type: 'BF16', shape, data };
  if (shape.length === 2)
    return /attn_[qk]/.test(stem) ? { ...tensor, data: interleave(data, shape[0], headSize) } : tensor;
  const widened = Uint32Array.from(new Uint16Array(data.buffer), (bits) => bits << 16);
  return { ...tensor, type: 'F32', data: new Uint8Array(widened.buffer) };
}

/** The bytes of a file whose matrices are BF16, Q8_0 or Q4_0. */
export async function smollmGguf(folder, type = 'BF16') {
  const read = async (file) => JSON.parse(await readFile(`${folder}/${file}`, 'utf8'));
  const [config, { model, added_tokens: added }] = [await read('config.json'), await read('tokenizer.json')];
  const tokens = Object.keys(model.vocab).toSorted((a, b) => model.vocab[a] - model.vocab[b]);
  const kinds = tokens.map((_, id) => (added.some((token) => token.id === id) ? 3 : 1));
  const metadata = {
    'general.architecture': 'llama',
    'llama.block_count': config.num_hidden_layers,
    'llama.context_length': config.max_position_embeddings,
    'llama.embedding_length': config.hidden_size,
    'llama.feed_forward_length': config.intermediate_size,
    'llama.attention.head_count': config.num_attention_heads,
    'llama.attention.head_count_kv': config.num_key_value_heads,
    'llama.attention.layer_norm_rms_epsilon': config.rms_norm_eps,
    'llama.rope.freq_base': typed('f32', config.rope_theta),
    'tokenizer.ggml.model': 'gpt2',
    'tokenizer.ggml.pre': 'smollm',
    'tokenizer.ggml.tokens': tokens,
    'tokenizer.ggml.token_type': typed('i32', kinds),
    'tokenizer.ggml.merges': model.merges,
    'tokenizer.ggml.bos_token_id': config.bos_token_id,
    'tokenizer.ggml.eos_token_id': config.eos_token_id,
    'tokenizer.ggml.add_bos_token': false,
    'tokenizer.chat_template': (await read('tokenizer_config.json')).chat_template,
  };
  const tensors = [];
  for await (const tensor of (await openSafetensors(`${folder}/model.safetensors`)).read()) {
    const converted = convertTensor(tensor, config.hidden_size / config.num_attention_heads);
    tensors.push(type === 'BF16' || tensor.shape.length === 1 ? converted : rounded(converted, type));
  }
  return writeGguf({ metadata, tensors });
}
