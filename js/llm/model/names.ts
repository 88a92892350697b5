// The names of tensors in Hugging Face's folders, against GGUF's.
import type { Traits } from './description.js';
import type { Naming } from './inventory.js';

export const GGUF_NAMING: Naming = { toGguf: (name) => name, fromGguf: (name) => name };

type Pairs = [folder: string, gguf: string][];

const OUTER: Pairs = [
  ['model.embed_tokens', 'token_embd'],
  ['model.norm', 'output_norm'],
  ['lm_head', 'output'],
];

const layerPairs = ({ hasFusedGate, hasPostNorms }: Traits): Pairs => [
  ['input_layernorm', 'attn_norm'],
  ['self_attn.q_proj', 'attn_q'],
  ['self_attn.k_proj', 'attn_k'],
  ['self_attn.v_proj', 'attn_v'],
  ['self_attn.qkv_proj', 'attn_qkv'],
  ['self_attn.q_norm', 'attn_q_norm'],
  ['self_attn.k_norm', 'attn_k_norm'],
  ['self_attn.o_proj', 'attn_output'],
  ['post_attention_layernorm', hasPostNorms ? 'post_attention_norm' : 'ffn_norm'],
  ['pre_feedforward_layernorm', 'ffn_norm'],
  ['mlp.gate_proj', 'ffn_gate'],
  [hasFusedGate ? 'mlp.gate_up_proj' : 'mlp.up_proj', 'ffn_up'],
  ['mlp.down_proj', 'ffn_down'],
  ['post_feedforward_layernorm', 'post_ffw_norm'],
];

/** The image side of a model, and the frequencies that old checkpoints saved. */
const UNUSED = /^(model\.)?(vision_tower|multi_modal_projector)\.|\.rotary_emb\.inv_freq$/;

/** A model that also sees images keeps its text model under one of two prefixes. */
const withoutWrapper = (name: string): string =>
  name.replace(/^language_model\./, '').replace(/^model\.language_model\./, 'model.');

/** Renames `stem.weight` or `stem.bias`, inside a layer or outside. It keeps a name that it does not know. */
function rename(name: string, [from, to]: [string, string], outer: Map<string, string>, inner: Map<string, string>) {
  const [, layer, stem = '', suffix] = name.match(`^(?:${from}\\.(\\d+)\\.)?(.+)(\\.weight|\\.bias)$`) ?? [];
  const renamed = (layer === undefined ? outer : inner).get(stem);
  if (renamed === undefined) return name;
  return `${layer === undefined ? '' : `${to}.${layer}.`}${renamed}${suffix}`;
}

export function folderNaming(traits: Traits): Naming {
  const inner = layerPairs(traits);
  // Reversed, so that the first of two names for one tensor wins.
  const inverse = (pairs: Pairs) => new Map(pairs.toReversed().map(([folder, gguf]) => [gguf, folder]));
  const [outerNames, innerNames] = [new Map(OUTER), new Map(inner)];
  return {
    toGguf: (name) =>
      UNUSED.test(name) ? undefined : rename(withoutWrapper(name), ['model.layers', 'blk'], outerNames, innerNames),
    fromGguf: (name) => rename(name, ['blk', 'model.layers'], inverse(OUTER), inverse(inner)),
  };
}
