// The sentence encoder sentence-transformers/all-MiniLM-L6-v2: token ids in, embeddings out, all on the device.
import { add, attention, embedding, gather, layerNorm, matmul, reshape, slice, transpose } from 'webgemm';
import type { Activation, Context, Tensor } from 'webgemm';
import { openSafetensors } from './safetensors.ts';

const LAYERS = 6;
const WIDTH = 384;
const HEADS = 12;
const HEAD_WIDTH = WIDTH / HEADS;
const MAX_TOKENS = 512;
const VOCABULARY = 30_522;

/** The token ids of each sequence. */
type Batch = readonly (readonly number[])[];

export interface MiniLM {
  /** [batch, 384]: the mean of the last hidden state over each sequence's tokens. Lengths may differ. */
  embed(batch: Batch): Tensor;
  /** Compiles all that `embed` needs for such a batch, without blocking the page. */
  prepare(batch: Batch): Promise<void>;
  dispose(): void;
}

/** With `bits`, the weights are quantized as they load. */
export function loadMiniLM(ctx: Context, safetensors: ArrayBuffer, { bits }: { bits?: 4 | 8 } = {}): MiniLM {
  const parameter = openSafetensors(safetensors);
  const owned: { dispose(): void }[] = [];
  const own = <T extends { dispose(): void }>(value: T) => (owned.push(value), value);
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
    return (ids: Tensor) => {
      const vectors = words.quantized ? embedding(words.quantized, ids) : gather(words.table, ids);
      return normalize(add(vectors, slice(positions, { end: ids.shape[1] })));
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

  // Recorded once for each shape of batch. That also lets the layers share their memory.
  const encode = own(
    ctx.compile((ids: Tensor, mask: Tensor, shareOfMean: Tensor) => {
      const hidden = layers.reduce((x, apply) => apply(x, mask), embedTokens(ids));
      return reshape(matmul(shareOfMean, hidden), [-1, WIDTH]);
    }),
  );

  return {
    embed: (batch) => ctx.scope(() => encode(...upload(ctx, batch))),
    prepare: (batch) => ctx.scope(() => [encode.prepare(...upload(ctx, batch))] as const)[0],
    dispose: () => owned.forEach((value) => value.dispose()),
  };
}

/** Pads a batch to its longest sequence. */
function upload(ctx: Context, batch: Batch): [ids: Tensor, mask: Tensor, shareOfMean: Tensor] {
  const tokens = Math.max(0, ...batch.map((ids) => ids.length));
  if (tokens < 1 || tokens > MAX_TOKENS) throw new RangeError(`Expected 1 to ${MAX_TOKENS} tokens, got ${tokens}`);
  const ids = new Int32Array(batch.length * tokens);
  const [mask, shareOfMean] = [new Float32Array(ids.length).fill(-Infinity), new Float32Array(ids.length)];
  for (const [row, sequence] of batch.entries()) {
    // An id in a tensor is clamped to the table, so a wrong one must be caught here.
    const wrong = sequence.find((id) => !Number.isInteger(id) || id < 0 || id >= VOCABULARY);
    if (wrong !== undefined) throw new RangeError(`Expected token ids from 0 to ${VOCABULARY - 1}, got ${wrong}`);
    const [start, end] = [row * tokens, row * tokens + sequence.length];
    ids.set(sequence, start);
    mask.fill(0, start, end);
    shareOfMean.fill(1 / sequence.length, start, end);
  }
  return [
    ctx.tensor(ids, [batch.length, tokens]),
    ctx.tensor(mask, [batch.length, 1, 1, tokens]),
    ctx.tensor(shareOfMean, [batch.length, 1, tokens]),
  ];
}

/** Self-attention, from [batch, tokens, 3 * WIDTH] to [batch, tokens, WIDTH]. The heads are views of the input. */
function attend(queryKeyValue: Tensor, mask: Tensor): Tensor {
  const outer = queryKeyValue.shape.slice(0, 2);
  const heads = transpose(reshape(queryKeyValue, [...outer, 3 * HEADS, HEAD_WIDTH]), [0, 2, 1, 3]);
  const part = (index: number) => slice(heads, { axis: 1, start: index * HEADS, end: (index + 1) * HEADS });
  const mixed = attention(part(0), part(1), part(2), { mask });
  return reshape(transpose(mixed, [0, 2, 1, 3]), [...outer, WIDTH]);
}

/** Arrays of one length, end to end. */
function join(parts: Float32Array[]): Float32Array {
  if (parts.length === 1) return parts[0]!;
  const joined = new Float32Array(parts.length * parts[0]!.length);
  parts.forEach((part, index) => joined.set(part, index * part.length));
  return joined;
}
