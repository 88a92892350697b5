// The importers: values against other implementations (see fixtures/make-formats.py), resident size, and bad input.
import { describe } from '../compare.js';
import { ggufMakers, loadFixtures, resized, weightsOf } from '../fixtures.js';
import { attempt, corrupt } from '../junk.js';
import { plain, PlainWeights, range } from '../reference/plain.js';
import { eachVariant } from '../tester.js';
import { denseWeights, nbitsWeights, QUANTIZED } from '../weights.js';

function checkValues(t, fixture) {
  const [weights, { k, n }] = [weightsOf(fixture), fixture.source];
  t.agree('embedding', weights, range(n));
  for (const m of [1, 17]) t.agree('matmul', t.random.reals([m, k]), weights);
}

const sourceBytes = (source) => Object.values(source).reduce((bytes, field) => bytes + (field?.byteLength ?? 0), 0);

export default {
  async 'GGUF agrees with the gguf package'(t) {
    const fixtures = await loadFixtures(t, 'gguf');
    t.equal(fixtures.length, 16, 'GGUF types');
    for (const fixture of fixtures) {
      checkValues(t, fixture);
      const large = resized(t.random, fixture, t.byDepth(256, 256, 1280), 37);
      checkValues(t, large);
      if (fixture.block === 1) checkValues(t, resized(t.random, fixture, 7, 3));
    }
  },

  "GGUF with compute: 'int8'": eachVariant('quantized', async (t) => {
    const fixtures = (await loadFixtures(t, 'gguf')).filter(({ block }) => block > 1);
    for (const fixture of t.share(fixtures, 2, 13)) {
      const large = resized(t.random, fixture, t.byDepth(512, 512, 4608), 37);
      for (const m of [1, 17])
        t.agree('matmul', t.random.reals([m, large.source.k]), weightsOf(large), { compute: 'int8' });
    }
  }),

  async 'GGUF floats are quantized on import as dense ones are'(t) {
    const makers = await ggufMakers(t);
    const kept = (weights) => t.read(t.own(t.call('embedding', weights, range(37))));
    for (const type of ['F32', 'F16', 'BF16']) {
      for (const quantize of t.byDepth([{ bits: 4 }], [{ bits: 4 }, { bits: 8, blockSize: 64 }])) {
        const { source, matrix } = makers[type](150, 37);
        const expected = await kept(denseWeights(matrix, 'nk', quantize));
        t.compare(await kept(new PlainWeights({ ...source, quantize })), expected, `${type} to ${quantize.bits} bits`);
      }
    }
    const { source } = makers.Q8_0(32, 1);
    t.throws('invalid-argument', ['quantize'], () => t.ctx.weights({ ...source, quantize: { bits: 4 } }));
  },

  async 'MatMulNBits agrees with ONNX Runtime'(t) {
    for (const fixture of await loadFixtures(t, 'matmul-nbits')) checkValues(t, fixture);
  },

  async 'int8 agrees with ONNX Runtime'(t) {
    for (const fixture of await loadFixtures(t, 'int8')) {
      const [{ k, n }, { a, aZeroPoint, sums }] = [fixture.source, fixture.integer];
      checkValues(t, fixture);
      const m = a.length / k;
      t.gives(plain([m, n], 'i32', sums), 'matmulInteger', plain([m, k], 'u8', a), weightsOf(fixture), { aZeroPoint });
    }
  },

  async 'resident size'(t) {
    const [k, n] = [1024, 128];
    const gguf = (await loadFixtures(t, 'gguf')).map((fixture) => resized(t.random, fixture, k, n).source);
    const nbits = [2, 4, 8].flatMap((bits) =>
      ['absent', 'number', 'packed', 'float'].map((zeros) => nbitsWeights(t.random, k, n, { bits, zeros }).source),
    );
    const int8 = [QUANTIZED.int8, QUANTIZED['uint8 by column']].map((build) => build(t.random, k, n).source);
    for (const source of [...gguf, ...nbits, ...int8]) {
      const symmetric4 = source.bits === 4 && typeof source.zeroPoints !== 'object';
      const isCompact = source.format === 'int8' || symmetric4 || /^B?F|^Q[4-8]_/.test(source.type ?? '');
      const limit = isCompact ? 1.15 : 2.15;
      const before = t.ctx.memory().bytes;
      t.own(t.ctx.weights(source));
      const ratio = (t.ctx.memory().bytes - before) / sourceBytes(source);
      t.ok(
        ratio > 0.5 && ratio <= limit,
        `${describe(source)} takes ${ratio.toFixed(3)} of its source; the limit is ${limit}`,
      );
    }
  },

  async 'bad sources get typed errors'(t) {
    const ctx = await t.newContext();
    const refuses = (words, source) =>
      t.throws(['invalid-argument', 'shape-mismatch'], words, () => ctx.weights(source), describe(source));
    const q4 = nbitsWeights(t.random, 64, 3).source;
    const gguf = { format: 'gguf', type: 'Q4_0', k: 64, n: 3, data: new Uint8Array(108) };
    const dense = { format: 'dense', layout: 'kn', k: 7, n: 3, data: new Float32Array(21) };
    const int8 = { ...dense, format: 'int8', data: new Int8Array(21) };
    refuses([108, 107], { ...gguf, data: new Uint8Array(107) });
    refuses([108, 109], { ...gguf, data: new Uint8Array(109) });
    refuses([48, 32], { ...gguf, k: 48 });
    refuses([64, 256], { ...gguf, type: 'Q4_K' });
    refuses(['IQ2_S', 'Q4_0'], { ...gguf, type: 'IQ2_S' });
    refuses(['gptq'], { ...gguf, format: 'gptq' });
    refuses(['layout'], { ...gguf, layout: 'nk' });
    refuses([96, 95], { ...q4, data: new Uint8Array(95) });
    refuses(['scales', 6, 5], { ...q4, scales: new Float32Array(5) });
    refuses(['scales'], { ...q4, scales: undefined });
    refuses(['zeroPoints', 3, 7], { ...q4, zeroPoints: new Uint8Array(7) });
    refuses(['bits', 3], { ...q4, bits: 3 });
    for (const blockSize of [0, 8, 24]) refuses(['blockSize', blockSize], { ...q4, blockSize });
    refuses([21, 20], { ...dense, data: new Float32Array(20) });
    refuses(['layout'], { ...dense, layout: undefined });
    refuses(['bits', 5], { ...dense, quantize: { bits: 5 } });
    refuses(['k', -7], { ...dense, k: -7, n: -3 });
    refuses(['Float32Array'], { ...int8, data: dense.data });
    refuses(['scales', 3, 2], { ...int8, scales: new Float32Array(2) });
    refuses(['zeroPoints', 3, 4], { ...int8, zeroPoints: new Int8Array(4) });

    const reserved = ctx.memory().reservedBytes;
    for (const source of [q4, gguf, dense, int8]) {
      for (const size of [2 ** 13, 2 ** 16, 2 ** 32]) {
        t.throws(['invalid-argument', 'shape-mismatch', 'too-large'], [], () =>
          ctx.weights({ ...source, k: size, n: size }),
        );
      }
    }
    t.equal(ctx.memory().reservedBytes, reserved, 'bytes reserved after sizes that the data does not have');
  },

  async 'fuzzed sources never trap'(t) {
    const sources = [
      ...(await loadFixtures(t)).map(({ source }) => source),
      denseWeights(t.random.reals([40, 3]), 'nk', { bits: 4, blockSize: 16 }).source,
    ];
    for (let round = 0; round < (t.host.fuzzRounds ?? t.byDepth(200, 400, 2000)); round++) {
      const source = t.random.pick(sources);
      // Random bytes of the right length hold NaN and infinite scales.
      const noisy = { ...source, data: new source.data.constructor(t.random.bytes(source.data.byteLength).buffer) };
      const given = t.random.chance(0.1) ? noisy : corrupt(t.random, noisy);
      const weights = attempt(t, `weights(${describe(given)})`, () => t.ctx.weights(given));
      if (weights?.shape[0] < 1e4)
        attempt(t, `embedding of ${describe(given)}`, () => t.g.embedding(weights, [0]))?.dispose();
      weights?.dispose();
    }
    await t.ctx.sync();
    checkValues(t, (await loadFixtures(t)).at(-1));
  },
};
