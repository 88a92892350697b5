// The sentence encoder sentence-transformers/all-MiniLM-L6-v2: token ids in, embeddings out, all on the device.
import { add, embedding, gather, layerNorm, matmul, reshape, slice, softmax, transpose } from 'webgemm';
import type { Activation, Context, Tensor, Weights } from 'webgemm';
import { openSafetensors } from './safetensors.ts';

const LAYERS = 6;
const WIDTH = 384;
const HEADS = 12;
const HEAD_WIDTH = WIDTH / HEADS;
const MAX_TOKENS = 512;

export interface MiniLM {
  /** [batch, 384]: the mean of the last hidden state over each sequence's tokens. Lengths may differ. */
  embed(batch: readonly (readonly number[])[]): Tensor;
  dispose(): void;
}

/** With `bits`, the weights are quantized as they load. */
export function loadMiniLM(ctx: Context, safetensors: ArrayBuffer, { bits }: { bits?: 4 | 8 } = {}): MiniLM {
  const parameter = openSafetensors(safetensors);
  const owned: (Tensor | Weights)[] = [];
  const own = <T extends Tensor | Weights>(value: T) => (owned.push(value), value);
  const constant = (name: string) => own(ctx.tensor(parameter(name).data, parameter(name).shape));
  const pack = (data: Float32Array, n: number, quantize?: { bits: 4 | 8; blockSize?: number }) =>
    own(ctx.weights({ format: 'dense', layout: 'nk', data, k: data.length / n, n, quantize }));

  /** Several layers that read the same input become one product. */
  function linear(...names: string[]) {
    const stacked = (part: string) => join(names.map((name) => parameter(`${name}.${part}`).data));
    const bias = own(ctx.tensor(stacked('bias')));
    // Longer blocks are faster, and 8 bits have the accuracy to spare.
    const weights = pack(stacked('weight'), bias.shape[0]!, bits && { bits, blockSize: bits === 8 ? 64 : 32 });
    return (x: Tensor, fused?: { c?: Tensor; activation?: Activation }) =>
      matmul(x, weights, { bias, compute: bits && 'int8', ...fused });
  }

  function norm(name: string) {
    const options = { scale: constant(`${name}.weight`), bias: constant(`${name}.bias`), epsilon: 1e-12 };
    return (x: Tensor) => layerNorm(x, options);
  }

  function embeddings() {
    const name = 'embeddings.word_embeddings.weight';
    const { data, shape } = parameter(name);
    // Looking a word up costs no arithmetic, so 4 bits would lose accuracy here and gain no speed.
    const words = bits ? { quantized: pack(data, shape[0]!, { bits: 8 }) } : { table: constant(name) };
    const firstSegment = slice(constant('embeddings.token_type_embeddings.weight'), { end: 1 });
    const positions = own(add(constant('embeddings.position_embeddings.weight'), own(firstSegment)));
    const normalize = norm('embeddings.LayerNorm');
    return (ids: number[], tokens: number) => {
      const vectors = words.quantized ? embedding(words.quantized, ids) : gather(words.table, ids);
      return normalize(add(reshape(vectors, [-1, tokens, WIDTH]), slice(positions, { end: tokens })));
    };
  }

  function layer(name: string) {
    const queryKeyValue = linear(...['query', 'key', 'value'].map((part) => `${name}.attention.self.${part}`));
    const project = linear(`${name}.attention.output.dense`);
    const normAttention = norm(`${name}.attention.output.LayerNorm`);
    const expand = linear(`${name}.intermediate.dense`);
    const contract = linear(`${name}.output.dense`);
    const normOutput = norm(`${name}.output.LayerNorm`);
    return (x: Tensor, mask: Tensor) => {
      const attended = normAttention(project(attend(queryKeyValue(x), mask), { c: x }));
      return normOutput(contract(expand(attended, { activation: 'gelu' }), { c: attended }));
    };
  }

  const embedTokens = embeddings();
  const layers = Array.from({ length: LAYERS }, (_, index) => layer(`encoder.layer.${index}`));

  function embed(batch: readonly (readonly number[])[]): Tensor {
    const tokens = Math.max(0, ...batch.map((ids) => ids.length));
    if (tokens < 1 || tokens > MAX_TOKENS) throw new RangeError(`Expected 1 to ${MAX_TOKENS} tokens, got ${tokens}`);
    const padded = (fill: number, value: (id: number, length: number) => number) =>
      batch.flatMap((ids) => [...ids.map((id) => value(id, ids.length)), ...Array(tokens - ids.length).fill(fill)]);
    const ids = padded(0, (id) => id);
    const hidePadding = padded(-Infinity, () => 0);
    const shareOfMean = padded(0, (_, length) => 1 / length);

    return ctx.scope(() => {
      const mask = ctx.tensor(hidePadding, [batch.length, 1, 1, tokens]);
      let x = ctx.scope(() => embedTokens(ids, tokens));
      // A scope for each layer lets the next one reuse its memory.
      for (const apply of layers) x = ctx.scope(() => apply(x, mask));
      return reshape(matmul(ctx.tensor(shareOfMean, [batch.length, 1, tokens]), x), [batch.length, WIDTH]);
    });
  }

  return { embed, dispose: () => owned.forEach((value) => value.dispose()) };
}

/** Self-attention, from [batch, tokens, 3 * WIDTH] to [batch, tokens, WIDTH]. The heads are views of the input. */
function attend(queryKeyValue: Tensor, mask: Tensor): Tensor {
  const outer = queryKeyValue.shape.slice(0, 2);
  const heads = transpose(reshape(queryKeyValue, [...outer, 3 * HEADS, HEAD_WIDTH]), [0, 2, 1, 3]);
  const part = (index: number) => slice(heads, { axis: 1, start: index * HEADS, end: (index + 1) * HEADS });
  const scores = matmul(part(0), part(1), { transposeB: true });
  const mixed = matmul(softmax(scores, { scale: HEAD_WIDTH ** -0.5, mask }), part(2));
  return reshape(transpose(mixed, [0, 2, 1, 3]), [...outer, WIDTH]);
}

/** Arrays of one length, end to end. */
function join(parts: Float32Array[]): Float32Array {
  if (parts.length === 1) return parts[0]!;
  const joined = new Float32Array(parts.length * parts[0]!.length);
  parts.forEach((part, index) => joined.set(part, index * part.length));
  return joined;
}
