// Every case from WPT WebNN, ONNX and gemmlowp, each at its own tolerance.
import { axisOf } from '../reference/layout.js';
import { isFloat, plain, range } from '../reference/plain.js';
import { fromBase64 } from '../inputs.js';

const COUNT = 513;

const decode = ({ shape, dtype, data, base64 }) => plain(shape, dtype, base64 ? fromBase64(base64) : data.map(Number));

/** The place of a value among those that its dtype can hold, so that a difference counts steps. */
function ordinal(value, dtype) {
  const [fractionBits, lowest] = dtype === 'f16' ? [10, -14] : [23, -126];
  const exponent = Math.max(Math.floor(Math.log2(Math.abs(value))), lowest);
  return Math.sign(value) * (exponent - lowest + Math.abs(value) / 2 ** exponent) * 2 ** fractionBits;
}

function expectation(tensor, { ulp, rtol, atol }) {
  const { dtype } = tensor;
  const accepts = (got, wanted) => {
    if (!isFloat(dtype) || !Number.isFinite(wanted)) return Object.is(got, wanted);
    if (ulp === undefined) return Math.abs(got - wanted) <= atol + rtol * Math.abs(wanted);
    return Math.abs(ordinal(got, dtype) - ordinal(wanted, dtype)) <= ulp;
  };
  return { ...decode(tensor), accepts };
}

/** The cases give a norm's scale and bias along `axes`, in that order; the API broadcasts them against x. */
function norm(op) {
  return (t, [x, ...rest], { axes, epsilon, hasScale, hasBias }) => {
    const named = axes.map((axis) => axisOf(axis, x.shape.length));
    const order = range(named.length).toSorted((i, j) => named[i] - named[j]);
    const shape = x.shape.map((extent, axis) => (named.includes(axis) ? extent : 1));
    const next = () => t.g.reshape(t.call('transpose', rest.shift(), order), shape);
    const options = { axis: axes, epsilon, ...(hasScale && { scale: next() }), ...(hasBias && { bias: next() }) };
    return t.g[op](t.upload(x), options);
  };
}

const perRow = (value) => (Array.isArray(value) ? plain([value.length, 1], 'i32', value) : value);
const negated = (value) => (Array.isArray(value) ? value.map((item) => -item) : -value);

/** The operations whose cases do not read as a call of the same name. */
const TRANSLATIONS = {
  gemm: (t, [a, b, c], options) => t.call('matmul', a, b, { ...options, c }),
  transpose: (t, [x], { permutation }) => t.call('transpose', x, permutation),
  topK: (t, [x], { k, ...options }) => t.call('topK', x, k, options),
  layerNorm: norm('layerNorm'),
  rmsNorm: norm('rmsNorm'),
  qlinearMatmul: (t, [a, b], { aScale, aZeroPoint, bScale, bZeroPoint, yScale, yZeroPoint }, dtype) =>
    t.call('matmulInteger', a, b, {
      aZeroPoint,
      bZeroPoint,
      dtype,
      requantize: { mode: 'float', scale: (aScale * bScale) / yScale, zeroPoint: yZeroPoint },
    }),
  gemmlowp: (t, [a, b], { aOffset, bOffset, resultOffset, resultMultiplier, resultShift }, dtype) =>
    t.call('matmulInteger', a, b, {
      aZeroPoint: perRow(negated(aOffset)),
      bZeroPoint: negated(bOffset),
      dtype,
      requantize: {
        mode: 'integer',
        offset: perRow(resultOffset),
        multiplier: perRow(resultMultiplier),
        shift: resultShift,
      },
    }),
};

function compute(t, { op, inputs, options = {}, expected }) {
  const tensors = inputs.map(decode);
  if (TRANSLATIONS[op]) return TRANSLATIONS[op](t, tensors, options, expected[0].dtype);
  const { axes, ...rest } = options;
  const given = axes ? { axis: axes, ...rest } : rest;
  return t.call(op, ...tensors, ...(Object.keys(given).length > 0 ? [given] : []));
}

let loading;
function loadCases(t) {
  const read = async (source) => (await t.host.load(`conformance/${source}.jsonl`)).trim().split('\n');
  loading ??= Promise.all(['wpt', 'onnx', 'gemmlowp'].map(read)).then((files) =>
    files.flat().map((line) => JSON.parse(line)),
  );
  return loading;
}

const KINDS = {
  products: ['matmul', 'gemm'],
  'integer products': ['matmulInteger', 'qlinearMatmul', 'gemmlowp'],
  reductions: ['sum', 'mean', 'max', 'min', 'prod', 'l1', 'l2', 'sumSquare', 'logSumExp', 'argmax', 'argmin'],
  rows: ['topK', 'softmax', 'layerNorm', 'rmsNorm'],
  elementwise: ['add', 'sub', 'mul', 'div', 'gelu', 'relu', 'sigmoid', 'tanh'],
  layout: ['gather', 'transpose'],
  convolution: ['conv2d'],
};

const casesOf = (ops) => async (t) => {
  for (const one of (await loadCases(t)).filter(({ op }) => ops.includes(op))) {
    const [values, indices] = one.expected.map((tensor) => expectation(tensor, one.tolerance));
    const inputs = one.inputs.map(({ dtype, shape }) => `${dtype}[${shape}]`).join(', ');
    const label = `${one.id}: ${one.op}(${inputs}, ${JSON.stringify(one.options)}) within ${JSON.stringify(one.tolerance)}`;
    t.expect(() => compute(t, one), indices ? { values, indices } : values, label);
  }
};

export default {
  async 'none is left out'(t) {
    const ops = Object.values(KINDS).flat();
    const cases = await loadCases(t);
    t.equal(cases.length, COUNT, 'cases found');
    t.equal(
      cases.filter(({ op }) => !ops.includes(op)).map(({ id }) => id),
      [],
      'cases of no kind',
    );
  },
  ...Object.fromEntries(Object.entries(KINDS).map(([kind, ops]) => [kind, casesOf(ops)])),
};
