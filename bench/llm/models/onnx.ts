// Writes a llama as an ONNX graph of onnxruntime's fused operators, with its weights in a file beside it.
import { appendFileSync, writeFileSync } from 'node:fs';
import { basename } from 'node:path';
import proto, { type onnx as Onnx } from 'onnx-proto';
import { CONTRIB_OPSET, encode, matMulNBits, node } from '../../libraries/onnx-graph.ts';
import { CONTEXT_LENGTH, weightsFileOf, type OnnxForm } from '../engines/engine.ts';
import { BLOCK, bytesOf, dequantize, fromHalf, splitBlocks, toHalf, TYPES, type Matrix } from './blocks.ts';
import { EPSILON, headSize, partSizes, ROPE_BASE, type Llama, type Part } from './llama.ts';

const { FLOAT, FLOAT16, INT8, INT32, UINT8 } = proto.onnx.TensorProto.DataType;
const { EXTERNAL } = proto.onnx.TensorProto.DataLocation;

/** Collects a graph. Its methods give the names of the values that they add. */
class Builder {
  readonly graph = { name: 'llama', node: [], initializer: [], input: [], output: [] } as {
    name: string;
    node: Onnx.INodeProto[];
    initializer: Onnx.ITensorProto[];
    input: Onnx.IValueInfoProto[];
    output: Onnx.IValueInfoProto[];
  };
  readonly real: number;
  readonly #weightsPath: string;
  #written = 0;
  #names = 0;

  constructor(weightsPath: string, f16: boolean) {
    this.real = f16 ? FLOAT16 : FLOAT;
    this.#weightsPath = weightsPath;
    writeFileSync(weightsPath, '');
  }

  newName = () => `v${this.#names++}`;

  constant(dataType: number, dims: number[], data: ArrayBufferView): string {
    const place = { location: basename(this.#weightsPath), offset: this.#written, length: data.byteLength };
    const externalData = Object.entries(place).map(([key, value]) => ({ key, value: `${value}` }));
    appendFileSync(this.#weightsPath, bytesOf(data));
    this.#written += data.byteLength;
    const name = this.newName();
    this.graph.initializer.push({ name, dims, dataType, dataLocation: EXTERNAL, externalData });
    return name;
  }

  reals(dims: number[], values: Float32Array): string {
    return this.constant(this.real, dims, this.real === FLOAT ? values : Uint16Array.from(values, toHalf));
  }

  port(side: 'input' | 'output', name: string, elemType: number, extents: (number | string)[]): string {
    const dim = extents.map((extent) => (typeof extent === 'string' ? { dimParam: extent } : { dimValue: extent }));
    this.graph[side].push({ name, type: { tensorType: { elemType, shape: { dim } } } });
    return name;
  }

  add(made: Onnx.INodeProto): string {
    this.graph.node.push(made);
    return made.output![0]!;
  }

  standard(op: string, inputs: string[], attributes = {}, outputs = [this.newName()]): string {
    return this.add(node(op, inputs, attributes, outputs));
  }

  fused(op: string, inputs: string[], attributes = {}, outputs = [this.newName()]): string {
    return this.add({ ...node(op, inputs, attributes, outputs), domain: CONTRIB_OPSET.domain });
  }
}

/** The codes, with `codeExtents` after their rows, and the scales. */
function blockConstants(b: Builder, matrix: Matrix, codeExtents: number[]): string[] {
  const { codes, scales } = splitBlocks(matrix);
  return [
    b.constant(UINT8, [matrix.n, ...codeExtents], codes),
    b.constant(
      b.real,
      [matrix.n, matrix.k / BLOCK],
      b.real === FLOAT ? new Float32Array(scales).map(fromHalf) : scales,
    ),
  ];
}

/** The same values rounded to int8 [k, n], with a scale for each column. */
function int8Constants(b: Builder, matrix: Matrix): string[] {
  const [{ n, k }, values] = [matrix, dequantize(matrix)];
  const codes = new Int8Array(n * k);
  const scales = new Float32Array(n).map((_, column) => {
    const own = values.subarray(column * k, (column + 1) * k);
    const scale = own.reduce((largest, value) => Math.max(largest, Math.abs(value)), 0) / 127 || 1;
    for (let i = 0; i < k; i++) codes[i * n + column] = Math.round(own[i]! / scale);
    return scale;
  });
  return [b.constant(INT8, [k, n], codes), b.constant(FLOAT, [n], scales)];
}

function product(b: Builder, { products }: OnnxForm, x: string, matrix: Matrix): string {
  if (products === 'integer') return b.fused('DynamicQuantizeMatMul', [x, ...int8Constants(b, matrix)]);
  const { bits } = TYPES[matrix.type];
  const weights = blockConstants(b, matrix, [matrix.k / BLOCK, (BLOCK * bits) / 8]);
  const sizes = { K: matrix.k, N: matrix.n, bits, block_size: BLOCK };
  return b.add(matMulNBits([x, ...weights], sizes, products, [b.newName()]));
}

function lookUp(b: Builder, ids: string, table: Matrix): string {
  const { bits } = TYPES[table.type];
  const [codes, scales] = blockConstants(b, table, [(table.k * bits) / 8]);
  const attributes = { bits, block_size: BLOCK, gather_axis: 0, quantize_axis: 1 };
  return b.fused('GatherBlockQuantized', [codes!, ids, scales!], attributes);
}

/** Gives a function from a layer's number and its packed q, k and v to its attention, which adds the cache's ports. */
function attentionOf(b: Builder, { shape }: Llama) {
  const [size, pairs] = [headSize(shape), headSize(shape) / 2];
  const lengths = ['last_position', 'total_length'].map((name) => b.port('input', name, INT32, [1]));
  const angle = (i: number) => Math.floor(i / pairs) * ROPE_BASE ** (-(i % pairs) / pairs);
  const tables = [Math.cos, Math.sin].map((wave) =>
    b.reals(
      [CONTEXT_LENGTH, pairs],
      Float32Array.from({ length: CONTEXT_LENGTH * pairs }, (_, i) => wave(angle(i))),
    ),
  );
  return (layer: number, packed: string) => {
    const cache = (side: 'input' | 'output', when: string) =>
      ['key', 'value'].map((part) => b.port(side, `${when}.${layer}.${part}`, b.real, [1, shape.kvHeads, when, size]));
    const inputs = [packed, '', '', ...cache('input', 'past'), ...lengths, ...tables];
    const attributes = { num_heads: shape.heads, kv_num_heads: shape.kvHeads, do_rotary: 1 };
    return b.fused('GroupQueryAttention', inputs, attributes, [b.newName(), ...cache('output', 'present')]);
  };
}

const stacked = (parts: Matrix[]): Matrix => ({
  ...parts[0]!,
  n: parts.reduce((rows, { n }) => rows + n, 0),
  data: Buffer.concat(parts.map(({ data }) => data)),
});

export function writeOnnx(path: string, model: Llama, form: OnnxForm): void {
  const { shape } = model;
  const b = new Builder(weightsFileOf(path), form.f16);
  const gains = (name: string) => b.reals([shape.width], model.gains(name));
  const table = (name: string) => model.matrix(name, shape.vocabulary, shape.width);
  const attend = attentionOf(b, model);

  let residual = lookUp(b, b.port('input', 'tokens', INT32, [1, 'count']), table('token_embd'));
  /** Adds `x` to the residual, and gives the norm of the sum. */
  const addAndNorm = (x: string, name: string) => {
    const inputs = [residual, x, gains(name)];
    residual = b.newName();
    return b.fused('SkipSimplifiedLayerNormalization', inputs, { epsilon: EPSILON }, [b.newName(), '', '', residual]);
  };

  const first = { epsilon: EPSILON, axis: -1, stash_type: FLOAT };
  let x = b.standard('SimplifiedLayerNormalization', [residual, gains('blk.0.attn_norm')], first);
  for (let layer = 0; layer < shape.layers; layer++) {
    const matrix = (part: Part) => model.matrix(`blk.${layer}.${part}`, ...partSizes(shape)[part]);
    const times = (input: string, ...parts: Part[]) => product(b, form, input, stacked(parts.map(matrix)));
    const mixed = attend(layer, times(x, 'attn_q', 'attn_k', 'attn_v'));
    x = addAndNorm(times(mixed, 'attn_output'), `blk.${layer}.ffn_norm`);
    const gate = times(x, 'ffn_gate');
    const hidden = b.standard('Mul', [b.standard('Mul', [gate, b.standard('Sigmoid', [gate])]), times(x, 'ffn_up')]);
    x = addAndNorm(times(hidden, 'ffn_down'), layer + 1 < shape.layers ? `blk.${layer + 1}.attn_norm` : 'output_norm');
  }

  // Only the last token is scored, as in the other libraries.
  b.graph.initializer.push({ name: 'last', dims: [1], dataType: INT32, int32Data: [-1] });
  const last = b.standard('Gather', [x, 'last'], { axis: 1 });
  const scores = product(b, form, last, table(shape.untied ? 'output' : 'token_embd'));
  b.standard('Cast', [scores], { to: FLOAT }, [b.port('output', 'scores', FLOAT, [1, 1, shape.vocabulary])]);
  writeFileSync(path, encode(b.graph));
}
