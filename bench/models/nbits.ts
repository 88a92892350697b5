// MiniLM with 8-bit weights in MatMulNBits nodes, the quantized product that onnxruntime-web runs on a GPU.
import type { onnx as Onnx } from 'onnx-proto';
import type { Activations } from '../libraries/library.ts';
import { CONTRIB_OPSET, initializer, matMulNBits } from '../libraries/onnx-graph.ts';
import { transposed } from '../workloads/operands.ts';

/** With 8-bit activations, the blocks of examples/minilm.ts. The peer's tiled kernel for f32 ones needs 32. */
const BLOCK_SIZE: Record<Activations, number> = { int8: 64, f32: 32 };
/** What MatMulNBits assumes for 8 bits if it is given none. */
const ZERO_POINT = 128;
const WORD_TABLE = 'embeddings.word_embeddings.weight';
const WORD_VECTORS = '/embeddings/word_embeddings/Gather_output_0';

interface Part {
  nodes: Onnx.INodeProto[];
  constants: Onnx.ITensorProto[];
}

/** Rounds each block to the nearest multiples of its own scale. */
function quantize(values: Float32Array, blockSize: number) {
  const codes = new Uint8Array(values.length);
  const scales = new Float32Array(values.length / blockSize).map((_, index) => {
    const block = values.subarray(index * blockSize, (index + 1) * blockSize);
    const scale = block.reduce((largest, value) => Math.max(largest, Math.abs(value)), 0) / (ZERO_POINT - 1) || 1;
    block.forEach((value, i) => (codes[index * blockSize + i] = ZERO_POINT + Math.round(value / scale)));
    return scale;
  });
  return { codes, scales };
}

/** One node for a product and the addition of its bias, which the peer would not fuse on a GPU. */
function quantizedLayer(
  product: Onnx.INodeProto,
  add: Onnx.INodeProto,
  matrix: Onnx.ITensorProto,
  activations: Activations,
): Part {
  const [K, N] = matrix.dims!.map(Number) as [number, number];
  const blockSize = BLOCK_SIZE[activations];
  const values = new Float32Array(new Uint8Array(matrix.rawData!).buffer);
  const { codes, scales } = quantize(transposed(values, K), blockSize);
  const constants = [
    initializer(`${matrix.name}_codes`, { data: codes, shape: [N, K / blockSize, blockSize] }),
    initializer(`${matrix.name}_scales`, { data: scales, shape: [scales.length] }),
  ];
  const bias = add.input!.find((name) => name !== product.output![0])!;
  // The two inputs left empty are zero points and group indices.
  const input = [product.input![0]!, ...constants.map(({ name }) => name!), '', '', bias];
  return { nodes: [matMulNBits(input, { K, N, bits: 8, block_size: blockSize }, activations, add.output!)], constants };
}

function quantizedLookUp({ node, initializer: all }: Onnx.IGraphProto): Part {
  return {
    nodes: node!.filter(({ output }) => output![0]!.startsWith(WORD_VECTORS)),
    constants: all!.filter(({ name }) => name!.startsWith(WORD_TABLE)),
  };
}

/** The f32 graph with its weights quantized, and with the 8-bit table of words of the published `quantized` one. */
export function withMatMulNBits(
  float: Onnx.IModelProto,
  quantized: Onnx.IModelProto,
  activations: Activations,
): Onnx.IModelProto {
  const graph = float.graph!;
  const matrixOf = ({ opType, input }: Onnx.INodeProto) =>
    opType === 'MatMul' ? graph.initializer!.find(({ name }) => name === input![1]) : undefined;
  const products = graph.node!.filter(matrixOf);
  const parts = graph
    .node!.filter((node) => !products.includes(node))
    .map((node): Part => {
      if (node.output![0] === WORD_VECTORS) return quantizedLookUp(quantized.graph!);
      // Each product's one reader adds its bias.
      const product = products.find(({ output }) => node.input!.includes(output![0]!));
      return product
        ? quantizedLayer(product, node, matrixOf(product)!, activations)
        : { nodes: [node], constants: [] };
    });
  const node = parts.flatMap(({ nodes }) => nodes);
  const used = new Set(node.flatMap(({ input }) => input!));
  const constants = [...graph.initializer!, ...parts.flatMap((part) => part.constants)];
  return {
    ...float,
    opsetImport: [...float.opsetImport!, CONTRIB_OPSET],
    graph: { ...graph, node, initializer: constants.filter(({ name }) => used.has(name!)) },
  };
}
