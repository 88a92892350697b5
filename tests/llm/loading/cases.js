// The seeded models. Those with `gguf` are held to llama.cpp's scores, and those with `config` to Transformers'.
import { typed } from './writers.js';

const f32 = (value) => typed('f32', value);
const ramp = (length, step) => Array.from({ length }, (_, i) => 1 + i * step);

const K_SIZES = { width: 256, feedForward: 512, headSize: 64 };
const GEMMA_SIZES = { layers: 7, heads: 2, kvHeads: 1, headSize: 48 };
const GEMMA_CONFIG = { model_type: 'gemma3_text', sliding_window: 6, query_pre_attn_scalar: 20 };

const longRopeGguf = (pairs, originalContext) => ({
  architecture: 'phi3',
  factors: { rope_factors_short: ramp(pairs, 0.1), rope_factors_long: ramp(pairs, 2) },
  gguf: {
    'rope.dimension_count': 2 * pairs,
    'rope.scaling.original_context_length': originalContext,
    'rope.scaling.attn_factor': 1.19,
  },
});

const longRopeConfig = (pairs, originalContext) => ({
  architecture: 'phi3',
  config: {
    partial_rotary_factor: pairs / 8,
    original_max_position_embeddings: originalContext,
    rope_scaling: { type: 'longrope', short_factor: ramp(pairs, 0.1), long_factor: ramp(pairs, 2) },
  },
});

const GGUF = {
  'llama, tied, F16, version 2': { architecture: 'llama', isTied: true, type: 'F16', version: 2, gguf: {} },
  "llama, with Llama 3's factors": {
    architecture: 'llama',
    factors: { rope_freqs: ramp(8, 1.5) },
    gguf: { 'rope.freq_base': f32(500_000) },
  },
  'llama, with biases and linear scaling, in a tight context': {
    architecture: 'llama',
    hasBiases: true,
    contextLength: 171,
    sizes: { kvHeads: 4 },
    gguf: { 'rope.scaling.type': 'linear', 'rope.scaling.factor': f32(4) },
  },
  'llama, of mixed K types': {
    architecture: 'llama',
    sizes: K_SIZES,
    type: 'Q4_K',
    types: { attn_k: 'Q5_K', attn_v: 'Q6_K', ffn_up: 'Q3_K', ffn_down: 'Q6_K', attn_output: 'Q2_K', output: 'Q6_K' },
    gguf: {},
  },
  qwen2: { architecture: 'qwen2', gguf: { 'rope.freq_base': f32(1e6) } },
  qwen3: { architecture: 'qwen3', isTied: true, sizes: { headSize: 32 }, gguf: { 'rope.freq_base': f32(1e6) } },
  'qwen3, of mixed types': {
    architecture: 'qwen3',
    isTied: true,
    sizes: { ...K_SIZES, headSize: 128 },
    type: 'Q4_0',
    types: { token_embd: 'Q6_K', attn_k: 'Q5_0', attn_v: 'Q8_0', ffn_gate: 'IQ4_XS', ffn_up: 'Q4_K' },
    gguf: {},
  },
  'phi3, with long factors': { ...longRopeGguf(8, 64), sizes: { kvHeads: 4 } },
  'phi3, with short factors and partial rotation': { ...longRopeGguf(6, 256), isTied: true },
  'phi3, with a window that is ignored': { architecture: 'phi3', gguf: { 'attention.sliding_window': 5 } },
  gemma3: {
    architecture: 'gemma3',
    isTied: true,
    sizes: GEMMA_SIZES,
    gguf: {
      'attention.sliding_window': 6,
      'rope.freq_base': f32(1e6),
      'rope.scaling.type': 'linear',
      'rope.scaling.factor': f32(8),
    },
  },
  'gemma3, with heads of 256 and capped scores, Q8_0': {
    architecture: 'gemma3',
    isTied: true,
    sizes: { heads: 2, kvHeads: 1, headSize: 256 },
    type: 'Q8_0',
    gguf: {
      'attention.sliding_window': 33,
      'attention.sliding_window_pattern': 2,
      'rope.freq_base_swa': f32(500),
      final_logit_softcapping: 1.5,
    },
  },
};

const LLAMA_3 = { factor: 8, low_freq_factor: 1, high_freq_factor: 4, original_max_position_embeddings: 64 };

const FOLDERS = {
  "llama folder, with Llama 3's scaling, BF16": {
    architecture: 'llama',
    isTied: true,
    type: 'BF16',
    config: { rope_theta: 5000, rope_scaling: { rope_type: 'llama3', ...LLAMA_3 } },
  },
  'llama folder, with biases and linear scaling, F16, in shards': {
    architecture: 'llama',
    hasBiases: true,
    type: 'F16',
    shards: 3,
    config: {
      attention_bias: true,
      mlp_bias: true,
      rope_parameters: { rope_type: 'linear', factor: 4, rope_theta: 2000 },
    },
  },
  'llama folder, BF16 as 8 bits': { architecture: 'llama', type: 'BF16', bits: 8, config: {} },
  'llama folder, F16 as 4 bits': { architecture: 'llama', type: 'F16', bits: 4, config: {} },
  'mistral folder, with a window': { architecture: 'llama', config: { model_type: 'mistral', sliding_window: 9 } },
  'mistral folder, with listed layers': {
    architecture: 'llama',
    config: { model_type: 'mistral', sliding_window: 9, layer_types: ['full_attention', 'sliding_attention'] },
  },
  'qwen2 folder, with its window off': { architecture: 'qwen2', config: { sliding_window: 4, max_window_layers: 0 } },
  'qwen2 folder, with a window in its later layers': {
    architecture: 'qwen2',
    config: { use_sliding_window: true, sliding_window: 4, max_window_layers: 1 },
  },
  'qwen3 folder': { architecture: 'qwen3', isTied: true, sizes: { headSize: 32 }, config: { rope_theta: 1e6 } },
  'phi3 folder, with a window': { architecture: 'phi3', config: { sliding_window: 5 } },
  'phi3 folder, with long factors and partial rotation': longRopeConfig(6, 64),
  'phi3 folder, with short factors': longRopeConfig(8, 256),
  'gemma3 folder, with listed layers and capped scores': {
    architecture: 'gemma3',
    isTied: true,
    config: {
      ...GEMMA_CONFIG,
      final_logit_softcapping: 1.5,
      layer_types: ['full_attention', 'sliding_attention'],
      rope_parameters: {
        full_attention: { rope_type: 'linear', factor: 8, rope_theta: 1e5 },
        sliding_attention: { rope_type: 'default', rope_theta: 500 },
      },
    },
  },
  'gemma3 folder, under text_config': {
    architecture: 'gemma3',
    isTied: true,
    type: 'BF16',
    sizes: GEMMA_SIZES,
    config: { ...GEMMA_CONFIG, tie_word_embeddings: undefined, rope_scaling: { rope_type: 'linear', factor: 8 } },
    wrapper: {
      prefix: 'language_model.',
      config: {
        model_type: 'gemma3',
        mm_tokens_per_image: 4,
        vision_config: { hidden_size: 8, intermediate_size: 8, num_hidden_layers: 1, num_attention_heads: 1 },
      },
      tensors: [
        ['vision_tower.vision_model.post_layernorm.weight', [8]],
        ['multi_modal_projector.mm_input_projection_weight', [8, 64]],
      ],
    },
  },
};

const LARGE = {
  'llama, with a table of 140 MB, over the least binding limit': {
    architecture: 'llama',
    isTied: true,
    type: 'Q8_0',
    sizes: { layers: 1, width: 1024, feedForward: 256, headSize: 64, vocabulary: 128_256 },
    gguf: {},
  },
};

export const CASES = { ...GGUF, ...FOLDERS, ...LARGE };
