// The layers that all architectures share, in plain operations that `ctx.compile` fuses.
import { add, attention, div, embedding, gather, gelu, matmul, mul, reshape, rmsNorm, silu } from 'webgemm';
import { type Context, type KvCache, slice, tanh, type Tensor, transpose } from 'webgemm';
import type { Description } from './description.js';
import type { Parameters } from './parameters.js';
import type { Positions } from './positions.js';

/** Activations are f32 [tokens, width]. Parameters go by their names in GGUF. */
export class Network {
  readonly #ctx: Context;
  readonly #model: Description;
  readonly #parameters: Parameters;
  readonly #positions: { global: Positions; local: Positions };

  constructor(
    ctx: Context,
    model: Description,
    parameters: Parameters,
    positions: { global: Positions; local: Positions },
  ) {
    this.#ctx = ctx;
    this.#model = model;
    this.#parameters = parameters;
    this.#positions = positions;
  }

  /** Appends `tokens` to the caches, one for each layer. */
  feed(tokens: Tensor, caches: readonly KvCache[]): void {
    this.#untilLastAttention(tokens, caches);
  }

  /** The same, and gives the scores after the token whose index is in `last`. A single token needs none. */
  score(tokens: Tensor, caches: readonly KvCache[], last?: Tensor): Tensor {
    const { layers, scoreCap, vocabularySize } = this.#model;
    // From here on, no token affects another.
    const [x, attended] = this.#untilLastAttention(tokens, caches).map((rows) => (last ? gather(rows, last) : rows));
    const normalized = this.#norm('output_norm', this.#finishLayer(layers - 1, x!, attended!));
    const isTied = !this.#parameters.matrices.has('output.weight');
    const scores = this.#linear('output', normalized, undefined, isTied ? 'token_embd' : 'output');
    return reshape(scoreCap ? mul(tanh(div(scores, scoreCap)), scoreCap) : scores, [vocabularySize]);
  }

  /** The last layer's input, and the result of its attention. */
  #untilLastAttention(tokens: Tensor, caches: readonly KvCache[]): [Tensor, Tensor] {
    const { layers, width, scalesEmbeddings } = this.#model;
    let x = embedding(this.#parameters.matrices.get('token_embd.weight')!, tokens);
    if (scalesEmbeddings) x = mul(x, Math.sqrt(width));
    for (let layer = 0; layer < layers - 1; layer++) {
      // Outside a recording, this is what lets the layers share their memory.
      const input = x;
      x = this.#ctx.scope(() => this.#finishLayer(layer, input, this.#attend(layer, input, caches[layer]!)));
      input.dispose();
    }
    return [x, this.#attend(layers - 1, x, caches[layers - 1]!)];
  }

  #attend(layer: number, x: Tensor, cache: KvCache): Tensor {
    const { heads, kvHeads, headSize, hasHeadNorms, windows } = this.#model;
    const [block, count, window] = [`blk.${layer}`, x.shape[0]!, windows?.[layer]];
    const { rope, scale, gains } = this.#positions[window === undefined ? 'global' : 'local'];

    const projected = this.#linear(`${block}.attn_qkv`, this.#norm(`${block}.attn_norm`, x));
    const joined = reshape(gains ? mul(projected, gains) : projected, [1, count, heads + 2 * kvHeads, headSize]);
    const headsFrom = (start: number, length: number) =>
      transpose(slice(joined, { axis: 2, start, end: start + length }), [0, 2, 1, 3]);
    let [q, k] = [headsFrom(0, heads), headsFrom(heads, kvHeads)];
    if (hasHeadNorms) [q, k] = [this.#norm(`${block}.attn_q_norm`, q), this.#norm(`${block}.attn_k_norm`, k)];
    const v = headsFrom(heads + kvHeads, kvHeads);

    const attended = attention(q, k, v, { cache, rope, causal: true, window, scale });
    return reshape(transpose(attended, [0, 2, 1, 3]), [count, heads * headSize]);
  }

  /** What follows attention: its projection, and the feed-forward network. */
  #finishLayer(layer: number, input: Tensor, attended: Tensor): Tensor {
    const { feedForward, activation } = this.#model;
    const block = `blk.${layer}`;
    const x = this.#addProjection(input, attended, `${block}.attn_output`, `${block}.post_attention_norm`);
    const gateUp = this.#linear(`${block}.ffn_gate_up`, this.#norm(`${block}.ffn_norm`, x));
    const [gate, up] = [slice(gateUp, { axis: 1, end: feedForward }), slice(gateUp, { axis: 1, start: feedForward })];
    const gated = mul(activation === 'silu' ? silu(gate) : gelu(gate, { approximate: 'tanh' }), up);
    return this.#addProjection(x, gated, `${block}.ffn_down`, `${block}.post_ffw_norm`);
  }

  #addProjection(residual: Tensor, x: Tensor, projection: string, postNorm: string): Tensor {
    if (!this.#model.hasPostNorms) return this.#linear(projection, x, residual);
    return add(residual, this.#norm(postNorm, this.#linear(projection, x)));
  }

  #linear(name: string, x: Tensor, residual?: Tensor, matrix = name): Tensor {
    const { matrices, vectors } = this.#parameters;
    const options = { bias: vectors.get(`${name}.bias`), c: residual, compute: 'int8' } as const;
    return matmul(x, matrices.get(`${matrix}.weight`)!, options);
  }

  #norm(name: string, x: Tensor): Tensor {
    return rmsNorm(x, { scale: this.#parameters.vectors.get(`${name}.weight`)!, epsilon: this.#model.epsilon });
  }
}
