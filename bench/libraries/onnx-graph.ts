// Builds the ONNX model of one row. Weights are initializers, so that the runtime may pack them as it loads.
import proto, { type onnx as Onnx } from 'onnx-proto';
import { transposed, type Operand } from '../workloads/operands.ts';
import { NORM_EPSILON, Q4_BLOCK, type SingleWorkload } from '../workloads/workloads.ts';
import type { Activations } from './library.ts';

const { AttributeProto, ModelProto, TensorProto } = proto.onnx;
const { FLOAT, INT8, INT32, INT64, UINT8 } = TensorProto.DataType;

export const CONTRIB_OPSET = { domain: 'com.microsoft', version: 1 };

type Attributes = Record<string, number | number[]>;
type Constant = Operand | { data: BigInt64Array; shape: number[] };

export function node(opType: string, input: string[], attributes: Attributes = {}, output = ['y']): Onnx.INodeProto {
  const types = AttributeProto.AttributeType;
  const attribute = Object.entries(attributes).map(([name, value]) => {
    if (Array.isArray(value)) return { name, type: types.INTS, ints: value };
    return Number.isInteger(value) ? { name, type: types.INT, i: value } : { name, type: types.FLOAT, f: value };
  });
  return { opType, input, output, attribute };
}

/** Accuracy level 4 allows 8-bit activations, as webgemm's `compute: 'int8'` does. */
export function matMulNBits(
  input: string[],
  weights: { K: number; N: number; bits: number; block_size: number },
  activations: Activations,
  output?: string[],
): Onnx.INodeProto {
  const attributes = { ...weights, accuracy_level: activations === 'int8' ? 4 : 0 };
  return { ...node('MatMulNBits', input, attributes, output), domain: CONTRIB_OPSET.domain };
}

function elementType({ data }: Constant): number {
  if (data instanceof Float32Array) return FLOAT;
  if (data instanceof BigInt64Array) return INT64;
  if (data instanceof Int32Array) return INT32;
  return data instanceof Int8Array ? INT8 : UINT8;
}

export function initializer(name: string, constant: Constant): Onnx.ITensorProto {
  return { name, dims: constant.shape, dataType: elementType(constant), rawData: new Uint8Array(constant.data.buffer) };
}

export const integers = (values: number[]) => ({ data: BigInt64Array.from(values, BigInt), shape: [values.length] });

interface Graph {
  nodes: Onnx.INodeProto[];
  inputs: Record<string, Operand>;
  constants?: Record<string, Constant>;
  /** The element type of each output. The default is one of f32, named y. */
  outputs?: Record<string, number>;
}

interface Form {
  channelsLast: boolean;
  activations: Activations;
}

const REDUCTIONS = { sum: 'ReduceSum', mean: 'ReduceMean', max: 'ReduceMax', logSumExp: 'ReduceLogSumExp' };

function graphOf(w: SingleWorkload, operands: Operand[], { channelsLast, activations }: Form): Graph | undefined {
  const [a, b, c] = operands as [Operand, Operand, Operand];
  const ofA = (only: Onnx.INodeProto, constants?: Graph['constants']) => ({ nodes: [only], inputs: { a }, constants });
  switch (w.op) {
    case 'matmul': {
      const transposes = { transA: Number(w.transposeA ?? 0), transB: Number(w.transposeB ?? 0) };
      const product = w.transposeA || w.transposeB ? node('Gemm', ['a', 'b'], transposes) : node('MatMul', ['a', 'b']);
      return w.weights ? ofA(product, { b }) : { nodes: [product], inputs: { a, b } };
    }
    case 'int8':
      return { ...ofA(node('MatMulInteger', ['a', 'b']), { b }), outputs: { y: INT32 } };
    case 'q4': {
      const weights = { K: w.k, N: w.n, bits: 4, block_size: Q4_BLOCK };
      return ofA(matMulNBits(['a', 'b', 'c'], weights, activations), { b, c });
    }
    case 'sum':
    case 'mean':
    case 'max':
    case 'logSumExp': {
      const axes = integers(w.axis === undefined ? [...w.shape.keys()] : [w.axis]);
      return ofA(node(REDUCTIONS[w.op], ['a', 'axes'], { keepdims: 0 }), { axes });
    }
    case 'argmax':
      return { ...ofA(node('ArgMax', ['a'], { axis: w.axis, keepdims: 0 })), outputs: { y: INT64 } };
    case 'topK': {
      const top = node('TopK', ['a', 'k'], {}, ['values', 'y']);
      return { ...ofA(top, { k: integers([w.k]) }), outputs: { values: FLOAT, y: INT64 } };
    }
    case 'softmax':
      return ofA(node('Softmax', ['a'], { axis: w.axis }));
    case 'gelu':
      return ofA(node('Gelu', ['a']));
    case 'layerNorm':
      return (
        w.affine && ofA(node('LayerNormalization', ['a', 'b', 'c'], { axis: w.axis, epsilon: NORM_EPSILON }), { b, c })
      );
    case 'add':
      return { nodes: [node('Add', ['a', 'b'])], inputs: { a, b } };
    case 'transpose':
      return ofA(node('Transpose', ['a'], { perm: w.permutation }));
    case 'concat': {
      const inputs = Object.fromEntries(operands.map((part, i) => [`part ${i}`, part]));
      return { nodes: [node('Concat', Object.keys(inputs), { axis: w.axis })], inputs };
    }
    case 'gather':
      return { nodes: [node('Gather', ['a', 'b'], { axis: w.axis })], inputs: { a, b } };
    case 'conv': {
      const attributes = { pads: [1, 1, 1, 1], group: w.depthwise ? w.channels : 1 };
      if (!channelsLast) return ofA(node('Conv', ['a', 'b'], attributes), { b });
      // These transposes cancel the runtime's own, as neighbouring layers of a model would.
      const nodes = [
        node('Transpose', ['a'], { perm: [0, 3, 1, 2] }, ['image']),
        node('Conv', ['image', 'b'], attributes, ['convolved']),
        node('Transpose', ['convolved'], { perm: [0, 2, 3, 1] }),
      ];
      const image = { data: transposed(a.data, w.channels), shape: [1, w.height, w.width, w.channels] };
      return { nodes, inputs: { a: image }, constants: { b } };
    }
    default:
      return undefined;
  }
}

/** The model's bytes and what to feed it, if the row has a graph. The row's result is its output y. */
export function buildModel(w: SingleWorkload, operands: Operand[], form: Form) {
  const parts = graphOf(w, operands, form);
  if (!parts) return undefined;
  const { nodes, inputs, constants = {}, outputs = { y: FLOAT } } = parts;
  const graph: Onnx.IGraphProto = {
    name: w.id,
    node: nodes,
    input: Object.entries(inputs).map(([name, operand]) => {
      const shape = { dim: operand.shape.map((dimValue) => ({ dimValue })) };
      return { name, type: { tensorType: { elemType: elementType(operand), shape } } };
    }),
    initializer: Object.entries(constants).map(([name, constant]) => initializer(name, constant)),
    output: Object.entries(outputs).map(([name, elemType]) => ({ name, type: { tensorType: { elemType } } })),
  };
  return { model: encode(graph), inputs };
}

/** A model that gives each tensor back: input `${name} in` as output `name`. */
export function copyingModel(tensors: Record<string, { type: string }>): Uint8Array {
  const types: Record<string, number> = { float32: FLOAT, uint8: UINT8, int32: INT32, int64: INT64 };
  const names = Object.keys(tensors);
  const typeOf = (name: string) => ({ tensorType: { elemType: types[tensors[name]!.type] } });
  return encode({
    name: 'copy',
    node: names.map((name) => node('Identity', [`${name} in`], {}, [name])),
    input: names.map((name) => ({ name: `${name} in`, type: typeOf(name) })),
    output: names.map((name) => ({ name, type: typeOf(name) })),
  });
}

export function encode(graph: Onnx.IGraphProto): Uint8Array {
  const opsetImport = [{ domain: '', version: 20 }, CONTRIB_OPSET];
  return ModelProto.encode({ irVersion: 9, opsetImport, graph }).finish();
}
