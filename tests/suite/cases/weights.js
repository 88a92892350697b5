// matmul and embedding with dense and quantized Weights, in every kernel variant.
import { cycle, edgeShapes, laidOut, LAYOUT_NAMES } from '../inputs.js';
import { ACTIVATIONS } from '../reference/elementwise.js';
import { reference } from '../reference/index.js';
import { filled, largest, plain, PlainWeights, range, vector } from '../reference/plain.js';
import { eachVariant } from '../tester.js';
import { denseWeights, nbitsWeights, QUANTIZED } from '../weights.js';

const dense = (random, k, n) => denseWeights(random.integers([k, n]), random.pick(['kn', 'nk']));
const KINDS = [dense, ...Object.values(QUANTIZED)];

/** The bits of a finite value that f16 holds exactly. */
function f16Bits(value) {
  const exponent = Math.max(-14, Math.floor(Math.log2(Math.abs(value))));
  return (value < 0 ? 0x8000 : 0) + (exponent + 14) * 1024 + Math.abs(value) * 2 ** (10 - exponent);
}

/** A sweep over sizes for the kinds of weights that `kindsOf` gives. */
const sweep = (kindsOf) =>
  eachVariant('product', async (t) => {
    for (const [turn, build] of kindsOf(t).entries()) {
      const edges = edgeShapes([
        [5, 7],
        [8, 4],
        [1, 9],
        [13, 33],
        [1, 64],
      ]).filter((_, index) => (index + turn) % t.byDepth(7, 3, 2) === 0);
      for (const [m, k, n] of [
        ...edges,
        [1, 288, 131],
        ...t.byDepth([9], [1, 8, 33], [1, 8, 32, 33]).map((columns) => [1, 1056, columns]),
        [3, 96, 70],
        t.byDepth([33, 64, 35], [67, 96, 130], [131, 544, 67]),
      ]) {
        t.agree('matmul', t.random.integers([m, k]), build(t.random, k, n));
      }
      await t.settle();
    }
  });

export default {
  'dense, at every edge': sweep(() => [dense]),

  'quantized, at every edge': sweep((t) => [QUANTIZED.q4, QUANTIZED.int8, ...t.share(KINDS.slice(3), 0, 1, 1, 2)]),

  'block sizes and zero points'(t) {
    const forms = [2, 4, 8].flatMap((bits) =>
      ['absent', 'number', 'packed', 'float'].map((zeros) => ({ bits, zeros })),
    );
    forms.forEach((form, index) => {
      for (const blockSize of t.byDepth(
        [cycle([16, 32, 64, 128, 256], index)],
        [16, cycle([32, 64, 128, 256], index)],
        [16, 32, 64, 128, 256],
      )) {
        const k = 2 * blockSize + cycle([blockSize, 5], index);
        const weights = nbitsWeights(t.random, k, 7, { ...form, blockSize });
        for (const m of [1, 18]) t.agree('matmul', t.random.integers([m, k]), weights);
      }
    });
  },

  'views, batches and 1-D operands'(t) {
    for (const build of t.share(KINDS, 2, 3, 7)) {
      const weights = build(t.random, 40, 11);
      t.share(LAYOUT_NAMES, 3, 8).forEach((_, layout) => {
        for (const shape of [[40], [2, 40], [2, 3, 5, 40]])
          t.agree('matmul', laidOut(t.random.integers(shape), layout), weights);
      });
      t.agree('matmul', t.random.integers([2, 40, 9]), weights, { transposeA: true });
    }
  },

  'the epilogue, f16 and real numbers'(t) {
    t.share(KINDS, 2, 3, 7).forEach((build, index) => {
      const dtype = cycle(['f32', 'f16'], index);
      for (const [m, k, n] of [
        [1, 70, 9],
        [21, 600, 13],
      ]) {
        const [c, bias] = [t.random.reals([2, m, n], dtype), t.random.reals([n], dtype)];
        const options = { alpha: 0.01, beta: -2, c, bias, activation: cycle(Object.keys(ACTIVATIONS), index) };
        t.agree('matmul', t.random.reals([2, m, k], dtype), build(t.random, k, n), options);
      }
    });
  },

  'f16 weights of every size of value'(t) {
    // On wasm, weights whose f16 are all finite and under 64 are held in a form of their own.
    // The last value is the one that decides, and with the longer K it is not in the first slab that is packed.
    for (const [extreme, k] of [
      [63.96875, 67],
      [65504, 67],
      [-64, t.byDepth(67, 33_001)],
    ]) {
      const matrix = t.random.among([k, 21], 'f16', [0, 2 ** -24, -1023 * 2 ** -24, 2 ** -14, -1.5, 1 + 2 ** -10]);
      matrix.data[matrix.data.length - 1] = extreme;
      const data = new Uint8Array(Uint16Array.from(reference.transpose(matrix).data, f16Bits).buffer);
      const weights = new PlainWeights({ format: 'gguf', type: 'F16', k, n: 21, data }, { ...matrix, dtype: 'f32' });
      t.agree('embedding', weights, range(21));
      for (const m of [1, 5]) t.agree('matmul', t.random.reals([m, k]), weights);
    }
  },

  'f16 scales of every size'(t) {
    for (const scale of [2 ** -24, 63.96875, 64]) {
      // A block of Q4_0 is its scale, then codes 0 to 15 in the low halves of its bytes, here with 9 in the high ones.
      const data = Uint8Array.of(f16Bits(scale), f16Bits(scale) >> 8, ...range(16).map((code) => 0x90 | code));
      const matrix = plain([32, 1], 'f32', (i) => (i < 16 ? i - 8 : 1) * scale);
      const weights = new PlainWeights({ format: 'gguf', type: 'Q4_0', k: 32, n: 1, data }, matrix);
      for (const m of [1, 5]) t.agree('matmul', t.random.integers([m, 32]), weights);
    }
  },

  'the same bits each time'(t) {
    const repeat = (m) => t.repeats('matmul', t.random.reals([m, 1024]), QUANTIZED.q4(t.random, 1024, 70));
    return Promise.all([1, 20].map(repeat));
  },

  async 'dense, quantized on import'(t) {
    for (const [index, quantize] of [
      { bits: 4 },
      { bits: 8 },
      { bits: 4, blockSize: 16 },
      { bits: 8, blockSize: 128 },
    ].entries()) {
      const [k, n] = [cycle([256, 150], index >> 1), 9];
      // Columns of very different sizes, one of zeros.
      const matrix = plain([k, n], 'f32', (i) => t.random.real(-1, 1) * cycle([1, 0, 50, 0.02], i % n));
      const weights = denseWeights(matrix, cycle(['kn', 'nk'], index), quantize);
      const kept = await t.read(t.own(t.call('embedding', weights, range(n))));
      const columns = reference.transpose(matrix);
      const steps = range(n).map(
        (column) => largest(columns.data.subarray(column * k, (column + 1) * k)) / (2 ** (quantize.bits - 1) - 1),
      );
      t.compare(
        kept,
        { ...columns, slack: columns.data.map((_, i) => steps[Math.floor(i / k)]) },
        `values kept by ${JSON.stringify(quantize)}`,
      );
      for (const m of [1, 18])
        t.agree('matmul', t.random.reals([m, k]), new PlainWeights(weights.source, reference.transpose(kept)));
    }
  },

  async 'quantizing on import refuses what is not finite, and takes f16 as it does f32'(t) {
    const source = (data) => ({ format: 'dense', layout: 'nk', k: 2, n: 1, data, quantize: { bits: 4 } });
    for (const Values of [Float32Array, globalThis.Float16Array].filter(Boolean)) {
      for (const bad of [NaN, Infinity, -Infinity])
        t.throws('invalid-argument', ['data', bad], () => t.ctx.weights(source(Values.of(1, bad))));
      const weights = t.own(t.ctx.weights(source(Values.of(-1, 1))));
      t.equal(await t.own(t.g.embedding(weights, [0])).array(), [[-1, 0.875]], 'opposite extremes');
    }
  },

  embedding(t) {
    for (const build of KINDS) {
      for (const [k, n] of [
        [1, 1],
        [37, 13],
        [1100, 70],
      ]) {
        const weights = build(t.random, k, n);
        t.agree('embedding', weights, [0, n - 1, -1, n >> 1]);
        t.agree('embedding', weights, laidOut(t.random.integers([2, 3], 'i32', -n - 2, n + 2), k));
      }
    }
    const weights = dense(t.random, 5, 4);
    for (const ids of [[], filled([], 2, 'i32'), vector([1, 2 ** 32 - 1], 'u32')]) t.agree('embedding', weights, ids);
  },
};
