// Weights that are joined from several sources, and loadWeights.
import { describe } from '../compare.js';
import { ggufMakers } from '../fixtures.js';
import { cycle } from '../inputs.js';
import { reference } from '../reference/index.js';
import { range } from '../reference/plain.js';
import { eachVariant } from '../tester.js';
import { denseWeights, joinedWeights, QUANTIZED } from '../weights.js';

const dense = (random, k, n) => denseWeights(random.integers([k, n]), random.pick(['kn', 'nk']));
const KINDS = [dense, ...Object.values(QUANTIZED)];
const WIDTHS = [[64, 16, 16], [5, 13, 3], [1, 1], [33, 8, 70], [24]];
/** As the attention and feed-forward layers of real files have them. */
const MIXES = [
  ['Q4_K', 'Q4_K', 'Q6_K'],
  ['Q4_0', 'Q4_0', 'Q4_0'],
  ['Q5_0', 'Q5_0', 'Q8_0'],
  ['F16', 'Q4_1', 'BF16'],
  ['Q6_K', 'Q4_K', 'Q6_K'],
  ['Q2_K', 'Q3_K', 'Q5_K'],
  ['IQ4_XS', 'MXFP4', 'IQ4_NL'],
  ['F16', 'F16', 'F16'],
  ['Q8_0', 'F32', 'Q5_1'],
];

function checkUses(t, weights, options) {
  const [k, n] = weights.matrix.shape;
  for (const m of [1, 18]) {
    if (t.byDepth(false, true)) t.agree('matmul', t.random.reals([m, k]), weights, options);
    const epilogue = { alpha: 0.01, bias: t.random.reals([n]), c: t.random.reals([m, n]), activation: 'relu' };
    t.agree('matmul', t.random.reals([m, k]), weights, { ...options, ...epilogue });
  }
}

/** A Q4_0 source of many megabytes, of which every block is a copy of one of a few. */
function largeSource(makers, n) {
  const few = makers.Q4_0(4096, 7);
  const data = new Uint8Array((few.source.data.length / 7) * n);
  for (let at = 0; at < data.length; at += few.source.data.length)
    data.set(few.source.data.subarray(0, data.length - at), at);
  return { few, source: { ...few.source, n, data } };
}

export default {
  'of one format': eachVariant('quantized', (t) => {
    for (const [turn, build] of t.share(KINDS, 1, 3, 7).entries()) {
      for (const widths of t.byDepth([WIDTHS[1]], [WIDTHS[1], cycle(WIDTHS, turn + 2)], WIDTHS))
        checkUses(t, joinedWeights(widths.map((n) => build(t.random, cycle([96, 70], turn), n))));
    }
  }),

  'of several formats'(t) {
    for (const [turn, widths] of WIDTHS.slice(0, t.byDepth(1, 5)).entries()) {
      const weights = joinedWeights(widths.map((n, part) => cycle(KINDS, turn + part)(t.random, 96, n)));
      t.equal(t.upload(weights).shape, weights.matrix.shape, 'the shape');
      checkUses(t, weights);
      t.agree('matmul', t.random.reals([2, 3, 96], 'f16'), weights, { alpha: 0.01 });
    }
  },

  'of GGUF types': eachVariant('quantized', async (t) => {
    const makers = await ggufMakers(t);
    for (const types of t.share(MIXES, 1, 3, 9)) {
      for (const widths of t.byDepth([WIDTHS[1]], WIDTHS.slice(0, 2))) {
        const weights = joinedWeights(types.map((type, part) => makers[type](512, widths[part])));
        for (const compute of t.byDepth(['int8'], ['f32', 'int8'])) checkUses(t, weights, { compute });
      }
      await t.settle();
    }
  }),

  'in embedding'(t) {
    for (const [turn, widths] of WIDTHS.slice(0, t.byDepth(2, 5)).entries()) {
      for (const step of [0, 1]) {
        const weights = joinedWeights(widths.map((n, part) => cycle(KINDS, turn + step * part)(t.random, 37, n)));
        const n = weights.matrix.shape[1];
        t.agree('embedding', weights, range(n));
        t.agree('embedding', weights, t.random.integers([2, 9], 'i32', -n - 2, n + 2));
      }
    }
  },

  async 'bad lists get typed errors, and leave nothing behind'(t) {
    const [a, b] = [32, 64].map((k) => QUANTIZED.q4(t.random, k, 3).source);
    for (const [words, sources] of [
      [
        [32, 64],
        [a, b],
      ],
      [[], []],
      [[7], [a, 7]],
      [[], [[a], [a]]],
      [
        ['source[1]', 48, 47],
        [a, { ...a, data: a.data.subarray(1) }],
      ],
    ]) {
      const codes = ['invalid-argument', 'shape-mismatch'];
      t.throws(codes, words, () => t.ctx.weights(sources), describe(sources));
      await t.rejects(codes, words, () => t.ctx.loadWeights(sources), `loading ${describe(sources)}`);
    }
    t.throws('too-large', [257, 256], () => t.ctx.weights(Array.from({ length: 257 }, () => a)));
    await t.rejects('invalid-argument', ['signal'], () => t.ctx.loadWeights(a, { signal: 1 }));
    await t.rejects('invalid-argument', ['colour'], () => t.ctx.loadWeights(a, { colour: 1 }));
    t.equal([t.ctx.memory().tensors, t.ctx.memory().bytes], [0, 0], 'the memory');
  },

  async 'loadWeights gives what weights gives'(t) {
    const makers = await ggufMakers(t);
    const kinds = [
      ...t.share(KINDS, 2, 7).map((build) => build(t.random, 70, 13)),
      ...t.share(Object.values(makers), 2, 4, 16).map((make) => make(256, 37)),
      denseWeights(t.random.reals([64, 9]), 'kn', { bits: 4 }),
      joinedWeights([makers.Q4_K(256, 9), makers.Q6_K(256, 5)]),
    ];
    // All at once, as a model's loader may.
    const loaded = await Promise.all(kinds.map(({ source }) => t.ctx.loadWeights(source)));
    for (const [index, kind] of kinds.entries()) {
      const x = t.random.reals([3, kind.matrix.shape[0]]);
      const product = (weights) => t.read(t.own(t.ctx.scope(() => t.call('matmul', x, weights))));
      t.compare(await product(t.own(loaded[index])), await product(kind), describe(kind));
    }
  },

  async 'loadWeights of many steps, with other work between them'(t) {
    const n = t.byDepth(4099, 12_001);
    const { few, source } = largeSource(await ggufMakers(t), n);
    const loading = t.ctx.loadWeights(source);
    t.agree('matmul', t.random.integers([9, 33]), t.random.integers([33, 5]));
    await t.settle();
    const weights = t.own(await loading);
    const ids = [...range(60).map(() => t.random.int(0, n - 1)), 0, n - 1];
    const expected = reference.embedding(
      few,
      ids.map((id) => id % 7),
    );
    t.expect(() => t.g.embedding(weights, ids), expected);
  },

  async 'loadWeights refuses data that is taken away before it ends'(t) {
    const { source } = QUANTIZED.q4(t.random, 64, 3);
    const loading = t.ctx.loadWeights(source);
    structuredClone(source.data.buffer, { transfer: [source.data.buffer] });
    await t.rejects('invalid-argument', ['data', 'detached'], () => loading);
    t.equal(t.ctx.memory().bytes, 0, 'the bytes');
  },

  async 'loadWeights stops when it is aborted, or its context is disposed'(t) {
    const { source } = largeSource(await ggufMakers(t), 40_000);
    const reason = new Error('enough');
    for (const early of [true, false]) {
      const controller = new AbortController();
      if (early) controller.abort(reason);
      const loading = t.ctx.loadWeights(source, { signal: controller.signal });
      controller.abort(reason);
      t.ok((await loading.then(t.own.bind(t), (error) => error)) === reason, 'it did not reject with the reason');
      t.equal([t.ctx.memory().tensors, t.ctx.memory().bytes], [0, 0], 'the memory');
    }
    const other = await t.newContext();
    await t.rejects('disposed', [], () => {
      const loading = other.loadWeights(source);
      other.dispose();
      return loading;
    });
    t.agree('matmul', t.random.integers([2, 32]), QUANTIZED.q4(t.random, 32, 3));
  },
};
