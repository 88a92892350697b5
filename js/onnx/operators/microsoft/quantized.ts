// The operators that ONNX Runtime's quantizers write, beside ONNX's own.
import * as core from 'webgemm';
import type { Tensor } from 'webgemm';
import { type Node, type Operator, operator } from '../../graph/node.js';
import { sumOf } from '../../values/arithmetic.js';
import { channelsFirst, channelsLast } from '../../values/layout.js';
import { indicesTo } from '../../values/shapes.js';
import type { Value } from '../../values/value.js';
import { averagePoolOf, overSpace } from '../pooling.js';
import {
  byColumn,
  byRow,
  DequantizeLinear,
  integerProductOf,
  quantize,
  quantizeDynamically,
  QuantizeLinear,
  times,
  toCodes,
  toFloats,
} from '../quantized.js';
import { flatten } from '../shapes.js';

const DynamicQuantizeMatMul = operator([3, 5], (node) => {
  const multiply = integerProductOf(node, [1, 3]);
  return (a, b, bScale, bZero?: Value, bias?: Value) => {
    const [codes, scale, aZeroPoint] = quantizeDynamically(a.tensor);
    const options = { aZeroPoint, ...toFloats(times(scale, byColumn(bScale)!)) };
    return sumOf(multiply(codes, b, bZero, options), bias?.tensor);
  };
});

const MatMulIntegerToFloat = operator([4, 7], (node) => {
  const multiply = integerProductOf(node, [1, 5]);
  node.gives(node.typeOf(2));
  return (a, b, aScale, bScale, aZero?: Value, bZero?: Value, bias?: Value) => {
    const options = { aZeroPoint: byRow(aZero), ...toFloats(times(byRow(aScale)!, byColumn(bScale)!)) };
    return sumOf(multiply(a.tensor, b, bZero, options), bias?.tensor);
  };
});

const QGemm = operator([6, 9], (node) => {
  const [alpha, transposesA] = [node.float('alpha', 1), node.flag('transA')];
  const multiply = integerProductOf(node, [3, 5], node.flag('transB'));
  node.gives(node.has(8) ? node.typeOf(8) : 'float32');
  node.needsOnHost(7, 8);
  return (a, aScale, aZero, b, bScale, bZero, bias?: Value, scale?: Value, zero?: Value) => {
    const unit = times(times(byRow(aScale)!, alpha), byColumn(bScale)!);
    const options = {
      aZeroPoint: byRow(aZero),
      bias: bias?.tensor,
      ...(zero ? toCodes(unit, scale!, zero) : toFloats(unit)),
    };
    return multiply(transposesA ? core.transpose(a.tensor) : a.tensor, b, bZero, options);
  };
});

/**
 * An operation of floats on quantized operands, each of which is followed by its scale and its zero point. `operands`
 * are the places of those, and `result` is that of the result's scale.
 */
function inFloats(
  node: Node,
  operands: number[],
  result: number,
  apply: (floats: Tensor[], inputs: Value[]) => Tensor,
) {
  const type = node.typeOf(node.has(result + 1) ? result + 1 : operands[0]!);
  node.gives(type);
  return (...inputs: Value[]) => {
    const parametersAt = (place: number) => [byColumn(inputs[place])!, byColumn(inputs[place + 1]) ?? 0] as const;
    const floats = operands.map((place) => {
      const [scale, zeroPoint] = parametersAt(place + 1);
      return core.dequantize(inputs[place]!.tensor, { scale, zeroPoint });
    });
    return quantize(apply(floats, inputs), ...parametersAt(result), type);
  };
}

const unary = (read: (node: Node) => (x: Tensor, given: Value) => Tensor): Operator =>
  operator([2, 5], (node) => {
    const apply = read(node);
    return inFloats(node, [0], 3, ([x], [given]) => apply(x!, given!));
  });

const binary = (apply: core.Binary): Operator =>
  operator([2, 8], (node) => inFloats(node, [0, 3], 6, ([a, b]) => apply(a!, b!)));

const pool = (read: (node: Node) => core.Unary): Operator =>
  unary((node) => {
    const apply = read(node);
    return node.flag('channels_last') ? (x) => channelsLast(apply(channelsFirst(x))) : apply;
  });

const QLinearSoftmax = unary((node) => {
  const [axis, isOld] = [node.int('axis', -1), node.requiredInt('opset') < 13];
  return (x, given) =>
    isOld ? core.reshape(core.softmax(flatten(given.onDevice(x), axis).tensor), x.shape) : core.softmax(x, { axis });
});

export const QUANTIZED = {
  QuantizeLinear,
  DequantizeLinear,
  DynamicQuantizeMatMul,
  MatMulIntegerToFloat,
  QGemm,
  QLinearAdd: binary(core.add),
  QLinearMul: binary(core.mul),
  QLinearSigmoid: unary(() => (x) => core.sigmoid(x)),
  QLinearLeakyRelu: unary((node) => {
    const alpha = node.float('alpha', 0.01);
    return (x) => core.leakyRelu(x, { alpha });
  }),
  QLinearSoftmax,
  QLinearAveragePool: pool(averagePoolOf),
  QLinearGlobalAveragePool: pool(() => overSpace(core.mean)),
  QLinearConcat: operator([5, Infinity], (node) => {
    const axis = node.requiredInt('axis');
    const operands = indicesTo(Math.floor(node.inputs.length / 3)).map((i) => 2 + 3 * i);
    return inFloats(node, operands, 0, (parts) => core.concat(parts, { axis }));
  }),
  QLinearWhere: operator(9, (node) =>
    inFloats(node, [1, 4], 7, ([a, b], [condition]) => core.where(condition!.tensor, a!, b!)),
  ),
};
