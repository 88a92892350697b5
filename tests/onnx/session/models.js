// Small models that the tests of sessions and of loading share.
import { Random } from '../../suite/random.js';
import { float, graph, node, reference, tensor } from '../writer.js';

/** sum = x + [1, 2, 3], and negated = -x. */
export const PAIR = {
  inputs: { x: 'float32[rows,3]' },
  initializers: { w: tensor('float32', [3], [1, 2, 3]) },
  nodes: [node('Add', 'x w', 'sum'), node('Neg', 'x', 'negated')],
  outputs: { sum: 'float32[rows,3]', negated: 'float32[rows,3]' },
};

/** y = x, twice over along its one axis. */
export const doubling = (type) => ({
  inputs: { x: `${type}[n]` },
  nodes: [node('Concat', 'x x', 'y', { axis: 0 })],
  outputs: { y: type },
});

const random = new Random('weights');
const weights = (...dims) => {
  const length = dims.reduce((count, extent) => count * extent);
  return tensor(
    'float32',
    dims,
    Array.from({ length }, () => random.real(-1, 1)),
  );
};

/** It keeps constants in each way: packed, as tensors, on the host, folded, unused, and in a branch and a function. */
export const network = (width) => ({
  inputs: { ids: 'int64[tokens]', flag: 'bool[]' },
  initializers: {
    table: weights(32, width),
    matrix: weights(width, width),
    gain: weights(width),
    unused: weights(width, width),
    shape: tensor('int64', [3], [1, -1, width]),
  },
  functions: {
    'local.Leaky': {
      inputs: 'a',
      outputs: 'b',
      nodes: [node('LeakyRelu', 'a', 'b', { alpha: reference('slope') })],
      defaults: { slope: float(0.5) },
    },
  },
  nodes: [
    node('Gather', 'table ids', 'embedded'),
    node('Transpose', 'matrix', 'turned', { perm: [1, 0] }),
    node('MatMul', 'embedded turned', 'product'),
    node('Constant', '', 'bias', { value: weights(width) }),
    node('LayerNormalization', 'product gain bias', 'normal', { axis: -1 }),
    node('If', 'flag', 'chosen', {
      then_branch: graph({
        initializers: { own: weights(width, width) },
        nodes: [node('MatMul', 'normal own', 'a')],
        outputs: 'a',
      }),
      else_branch: graph({ nodes: [node('Mul', 'normal gain', 'b')], outputs: 'b' }),
    }),
    node('local.Leaky', 'chosen', 'active'),
    node('Reshape', 'active shape', 'rows'),
    node('Softmax', 'rows', 'y'),
  ],
  outputs: { y: `float32[1,tokens,${width}]` },
});
