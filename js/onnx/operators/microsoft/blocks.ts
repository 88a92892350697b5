// Weights that are quantized in blocks.
import * as core from 'webgemm';
import type { Tensor } from 'webgemm';
import type { Constant } from '../../graph/constant.js';
import { type Node, operator, type Packed } from '../../graph/node.js';
import { floatsOf, loadWeights } from '../../graph/weights.js';
import { widened } from '../../values/arithmetic.js';
import { isFloat } from '../../values/elements.js';
import { gather, reshape } from '../../values/layout.js';
import { axisOf } from '../../values/shapes.js';
import type { Value } from '../../values/value.js';
import { wrapped } from '../gathers.js';
import { perElement } from '../quantized.js';

const matrixOf = (node: Node) => ({
  k: node.requiredInt('K'),
  n: node.requiredInt('N'),
  blockSize: node.requiredInt('block_size'),
});

function bitsOf(node: Node): 2 | 4 | 8 {
  const bits = node.int('bits', 4);
  if (bits === 2 || bits === 4 || bits === 8) return bits;
  node.refuse(`bits = ${bits}`);
  return 4;
}

/** Weights that come of no input may still not fold, as when they are drawn at random. */
function requirePacked<T>({ value }: Packed<T>): T {
  if (value) return value;
  throw new core.WebGemmError('unavailable', 'its quantized weights are not constants');
}

/** The level at which ONNX Runtime too rounds the activations to 8 bits. */
const INT8_ACCURACY = 4;

const MatMulNBits = operator([3, 6], (node) => {
  const [matrix, bits] = [matrixOf(node), bitsOf(node)];
  node.only('weight_prepacked', 0);
  const compute = node.int('accuracy_level', 0) === INT8_ACCURACY ? 'int8' : 'f32';
  node.without({ 4: 'g_idx' });
  node.needsConstantWeights(1, 2, 3);
  const weights = node.packs([1, 2, 3], (resources, codes, scales, zeros?: Constant) => {
    const way = JSON.stringify([matrix, bits, resources.numberOf(scales), zeros && resources.numberOf(zeros)]);
    return resources.once(codes, way, async () => {
      const zeroPoints = zeros && (await (isFloat(zeros.value.type) ? floatsOf(zeros.value) : zeros.value.bytes()));
      const parts = { data: await codes.value.bytes(), scales: await floatsOf(scales.value), zeroPoints };
      return loadWeights(resources, { format: 'matmul-nbits', ...matrix, bits, ...parts });
    });
  });
  return (a, _codes, _scales, _zeros, _groups, bias?: Value) =>
    core.matmul(a.tensor, requirePacked(weights), { compute, bias: bias?.tensor });
});

/** The codes within each byte, from its low bits, along the last axis. */
function unpack(bytes: Value, bits: number): Value {
  if (bits === 8) return bytes;
  const places = bytes.ctx.tensor([1, 2 ** bits, 4 ** bits, 8 ** bits].slice(0, 8 / bits), undefined, 'u8');
  const codes = core.mod(core.div(core.reshape(bytes.tensor, [...bytes.dims, 1]), places), 2 ** bits);
  return bytes.onDevice(core.reshape(codes, bytes.dims.with(-1, bytes.dims.at(-1)! * places.shape[0]!)));
}

/** bitsandbytes's values for each code: FP4, and then NF4. */
const FP4 = [0, 1 / 192, 2 / 3, 1, 1 / 3, 1 / 2, 1 / 6, 1 / 4];
const CODEBOOKS = [
  [...FP4, ...FP4.map((value) => -value)],
  [
    -1, -0.6961928, -0.52507305, -0.3949175, -0.28444138, -0.18477343, -0.091050036, 0, 0.0795803, 0.1609302, 0.2461123,
    0.33791524, 0.44070983, 0.562617, 0.72295684, 1,
  ],
];

/** The core has no such format, so the weights are widened once. */
const MatMulBnb4 = operator(3, (node) => {
  const [{ k, n, blockSize }, kind] = [matrixOf(node), node.requiredInt('quant_type')];
  if (!CODEBOOKS[kind]) node.refuse(`quant_type = ${kind}`);
  node.only('transB', 1);
  node.only('training_mode', 0);
  node.needsConstantWeights(1, 2);
  function widen(bytes: Value, scales: Value): Tensor {
    // Here the high bits come first.
    const codes = core.slice(unpack(reshape(bytes, [-1, 1]), 4).tensor, { axis: 1, step: -1 });
    const indices = core.slice(core.reshape(core.cast(codes, 'i32'), [-1]), { end: n * k });
    const factors = perElement(reshape(scales, [-1]), 0, blockSize, n * k);
    return core.mul(core.gather(node.ctx.tensor(CODEBOOKS[kind]!), indices), widened(factors));
  }
  const weights = node.packs([1, 2], async (resources, codes, scales) => {
    const values = node.ctx.scope(() => widen(codes.value, scales.value));
    const data = await values.data('f32').finally(() => values.dispose());
    return loadWeights(resources, { format: 'dense', layout: 'nk', k, n, data });
  });
  return (a) => core.matmul(a.tensor, requirePacked(weights));
});

/** Only the rows that are gathered are widened. */
const GatherBlockQuantized = operator([3, 4], (node) => {
  const [gatherAxis, quantizeAxis] = [node.int('gather_axis', 0), node.int('quantize_axis', 1)];
  const [blockSize, bits] = [node.int('block_size', 128), bitsOf(node)];
  // In bytes, codes are packed along the last axis, and stand around the middle of their range.
  const isPacked = node.typeOf(0) === 'uint8';
  const middle = isPacked ? 2 ** (bits - 1) : 0;
  const unpacked = (x: Value) => (isPacked ? unpack(x, bits) : x);
  node.gives(node.typeOf(2));
  return (table, indices, scales, zeros?: Value) => {
    const [across, along] = [axisOf(gatherAxis, table.rank), axisOf(quantizeAxis, table.rank)];
    if (isPacked && bits < 8 && across === table.rank - 1) {
      throw new core.WebGemmError('unavailable', 'it gathers along the axis that its codes are packed along');
    }
    const rowsOf = (x: Value) => gather(x, indices, across);
    const codes = unpacked(rowsOf(table));

    /** From a value for each block of the table to one for each gathered code. */
    function forEachCode(blocks: Value, decode: (rows: Value) => Value): Tensor {
      if (along === across) {
        const places = core.div(wrapped(indices.tensor, table.dims[across]!), blockSize);
        return gather(blocks, indices.onDevice(places), across).tensor;
      }
      const axis = along > across ? along + indices.rank - 1 : along;
      return perElement(decode(rowsOf(blocks)), axis, blockSize, codes.dims[axis]!).tensor;
    }
    const scale = forEachCode(scales, (rows) => rows);
    return core.dequantize(codes.tensor, { scale, zeroPoint: zeros ? forEachCode(zeros, unpacked) : middle });
  };
});

export const BLOCKS = { MatMulNBits, MatMulBnb4, GatherBlockQuantized };
