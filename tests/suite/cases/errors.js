// Bad arguments throw a typed error at the call, which names the argument and its value. The context lives on.
import { reference } from '../reference/index.js';
import { REDUCTIONS } from '../reference/reductions.js';

const INVALID = 'invalid-argument';
const MISMATCH = 'shape-mismatch';
/** Where the API leaves the choice open. */
const EITHER = [INVALID, MISMATCH];

/** A case that gets the package, a maker of tensors and `throws`, and ends by checking that the context still works. */
const refusals = (body) => async (t) => {
  await body(
    t.g,
    (shape, dtype) => t.own(t.ctx.full(shape, 1, dtype)),
    (...args) => t.throws(...args),
    t,
  );
  t.agree('matmul', t.random.integers([3, 5]), t.random.integers([5, 2]));
};

const denseWeights = (t, ctx = t.ctx) =>
  t.own(ctx.weights({ format: 'dense', layout: 'kn', k: 3, n: 3, data: new Float32Array(9) }));

/** Valid arguments for `op` around an f32 or u8 [3, 3] tensor; options come last. */
function validArguments(g, op, x, bytes, weights) {
  const image = () => g.reshape(x, [1, 1, 3, 3]);
  const signal = () => g.reshape(x, [1, 1, 9]);
  const special = {
    matmul: () => [x, x, {}],
    matmulInteger: () => [bytes, bytes, {}],
    conv2d: () => [image(), image(), {}],
    conv2dInteger: () => [g.reshape(bytes, [1, 1, 3, 3]), g.reshape(bytes, [1, 1, 3, 3]), {}],
    convTranspose2d: () => [image(), image(), {}],
    conv1d: () => [signal(), signal(), {}],
    convTranspose1d: () => [signal(), signal(), {}],
    packFilter: () => [image(), {}],
    maxPool2d: () => [image(), { window: 2 }],
    avgPool2d: () => [image(), { window: 2 }],
    maxPool1d: () => [signal(), { window: 2 }],
    avgPool1d: () => [signal(), { window: 2 }],
    resize: () => [x, [2, 2], {}],
    pad: () => [g.reshape(x, [9]), [[1, 1]], {}],
    clamp: () => [x, 0, 1],
    embedding: () => [weights, [0]],
    topK: () => [x, 1, {}],
    cast: () => [x, 'i32'],
    quantize: () => [x, { scale: 1, dtype: 'u8' }],
    dequantize: () => [bytes, { scale: 1 }],
    reshape: () => [x, [9]],
    broadcastTo: () => [x, [2, 3, 3]],
    concat: () => [[x, x], {}],
    gather: () => [x, [0], {}],
    gatherElements: () => [x, g.cast(bytes, 'i32'), {}],
    scatterElements: () => [x, g.cast(bytes, 'i32'), x, {}],
    where: () => [bytes, x, x],
    rope: () => [x, { size: 2 }],
    attention: () => [image(), image(), image(), {}],
  };
  if (op in special) return special[op]();
  if (op in REDUCTIONS || /^(arg|softmax|logSoftmax|normalize|gelu|elu|leaky|hardSigmoid|slice|cumsum)|Norm$/.test(op))
    return [x, {}];
  return reference[op].length === 2 && op !== 'transpose' ? [x, x] : [x];
}

export default {
  products: refusals((g, ones, throws, t) => {
    const [a, b, weights] = [ones([2, 3]), ones([3, 5]), denseWeights(t)];
    throws(MISMATCH, ['[2,3]', '[4,5]'], () => g.matmul(a, ones([4, 5])));
    throws(MISMATCH, ['[2,3]', '[3,5]'], () => g.matmul(a, b, { transposeA: true }));
    throws(MISMATCH, ['[2,2,3]', '[7,3,5]'], () => g.matmul(ones([2, 2, 3]), ones([7, 3, 5])));
    throws(MISMATCH, ['[3,5]', '[3,3]'], () => g.matmul(b, weights));
    throws(MISMATCH, ['bias', '[4]', '[2,5]'], () => g.matmul(a, b, { bias: ones([4]) }));
    throws(MISMATCH, ['[7,2,5]'], () => g.matmul(a, b, { c: ones([7, 2, 5]) }));
    throws(EITHER, [], () => g.matmul(ones([]), b));
    throws(INVALID, ['i32'], () => g.matmul(ones([2, 3], 'i32'), b));
    throws(INVALID, ['activation', 'swish'], () => g.matmul(a, b, { activation: 'swish' }));
    throws(INVALID, ['compute', 'int4'], () => g.matmul(a, weights, { compute: 'int4' }));
    throws(INVALID, ['alpha'], () => g.matmul(a, b, { alpha: '2' }));
    throws(INVALID, ['transposeB'], () => g.matmul(a, b, { transposeB: 'no' }));
    throws(INVALID, ['transposeB'], () => g.matmul(a, weights, { transposeB: true }));
    throws(INVALID, [], () => g.matmul(weights, b));
    throws(INVALID, [3], () => g.embedding(weights, [3]));
    throws(INVALID, ['f32'], () => g.embedding(weights, a));
  }),

  'integer products': refusals((g, ones, throws, t) => {
    const [a, b] = [ones([2, 3], 'u8'), ones([3, 5], 'i8')];
    const requantized = (requantize) => g.matmulInteger(a, b, { requantize });
    const int8 = t.own(t.ctx.weights({ format: 'int8', layout: 'kn', k: 3, n: 5, data: new Int8Array(15) }));
    throws(INVALID, ['f32'], () => g.matmulInteger(ones([2, 3]), b));
    throws(INVALID, ['int8'], () => g.matmulInteger(a, denseWeights(t)));
    throws(INVALID, ['bZeroPoint'], () => g.matmulInteger(a, int8, { bZeroPoint: 1 }));
    throws(MISMATCH, ['[3,5]', '[2,3]'], () => g.matmulInteger(b, a));
    throws(INVALID, ['aZeroPoint', 1.5], () => g.matmulInteger(a, b, { aZeroPoint: 1.5 }));
    throws(INVALID, ['aZeroPoint', 'f32'], () => g.matmulInteger(a, b, { aZeroPoint: ones([2, 1]) }));
    throws(MISMATCH, ['bZeroPoint', '[4]'], () => g.matmulInteger(a, b, { bZeroPoint: ones([4], 'i8') }));
    throws(INVALID, ['bias', 'f32'], () => g.matmulInteger(a, b, { bias: ones([5]) }));
    throws(INVALID, ['dtype', 'f16', 'cast'], () => g.matmulInteger(a, b, { dtype: 'f16' }));
    throws(INVALID, ['clamp', 9, 4], () => g.matmulInteger(a, b, { clamp: [9, 4] }));
    throws(INVALID, ['nearest'], () => requantized({ mode: 'nearest' }));
    throws(INVALID, ['scale'], () => requantized({ mode: 'float' }));
    throws(INVALID, ['shift'], () => requantized({ mode: 'float', scale: 1, shift: 2 }));
    throws(INVALID, ['shift', 32, 31], () => requantized({ mode: 'integer', offset: 0, multiplier: 1, shift: 32 }));
    throws(INVALID, ['shift', -1], () => requantized({ mode: 'integer', offset: 0, multiplier: 1, shift: -1 }));
    throws(INVALID, ['exponent', -40], () => requantized({ mode: 'fixed-point', multiplier: 1, exponent: -40 }));
    throws(INVALID, ['multiplier', 2 ** 31], () =>
      requantized({ mode: 'fixed-point', multiplier: 2 ** 31, exponent: 0 }),
    );
  }),

  'convolution and pooling': refusals((g, ones, throws) => {
    const [x, filter] = [ones([1, 4, 5, 5]), ones([6, 4, 3, 3])];
    throws(EITHER, ['[4,5,5]'], () => g.conv2d(ones([4, 5, 5]), filter));
    throws(MISMATCH, [4, 7], () => g.conv2d(x, ones([6, 7, 3, 3])));
    throws(EITHER, [5, 7], () => g.conv2d(x, ones([6, 4, 7, 3])));
    throws(EITHER, [5], () => g.conv2d(x, filter, { dilations: 3 }));
    throws(EITHER, ['groups', 4], () => g.conv2d(x, ones([6, 1, 3, 3]), { groups: 4 }));
    throws(INVALID, ['groups', 0], () => g.conv2d(x, filter, { groups: 0 }));
    throws(INVALID, ['strides', 0], () => g.conv2d(x, filter, { strides: [1, 0] }));
    throws(INVALID, ['padding', -1], () => g.conv2d(x, filter, { padding: -1 }));
    throws(INVALID, ['padding', '[1,1,1]'], () => g.conv2d(x, filter, { padding: [1, 1, 1] }));
    throws(MISMATCH, ['bias', '[5]', 6], () => g.conv2d(x, filter, { bias: ones([5]) }));
    throws(INVALID, ['window'], () => g.maxPool2d(x, {}));
    throws(INVALID, ['window', 0], () => g.maxPool2d(x, { window: 0 }));
    throws(EITHER, [5, 6], () => g.maxPool2d(x, { window: 6 }));
  }),

  reductions: refusals((g, ones, throws) => {
    const x = ones([2, 3]);
    for (const axis of [2, -3, 0.5, NaN, 2 ** 32]) throws(INVALID, ['axis', axis], () => g.sum(x, { axis }));
    throws(INVALID, ['axis', 1], () => g.sum(x, { axis: [1, -1] }));
    throws(INVALID, ['axis', 1], () => g.layerNorm(x, { axis: [1, 1] }));
    throws(INVALID, ['keepDims'], () => g.max(x, { keepDims: 'yes' }));
    throws(INVALID, [], () => g.sum(x, 1));
    throws(INVALID, ['axis'], () => g.argmax(x, { axis: [0, 1] }));
    throws(EITHER, [], () => g.argmax(ones([0])));
    throws(EITHER, [], () => g.argmin(ones([2, 0]), { axis: 1 }));
    throws(EITHER, ['k', 4, 3], () => g.topK(x, 4));
    for (const k of [-1, 1.5]) throws(INVALID, ['k', k], () => g.topK(x, k));
    throws(INVALID, ['axis', 5], () => g.softmax(x, { axis: 5 }));
    throws(MISMATCH, ['mask', '[2]', '[2,3]'], () => g.softmax(x, { mask: ones([2]) }));
    throws(MISMATCH, ['scale', '[4]', '[2,3]'], () => g.rmsNorm(x, { scale: ones([4]) }));
    throws(INVALID, ['bias'], () => g.rmsNorm(x, { bias: ones([3]) }));
  }),

  'elementwise operations and dtypes': refusals((g, ones, throws) => {
    const [x, whole] = [ones([2, 3]), ones([2, 3], 'i32')];
    throws(MISMATCH, ['[2,3]', '[2]'], () => g.add(x, ones([2])));
    throws(INVALID, ['cast', 'f32', 'i32'], () => g.add(x, whole));
    throws(INVALID, ['cast', 'u8', 'i8'], () => g.mul(ones([1], 'u8'), ones([1], 'i8')));
    throws(INVALID, [], () => g.add(1, 2));
    throws(INVALID, [0.5, 'i32', 'cast'], () => g.mul(whole, 0.5));
    throws(INVALID, [-1, 'u8'], () => g.add(-1, ones([1], 'u8')));
    for (const op of [
      'mean',
      'l2',
      'logSumExp',
      'exp',
      'log',
      'sqrt',
      'sigmoid',
      'silu',
      'tanh',
      'gelu',
      'reciprocal',
      'erf',
      'sin',
      'elu',
      'logSoftmax',
      'normalize',
      'softmax',
      'layerNorm',
      'rmsNorm',
    ]) {
      throws(INVALID, ['cast', 'i32'], () => g[op](whole), op);
    }
    throws(INVALID, ['cast', 'i32'], () => g.pow(whole, whole));
    throws(INVALID, ['f64'], () => g.cast(x, 'f64'));
    throws(INVALID, ['approximate', 'fast'], () => g.gelu(x, { approximate: 'fast' }));
    throws(INVALID, ['dtype', 'i32', 'cast'], () => g.quantize(x, { scale: 1, dtype: 'i32' }));
    throws(INVALID, ['scale'], () => g.quantize(x, { dtype: 'u8' }));
    throws(INVALID, ['f32'], () => g.dequantize(x, { scale: 1 }));
  }),

  layout: refusals((g, ones, throws) => {
    const x = ones([2, 3]);
    throws(EITHER, ['[2,3]', '[4,2]'], () => g.reshape(x, [4, 2]));
    throws(EITHER, ['[2,3]', '[4,-1]'], () => g.reshape(x, [4, -1]));
    throws(EITHER, [-1], () => g.reshape(x, [-1, -1]));
    throws(EITHER, [-1], () => g.reshape(ones([0]), [0, -1]));
    for (const permutation of [[0, 0], [0], [0, 2]])
      throws(EITHER, [], () => g.transpose(x, permutation), `transpose by [${permutation}]`);
    throws(INVALID, ['axis', 2], () => g.slice(x, { axis: 2 }));
    throws(MISMATCH, ['[2,3]', '[4,3]'], () => g.broadcastTo(x, [4, 3]));
    throws(MISMATCH, ['[2,3]', '[3]'], () => g.broadcastTo(x, [3]));
    throws(INVALID, [], () => g.concat([]));
    throws(MISMATCH, ['[2,3]', '[2,4]'], () => g.concat([x, ones([2, 4])]));
    throws(INVALID, ['f32', 'i32'], () => g.concat([x, ones([2, 3], 'i32')]));
    for (const index of [2, -3, 0.5]) throws(INVALID, [index], () => g.gather(x, [0, index]));
    throws(INVALID, ['indices[1]', 2], () => g.gather(x, Int32Array.of(0, 2)));
    throws(INVALID, ['indices[0]', 2 ** 32 - 1], () => g.gather(x, Uint32Array.of(2 ** 32 - 1)));
    throws(INVALID, ['indices', 'Float32Array'], () => g.gather(x, Float32Array.of(0)));
    throws('too-large', ['shape', 256], () => g.reshape(x, Array(1e6).fill(1)));
    throws(INVALID, ['f32', 'cast'], () => g.gather(x, x));
    throws(EITHER, [], () => g.gather(ones([0, 3]), ones([1], 'i32')));
  }),

  'limits of size and rank': refusals((g, ones, throws, { ctx }) => {
    const over = Math.floor(ctx.info.maxTensorBytes / 4) + 1;
    const wide = (shape) => g.broadcastTo(ones([1]), shape);
    throws('too-large', [ctx.info.maxTensorBytes], () => ctx.full([over], 0));
    throws('too-large', [2 ** 20, 2 ** 31 - 1], () => ctx.full([0, 2 ** 20, 2 ** 20], 0));
    throws('too-large', [], () => ctx.full([2 ** 16, 2 ** 16], 0, 'u8'));
    throws('too-large', [], () => ctx.full([2 ** 16, 2 ** 16, 2 ** 16, 2 ** 16], 0));
    throws('too-large', [], () => g.add(wide([2 ** 16, 1]), wide([2 ** 16])));
    throws('too-large', [], () => g.matmul(wide([2 ** 16, 1]), wide([1, 2 ** 16])));
    throws([...EITHER, 'too-large'], [], () => ctx.tensor([1, 2], [2 ** 32 + 2]));
    throws([...EITHER, 'too-large'], [], () => g.reshape(ones([0]), [2 ** 16, 2 ** 16]));
    throws([INVALID, 'too-large'], [8], () => ctx.full([1, 1, 1, 1, 1, 1, 1, 1, 1], 0));
    throws([INVALID, 'too-large'], [8], () => g.gather(ones([1, 1, 1, 1, 1]), ones([1, 1, 1, 1, 1], 'i32')));
    for (const extent of [-2, 1.5, NaN]) throws(INVALID, ['shape', extent], () => ctx.full([extent], 0));
    throws(INVALID, ['bf16'], () => ctx.full([1], 0, 'bf16'));
  }),

  'every operation: unknown options, disposed tensors and things that are not tensors': refusals(
    (g, ones, throws, t) => {
      const live = [ones([3, 3]), ones([3, 3], 'u8'), denseWeights(t)];
      const dead = [ones([3, 3]), ones([3, 3], 'u8'), denseWeights(t)];
      for (const one of dead) one.dispose();
      for (const op of Object.keys(reference)) {
        const args = t.ctx.scope(() => validArguments(g, op, ...live));
        for (const made of args.filter((arg) => arg.dispose)) t.own(made);
        if (args.at(-1).constructor === Object) {
          throws(
            INVALID,
            ['colour'],
            () => g[op](...args.with(-1, { ...args.at(-1), colour: 1 })),
            `${op} with an unknown option`,
          );
        }
        throws('disposed', [], () => g[op](...validArguments(g, op, ...dead)), `${op} of a disposed tensor`);
        throws(INVALID, [], () => g[op](...args.with(0, { shape: [3, 3], dtype: 'f32' })), `${op} of a plain object`);
      }
      throws('disposed', [], () => g.matmul(live[0], live[0], { bias: dead[0] }));
      throws('disposed', [], () => g.matmul(live[0], dead[2]));
    },
  ),

  'a wrong name, of any type, gets the list of names': refusals((g, ones, throws, { ctx }) => {
    const [x, bytes] = [ones([1, 1, 3, 3]), ones([3, 3], 'u8')];
    for (const name of ['nothing', 7, null, 'x'.repeat(1000)]) {
      const refused = (last, action) => throws(INVALID, [last], action, `${action} for ${String(name).slice(0, 9)}`);
      refused('u8', () => g.cast(x, name));
      refused('u8', () => ctx.full([1], 0, name));
      refused('u8', () => ctx.tensor([1], [1], name));
      refused('u8', () => g.quantize(x, { scale: 1, dtype: name }));
      refused('f32', () => g.matmulInteger(bytes, bytes, { dtype: name }));
      refused('tanh', () => g.matmul(x, x, { activation: name }));
      refused('tanh', () => g.conv2d(x, x, { activation: name }));
      refused('Q6_K', () => ctx.weights({ format: 'gguf', k: 1, n: 1, data: new Uint8Array(4), type: name }));
    }
    throws(INVALID, ['data[1]', 0.5, 'cast'], () => ctx.tensor([1, 0.5], [2], 'i32'));
    throws(INVALID, ['value', 300, 'cast'], () => ctx.full([1], 300, 'u8'));
  }),

  'a getter that disposes of an operand': refusals((g, ones, throws, t) => {
    /** Options whose `key`, once it is read, gives the id of `x` to another tensor. */
    const treacherous = (x, key, value, rest = {}) =>
      Object.defineProperty(rest, key, {
        enumerable: true,
        get() {
          x.dispose();
          ones(x.shape);
          return value;
        },
      });
    const calls = [
      (x) => g.matmul(x, ones([2, 2]), treacherous(x, 'alpha', 1)),
      (x) => g.matmul(ones([2, 2]), ones([2, 2]), treacherous(x, 'compute', 'f32', { bias: x })),
      (x) => g.conv2d(x, ones([1, 1, 1, 1]), treacherous(x, 'groups', 1)),
      (x) => g.concat([x, x], treacherous(x, 'axis', 0)),
      (x) => g.gather(x, [0], treacherous(x, 'axis', 0)),
      (x) => g.reshape(x, treacherous(x, 0, 4, [4])),
      (x) => g.sum(x, { axis: treacherous(x, 0, 1, [1]) }),
      (x) => g.topK(x, 1, treacherous(x, 'axis', 0)),
    ];
    for (const call of calls) throws('disposed', ['[1,1,2,2]'], () => call(t.ctx.full([1, 1, 2, 2], 1)), String(call));
  }),

  'two contexts': refusals(async (g, ones, throws, t) => {
    const other = await t.newContext();
    const [x, foreign] = [ones([3, 3]), other.full([3, 3], 1)];
    throws(INVALID, ['context'], () => g.add(x, foreign));
    throws(INVALID, ['context'], () => g.matmul(x, x, { bias: foreign }));
    throws(INVALID, ['context'], () => g.matmul(x, denseWeights(t, other)));
    throws(INVALID, ['context'], () => g.concat([x, foreign]));
    throws(INVALID, ['context'], () => t.ctx.keep(foreign));
    t.equal(await g.sum(foreign).item(), 9, 'a sum in the other context');
  }),

  async 'options of createContext'(t) {
    const bad = [
      [{ colour: 1 }, 'colour'],
      [{ backend: 'cuda' }, 'cuda'],
      [{ threads: 0 }, 'threads'],
      [{ threads: 1.5 }, 1.5],
      [{ simd: 'avx' }, 'avx'],
      [{ gpu: { colour: 1 } }, 'colour'],
    ];
    for (const [options, word] of bad)
      await t.rejects(INVALID, [word], () => t.newContext(options), JSON.stringify(options));
  },
};
