// SmolLM2-135M-Instruct with its published weights, in the types that llama.cpp's quantizer gives it for Q4_0.
import { readFile } from 'node:fs/promises';
import { Tokenizer } from '@huggingface/tokenizers';
import { modelBytes, modelFile } from '../../../scripts/models.ts';
import { quantize, type Matrix } from './blocks.ts';
import type { Llama, Shape } from './llama.ts';

const REPO = 'HuggingFaceTB/SmolLM2-135M-Instruct';
const TOKEN_TYPES = { normal: 1, control: 3 };

/** Hugging Face's names for GGUF's. */
const NAMES: Record<string, string> = {
  token_embd: 'embed_tokens',
  output_norm: 'norm',
  blk: 'layers',
  attn_norm: 'input_layernorm',
  attn_q: 'self_attn.q_proj',
  attn_k: 'self_attn.k_proj',
  attn_v: 'self_attn.v_proj',
  attn_output: 'self_attn.o_proj',
  ffn_norm: 'post_attention_layernorm',
  ffn_gate: 'mlp.gate_proj',
  ffn_up: 'mlp.up_proj',
  ffn_down: 'mlp.down_proj',
};

const readJson = async (path: string) => JSON.parse(await readFile(await modelFile(REPO, path), 'utf8'));

/** Gives each tensor of the file, which holds bf16, by its GGUF name. */
function tensorsOf(file: ArrayBuffer): (name: string) => Float32Array {
  const start = 8 + new DataView(file).getUint32(0, true);
  const header = JSON.parse(new TextDecoder().decode(file.slice(8, start)));
  return (name) => {
    const [from, to] = header[`model.${name.replaceAll(/[a-z_]+/g, (word) => NAMES[word]!)}.weight`].data_offsets;
    const bits = new Uint32Array(new Uint16Array(file, start + from, (to - from) / 2));
    for (let i = 0; i < bits.length; i++) bits[i]! <<= 16;
    return new Float32Array(bits.buffer);
  };
}

export async function smolLm2(shape: Shape): Promise<Llama> {
  const [words, config] = [await readJson('tokenizer.json'), await readJson('config.json')];
  const tensor = tensorsOf(await modelBytes(REPO, 'model.safetensors'));
  const tokenizer = new Tokenizer(words, await readJson('tokenizer_config.json'));
  const tokensOf = (text: string): number[] => tokenizer.encode(text, { add_special_tokens: false }).ids;

  const tokens: string[] = [];
  for (const [token, id] of Object.entries<number>(words.model.vocab)) tokens[id] = token;
  const types = new Int32Array(tokens.length).fill(TOKEN_TYPES.normal);
  for (const { id } of words.added_tokens) types[id] = TOKEN_TYPES.control;

  // Long, plain English that is at hand.
  const licence = await readFile(new URL('../../../LICENSE-APACHE', import.meta.url), 'utf8');
  const prose = tokensOf(licence.repeat(2).replaceAll(/\s+/g, ' ').trim());

  const matrices: Record<string, Matrix> = {};
  return {
    shape,
    matrix: (name, _, k) => (matrices[name] ??= quantize(tensor(name), k, name === 'token_embd' ? 'Q8_0' : 'Q4_0')),
    gains: tensor,
    tokenizer: {
      model: 'gpt2',
      pre: 'smollm',
      tokens,
      token_type: types,
      merges: words.model.merges,
      bos_token_id: config.bos_token_id,
      eos_token_id: config.eos_token_id,
      add_bos_token: false,
    },
    prompt: (length) => prose.slice(0, length),
    textOf: (ids) => tokenizer.decode(ids, { clean_up_tokenization_spaces: false }),
    tokensOf,
  };
}
