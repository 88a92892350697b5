// The product that ONNX Runtime's dynamic quantizer writes: in integers, and then scaled.
import { mul } from 'webgemm';
import { widened } from '../../values/arithmetic.js';
import type { Value } from '../../values/value.js';
import type { Kernel } from '../step.js';
import { type Fusion, isShared, op, marked, tag } from './patterns.js';

/** The kernels of these take a scale as a fifth input, and then give floats. */
const scaledProduct = (operator: string): Fusion => ({
  roots: ['Mul'],
  pattern: op('Mul', op('Cast', marked('product', op(operator))), tag('scale')),
  replace(match, view) {
    const [product, root] = [match.marks.product!, match.steps.at(-1)!];
    if (isShared(match, view) || root.types[0] !== 'float32') return undefined;
    const [a, b, aZero = '', bZero = ''] = product.inputs;
    const multiply = product.kernel as Kernel;
    // The kernel takes one scale, or one for each column of a matrix.
    const matrix = operator === 'MatMulInteger' ? view.constants.get(b!)?.value : undefined;
    const columns = matrix?.rank === 2 ? matrix.dims[1] : 1;
    const kernel = (...inputs: Value[]) => {
      const scale = inputs[4]!;
      if (scale.rank <= 1 && (scale.count === 1 || scale.count === columns)) return multiply(...inputs);
      return mul(widened(scale.onDevice(multiply(...inputs.slice(0, 4)) as never)), scale.tensor);
    };
    const inputs = [a!, b!, aZero, bZero, match.names.scale!];
    return [{ ...product, inputs, outputs: root.outputs, types: root.types, kernel }];
  },
});

export const QUANTIZED: Fusion[] = [scaledProduct('MatMulInteger'), scaledProduct('ConvInteger')];
