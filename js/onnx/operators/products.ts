// Matrix products.
import * as core from 'webgemm';
import type { Tensor, Weights } from 'webgemm';
import { show } from '../../check.js';
import { type Node, operator } from '../graph/node.js';
import { packMatrix } from '../graph/weights.js';
import { isFloat } from '../values/elements.js';
import { mismatch } from '../values/shapes.js';
import type { Value } from '../values/value.js';

/** The right-hand side of a product, which is packed once if it is a constant matrix. */
export function rightHandSide(node: Node, place: number, isTransposed = false) {
  const packed = node.packs([place], (resources, b) => packMatrix(resources, b, isTransposed ? 'nk' : 'kn'));
  return (b: Value): [Tensor | Weights, { transposeB?: boolean }] =>
    packed.value ? [packed.value, {}] : [b.tensor, { transposeB: isTransposed }];
}

/** The core's products take no wide integers, and floats would round them. So every term is formed, and summed. */
export function multiplyIntegers(a: Tensor, b: Tensor): Tensor {
  const isColumn = b.shape.length === 1;
  if (a.shape.at(-1) !== b.shape.at(isColumn ? 0 : -2)) {
    throw mismatch(`cannot multiply ${show(a.shape)} by ${show(b.shape)}`);
  }
  if (isColumn) return core.sum(core.mul(a, b), { axis: -1 });
  const right = a.shape.length === 1 ? b : core.reshape(b, b.shape.toSpliced(-2, 0, 1));
  return core.sum(core.mul(core.reshape(a, [...a.shape, 1]), right), { axis: -2 });
}

const MatMul = operator(2, (node) => {
  if (!isFloat(node.typeOf(0))) return (a, b) => multiplyIntegers(a.tensor, b.tensor);
  const right = rightHandSide(node, 1);
  return (a, b) => core.matmul(a.tensor, right(b)[0]);
});

export function gemmOf(node: Node): (a: Value, b: Value, c?: Value) => Tensor {
  if (!isFloat(node.typeOf(0))) node.refuse(`inputs of type ${node.typeOf(0)}`);
  const options = { transposeA: node.flag('transA'), alpha: node.float('alpha', 1) };
  const right = rightHandSide(node, 1, node.flag('transB'));
  const beta = node.float('beta', 1);
  return (a, b, c) => {
    const [matrix, layout] = right(b);
    return core.matmul(a.tensor, matrix, { ...options, ...layout, ...(c && { c: c.tensor, beta }) });
  };
}

export const PRODUCTS = { MatMul, Gemm: operator([2, 3], gemmOf) };
