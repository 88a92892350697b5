// Writes MiniLM's weights as an ONNX model of onnxruntime's own fused operators. It has the inputs and the output of
// the graphs of files.ts.
import proto, { type onnx as Onnx } from 'onnx-proto';
import { openSafetensors, type Parameter } from '../../examples/safetensors.ts';
import { CONTRIB_OPSET, encode, initializer, integers, node } from '../libraries/onnx-graph.ts';
import { transposed } from '../workloads/operands.ts';
import { EMBEDDING_WIDTH as WIDTH, MINILM_LAYERS } from '../workloads/workloads.ts';

const { FLOAT, INT32 } = proto.onnx.TensorProto.DataType;

const HEADS = 12;
const NORM = { epsilon: 1e-12 };
const FUSED = new Set(['Attention', 'BiasGelu', 'SkipLayerNormalization']);

/** Each method adds a value to the graph, and gives its name. */
class Writer {
  readonly nodes: Onnx.INodeProto[] = [];
  readonly constants: Onnx.ITensorProto[] = [];
  readonly #parameter: (name: string) => Parameter;

  constructor(safetensors: ArrayBuffer) {
    this.#parameter = openSafetensors(safetensors);
  }

  op(type: string, inputs: string[], attributes?: Parameters<typeof node>[2], output = `value ${this.nodes.length}`) {
    const domain = FUSED.has(type) ? CONTRIB_OPSET.domain : '';
    this.nodes.push({ ...node(type, inputs, attributes, [output]), domain });
    return output;
  }

  constant(value: Parameters<typeof initializer>[1]): string {
    const name = `constant ${this.constants.length}`;
    this.constants.push(initializer(name, value));
    return name;
  }

  scalar(value: number): string {
    return this.constant({ data: Float32Array.of(value), shape: [] });
  }

  /** Parameters of one shape, end to end along their first axis. */
  stacked(...names: string[]): string {
    return this.constant(this.#stack(names));
  }

  /** The same as the right side of a product. PyTorch stores its transpose. */
  matrix(...names: string[]): string {
    const { data, shape } = this.#stack(names);
    return this.constant({ data: transposed(data, shape[0]!), shape: shape.toReversed() });
  }

  #stack(names: string[]) {
    const parts = names.map(this.#parameter);
    const { shape, data: first } = parts[0]!;
    const data = new Float32Array(parts.length * first.length);
    parts.forEach((part, index) => data.set(part.data, index * first.length));
    return { data, shape: shape.with(0, parts.length * shape[0]!) };
  }
}

const normOf = (graph: Writer, name: string) =>
  ['weight', 'bias'].map((part) => graph.stacked(`${name}.LayerNorm.${part}`));

function embeddings(graph: Writer, length: string): string {
  const table = (name: string) => graph.stacked(`embeddings.${name}_embeddings.weight`);
  const words = graph.op('Gather', [table('word'), 'input_ids']);
  const segments = graph.op('Gather', [table('token_type'), 'token_type_ids']);
  const positions = graph.op('Slice', [table('position'), graph.constant(integers([0])), length]);
  const sum = graph.op('Add', [graph.op('Add', [words, segments]), positions]);
  return graph.op('LayerNormalization', [sum, ...normOf(graph, 'embeddings')], NORM);
}

/** What is added to the scores: 0 for a token, and far less for padding. Attention's own mask has no GPU kernel. */
function attentionBias(graph: Writer, length: string): string {
  const isToken = graph.op('Cast', ['attention_mask'], { to: FLOAT });
  const penalty = graph.op('Mul', [graph.op('Sub', [isToken, graph.scalar(1)]), graph.scalar(1e4)]);
  const row = graph.op('Unsqueeze', [penalty, graph.constant(integers([1, 2]))]);
  return graph.op('Expand', [row, graph.op('Concat', [length, length], { axis: 0 })]);
}

function layer(graph: Writer, name: string, x: string, bias: string): string {
  const product = (dense: string, input: string) => graph.op('MatMul', [input, graph.matrix(`${dense}.dense.weight`)]);
  const biasOf = (dense: string) => graph.stacked(`${dense}.dense.bias`);
  const addAndNorm = (dense: string, input: string, skip: string) =>
    graph.op('SkipLayerNormalization', [product(dense, input), skip, ...normOf(graph, dense), biasOf(dense)], NORM);
  const projections = (part: string) => ['query', 'key', 'value'].map((of) => `${name}.attention.self.${of}.${part}`);

  const [weights, biases] = [graph.matrix(...projections('weight')), graph.stacked(...projections('bias'))];
  const mixed = graph.op('Attention', [x, weights, biases, '', '', bias], { num_heads: HEADS });
  const attended = addAndNorm(`${name}.attention.output`, mixed, x);
  const expanded = graph.op('BiasGelu', [product(`${name}.intermediate`, attended), biasOf(`${name}.intermediate`)]);
  return addAndNorm(`${name}.output`, expanded, attended);
}

function batched(name: string, elemType: number, ...extents: (string | number)[]): Onnx.IValueInfoProto {
  const dim = ['batch_size', ...extents].map((size) =>
    typeof size === 'string' ? { dimParam: size } : { dimValue: size },
  );
  return { name, type: { tensorType: { elemType, shape: { dim } } } };
}

export function miniLmGraph(safetensors: ArrayBuffer): Uint8Array {
  const graph = new Writer(safetensors);
  const length = graph.op('Shape', ['input_ids'], { start: 1 });
  const bias = attentionBias(graph, length);
  let hidden = embeddings(graph, length);
  for (let index = 0; index < MINILM_LAYERS; index++) hidden = layer(graph, `encoder.layer.${index}`, hidden, bias);
  graph.op('MatMul', ['share_of_mean', hidden], {}, 'y');

  const perToken = ['input_ids', 'attention_mask', 'token_type_ids'].map((name) =>
    batched(name, INT32, 'sequence_length'),
  );
  return encode({
    name: 'MiniLM',
    node: graph.nodes,
    initializer: graph.constants,
    input: [...perToken, batched('share_of_mean', FLOAT, 1, 'sequence_length')],
    output: [batched('y', FLOAT, 1, WIDTH)],
  });
}
