// ONNX Runtime's LSTM of 8-bit matrices. As there, the inputs and each step's state are quantized to their own range.
import * as core from 'webgemm';
import type { Tensor, Weights } from 'webgemm';
import { operator } from '../../graph/node.js';
import { integerSource, loadWeights } from '../../graph/weights.js';
import { sumOf } from '../../values/arithmetic.js';
import { entry } from '../../values/layout.js';
import { extentsOf, indicesTo } from '../../values/shapes.js';
import type { Value } from '../../values/value.js';
import { byColumn, quantizeDynamically, times, toFloats } from '../quantized.js';
import { lstmOf } from './layer.js';
import type { Matrix, MatrixReader } from './matrices.js';

function matrixOf(b: Tensor | Weights, scale: Value, zero?: Value): Matrix {
  const [bScale, bZeroPoint] = [byColumn(scale)!, byColumn(zero)];
  return {
    depth: b.shape[0]!,
    multiply(x, { c, bias } = {}) {
      const [codes, xScale, aZeroPoint] = quantizeDynamically(x);
      return sumOf(
        core.matmulInteger(codes, b, { aZeroPoint, bZeroPoint, ...toFloats(times(xScale, bScale)) }),
        c,
        bias,
      );
    },
  };
}

/** A matrix is [directions, depth, gates * hidden]. Its scales and zero points come after the LSTM's own inputs. */
const quantizedMatrices: MatrixReader = (node, place) => {
  const [scalePlace, zeroPlace] = [6 + 2 * place, 7 + 2 * place];
  const packed = node.packs([place, zeroPlace], async (resources, codes, zeros) => {
    const all: Weights[] = [];
    for (const i of indicesTo(extentsOf('a matrix of the layer', codes.value.dims, 3)[0])) {
      const [matrix, zero] = resources.values(() => [entry(codes.value, 0, i), entry(zeros.value, 0, i)]);
      const source = await integerSource(matrix!, 'kn', zero);
      if (!source) return undefined;
      all.push(await loadWeights(resources, source));
    }
    return all;
  });
  return (inputs) => {
    const own = (at: number, direction: number) => entry(inputs[at]!, 0, direction);
    if (packed.value) return packed.value.map((weights, i) => [matrixOf(weights, own(scalePlace, i))]);
    const directions = indicesTo(inputs[place]!.dims[0]!);
    return directions.map((i) => [matrixOf(own(place, i).tensor, own(scalePlace, i), own(zeroPlace, i))]);
  };
};

export const DynamicQuantizeLSTM = operator([3, 12], (node) => {
  if (![8, 9, 10, 11].every((place) => node.has(place))) throw node.damaged('needs its scales and zero points');
  return lstmOf(node, quantizedMatrices);
});
