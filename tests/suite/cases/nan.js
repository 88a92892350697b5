// On wasm, NaN passes through every operation as it does through IEEE arithmetic. WGSL promises nothing about it.
import { randomCall, randomTensor } from '../calls.js';
import { ACTIVATIONS, UNARY } from '../reference/elementwise.js';
import { reference } from '../reference/index.js';
import { filled, isFloat, plain, vector } from '../reference/plain.js';
import { REDUCTIONS } from '../reference/reductions.js';
import { eachVariant, onWasm } from '../tester.js';
import { QUANTIZED } from '../weights.js';

/** Under a vector, around the unrolled loops, and over a run. */
const LENGTHS = [1, 3, 4, 17, 67, 1030];

/** A copy of `x` with NaN at the flat index `at`. */
const spoil = (x, at) => plain(x.shape, x.dtype, (i) => (i === at ? NaN : x.data[i]));

/** For each length, two rows of which the first has a NaN at its start, its middle or its end. */
const spoiledRows = (t) =>
  LENGTHS.flatMap((length) =>
    [...new Set([0, length >> 1, length - 1])].map((at) => spoil(t.random.reals([2, length], 'f32', 0.9, 1.1), at)),
  );

/** Queues a call, which must give NaN where the reference does, and a number elsewhere. */
function agreeOnNaNs(t, op, ...args) {
  const expected = reference[op](...args);
  const accepts = (got, wanted) => Number.isNaN(got) === Number.isNaN(wanted);
  if (expected.shape && isFloat(expected.dtype)) t.gives({ ...expected, accepts }, op, ...args);
}

export default {
  'the reported cases': onWasm((t) => {
    t.gives(filled([3], NaN), 'softmax', vector([1, NaN, 2]));
    t.gives(filled([3], NaN), 'softmax', vector([1, Infinity, 2]));
    t.gives(filled([], NaN), 'logSumExp', vector([1, NaN, 2]));
    for (const op of ['exp', 'sigmoid', 'tanh', 'relu6']) t.gives(vector([NaN]), op, vector([NaN]));
  }),

  'elementwise operations': onWasm((t) => {
    for (const x of spoiledRows(t)) {
      for (const op of [...Object.keys(UNARY), 'gelu']) t.agree(op, x);
      t.agree('gelu', x, { approximate: 'tanh' });
      for (const op of ['add', 'sub', 'mul', 'div', 'maximum', 'minimum', 'pow']) {
        t.agree(op, x, 1.5);
        t.agree(op, 1.5, x);
      }
    }
    t.gives(vector([1]), 'pow', vector([NaN]), 0);
    t.gives(vector([0], 'i32'), 'cast', vector([NaN]), 'i32');
  }),

  'reductions and rows': onWasm((t) => {
    for (const x of spoiledRows(t)) {
      for (const axis of [0, 1]) {
        for (const op of [...Object.keys(REDUCTIONS), 'softmax', 'layerNorm', 'rmsNorm'])
          agreeOnNaNs(t, op, x, { axis });
        t.agree('argmax', x, { axis });
      }
      agreeOnNaNs(t, 'softmax', filled(x.shape, 1), { mask: x });
    }
  }),

  'fused activations': onWasm((t) => {
    const [a, b] = [spoil(t.random.reals([7, 9]), 20), t.random.reals([9, 19])];
    const image = spoil(t.random.reals([1, 2, 6, 7]), 17);
    for (const activation of Object.keys(ACTIVATIONS)) {
      agreeOnNaNs(t, 'matmul', a, b, { activation });
      agreeOnNaNs(t, 'conv2d', image, t.random.reals([9, 2, 3, 3]), { activation });
      agreeOnNaNs(t, 'conv2d', image, t.random.reals([2, 1, 3, 3]), { activation, groups: 2 });
    }
    t.agree('maxPool2d', image, { window: 2, strides: 1 });
  }),

  "activations that compute: 'int8' rounds": onWasm(
    eachVariant('integer', (t) => {
      for (const build of Object.values(QUANTIZED)) {
        for (const [m, at] of [
          [1, 0],
          [1, 199],
          [6, 333],
        ]) {
          const [a, weights] = [spoil(t.random.reals([m, 200]), at), build(t.random, 200, 9)];
          agreeOnNaNs(t, 'matmul', a, weights, { compute: 'int8' });
        }
      }
    }),
  ),

  'random calls': onWasm((t) => {
    for (let round = 0; round < t.byDepth(200, 400); round++) {
      const clean = randomTensor(t.random, ['f32', 'f16']);
      agreeOnNaNs(t, ...randomCall(t.random, spoil(clean, t.random.int(0, clean.data.length - 1))));
    }
  }),
};
