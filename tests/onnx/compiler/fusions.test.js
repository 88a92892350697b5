// What exporters spell out becomes one operation, with the same values. What only looks like it keeps its meaning.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { Tensor } from 'webgemm/onnx';
import { ctx, floats, longs, open } from '../host.js';
import { float, node, tensor } from '../writer.js';
import { assertClose, input, longList, noise, number, profiled, range, rowsOf, sum, weights } from './helpers.js';

const graphOf = (inputs, initializers, nodes, outputs = 'y') => ({
  inputs: Object.fromEntries(inputs.split(' ').map((name) => [name, 'float32'])),
  initializers,
  nodes,
  outputs,
});

/** By Simpson's rule. */
function normalCdf(x) {
  const density = (t) => Math.exp((-t * t) / 2) / Math.sqrt(2 * Math.PI);
  const terms = range(201).map((i) => (i % 200 === 0 ? 1 : i % 2 ? 4 : 2) * density((x * i) / 200));
  return 0.5 + (sum(terms) * x) / 600;
}

const GELU_NUMBERS = { root: number(Math.SQRT2), one: number(1), half: number(0.5) };
const erfNodes = [node('Div', 'x root', 'a'), node('Erf', 'a', 'b'), node('Add', 'b one', 'gate')];
const tanhGelu = (x) => 0.5 * x * (1 + Math.tanh(Math.sqrt(2 / Math.PI) * (x + 0.044715 * x ** 3)));

const ACTIVATIONS = {
  'GELU, halved last': [
    ['gelu'],
    (x) => x * normalCdf(x),
    GELU_NUMBERS,
    [...erfNodes, node('Mul', 'x gate', 'c'), node('Mul', 'c half', 'y')],
  ],
  'GELU, halved first': [
    ['gelu'],
    (x) => x * normalCdf(x),
    GELU_NUMBERS,
    [...erfNodes, node('Mul', 'half x', 'c'), node('Mul', 'gate c', 'y')],
  ],
  'GELU with another factor': [
    ['div + erf + add + mul + mul'],
    (x) => 1.02 * x * normalCdf(x),
    { ...GELU_NUMBERS, half: number(0.51) },
    [...erfNodes, node('Mul', 'x gate', 'c'), node('Mul', 'c half', 'y')],
  ],
  'GELU by tanh': [
    ['gelu-tanh'],
    tanhGelu,
    { ...GELU_NUMBERS, three: number(3), cubic: number(0.044715), slope: number(Math.sqrt(2 / Math.PI)) },
    [
      node('Pow', 'x three', 'a'),
      node('Mul', 'a cubic', 'b'),
      node('Add', 'x b', 'c'),
      node('Mul', 'c slope', 'd'),
      node('Tanh', 'd', 'e'),
      node('Add', 'e one', 'gate'),
      node('Mul', 'x half', 'f'),
      node('Mul', 'f gate', 'y'),
    ],
  ],
  SiLU: [['silu'], (x) => x / (1 + Math.exp(-x)), {}, [node('Sigmoid', 'x', 'a'), node('Mul', 'a x', 'y')]],
  'hard swish': [
    ['hard-swish'],
    (x) => x * (x / 6 + 0.5),
    {},
    [node('HardSigmoid', 'x', 'a', { alpha: 1 / 6 }), node('Mul', 'x a', 'y')],
  ],
};

for (const [name, [operations, reference, initializers, nodes]] of Object.entries(ACTIVATIONS)) {
  test(name, async () => {
    const { y, ran } = await profiled(graphOf('x', initializers, nodes), { x: input([3, 7], 1) });
    assertClose(y, noise([3, 7], 1).map(reference));
    assert.deepEqual(ran, operations);
  });
}

const mean = (values) => sum(values) / values.length;
const overDeviation = (row) => row.map((x) => x / Math.sqrt(mean(row.map((each) => each * each)) + 0.01));
const centred = (row) => row.map((x) => x - mean(row));

const layerNorm = (scaleDims) =>
  graphOf('x', { two: number(2), epsilon: number(0.01), scale: weights(scaleDims, 2), bias: weights([5], 3) }, [
    node('ReduceMean', 'x', 'mean', { axes: [-1] }),
    node('Sub', 'x mean', 'centred'),
    node('Pow', 'centred two', 'square'),
    node('ReduceMean', 'square', 'variance', { axes: [-1] }),
    node('Add', 'variance epsilon', 'padded'),
    node('Sqrt', 'padded', 'deviation'),
    node('Div', 'centred deviation', 'unit'),
    node('Mul', 'unit scale', 'scaled'),
    node('Add', 'scaled bias', 'y'),
  ]);

test('a layer norm', async () => {
  const { y, ran } = await profiled(layerNorm([5]), { x: input([3, 5], 1) });
  const [scale, bias] = [noise([5], 2), noise([5], 3)];
  const expected = rowsOf(noise([3, 5], 1), 5).flatMap((row) =>
    overDeviation(centred(row)).map((x, i) => x * scale[i] + bias[i]),
  );
  assertClose(y, expected);
  assert.deepEqual(ran, ['layerNorm']);
});

test('a layer norm whose scale widens it', async () => {
  const { y } = await profiled(layerNorm([2, 5]), { x: input([1, 5], 1) });
  const [unit, bias] = [overDeviation(centred(noise([5], 1))), noise([5], 3)];
  assert.deepEqual(y.dims, [2, 5]);
  assertClose(
    y,
    noise([2, 5], 2).map((scale, i) => unit[i % 5] * scale + bias[i % 5]),
  );
});

test('an RMS norm, through casts that change nothing', async () => {
  const parts = graphOf('x', { two: number(2), one: number(1), epsilon: number(0.01), scale: weights([5], 2) }, [
    node('Cast', 'x', 'wide', { to: 1 }),
    node('Pow', 'wide two', 'square'),
    node('ReduceMean', 'square', 'mean', { axes: [-1] }),
    node('Add', 'mean epsilon', 'padded'),
    node('Sqrt', 'padded', 'root'),
    node('Div', 'one root', 'inverse'),
    node('Mul', 'x inverse', 'unit'),
    node('Cast', 'unit', 'narrow', { to: 1 }),
    node('Mul', 'scale narrow', 'y'),
  ]);
  const { y, ran } = await profiled(parts, { x: input([3, 5], 1) });
  assertClose(
    y,
    rowsOf(noise([3, 5], 1), 5).flatMap((row) => overDeviation(row).map((x, i) => x * noise([5], 2)[i])),
  );
  assert.deepEqual(ran, ['rmsNorm']);
});

test('a batch norm folds into the filter before it', async () => {
  const variance = tensor('float32', [2], [4, 0.25]);
  const parts = graphOf(
    'x',
    {
      filter: weights([2, 3, 1, 1], 2),
      scale: weights([2], 3),
      bias: weights([2], 4),
      mean: weights([2], 5),
      variance,
    },
    [
      node('Conv', 'x filter', 'plain'),
      node('BatchNormalization', 'plain scale bias mean variance', 'normal', { epsilon: float(0) }),
      node('Relu', 'normal', 'y'),
    ],
  );
  const { y, ran } = await profiled(parts, { x: input([1, 3, 2, 2], 1) });
  const planes = rowsOf(noise([12], 1), 4);
  const expected = rowsOf(noise([6], 2), 3).flatMap((filter, o) =>
    range(4).map((at) => {
      const plain = sum(filter.map((weight, c) => weight * planes[c][at]));
      return Math.max(0, ((plain - noise([2], 5)[o]) / [2, 0.5][o]) * noise([2], 3)[o] + noise([2], 4)[o]);
    }),
  );
  assertClose(y, expected);
  assert.deepEqual(ran, ['conv2d + relu']);
});

for (const [dims, isFolded] of [
  [[2, 1, 1], true],
  [[2], false],
]) {
  test(`a scale and a shift of shape [${dims}] after a convolution`, async () => {
    const initializers = {
      filter: tensor('float32', [2, 1, 1, 1], [2, 3]),
      scale: weights(dims, 2),
      shift: weights(dims, 3),
    };
    const nodes = [
      node('Conv', 'x filter', 'plain', { strides: [1, 1] }),
      node('Mul', 'plain scale', 'scaled'),
      node('Add', 'scaled shift', 'y'),
    ];
    const { y, ran } = await profiled(graphOf('x', initializers, nodes), { x: input([1, 1, 1, 2], 1) });
    const at = (i) => (dims.length === 3 ? i >> 1 : i % 2);
    assertClose(
      y,
      range(4).map((i) => noise([2], 1)[i % 2] * [2, 3][i >> 1] * noise([2], 2)[at(i)] + noise([2], 3)[at(i)]),
    );
    assert.equal(
      ran.some((name) => name.includes('mul')),
      !isFolded,
    );
  });
}

const [TOKENS, SIZE] = [3, 4];

/** `keyHeadOf` gives the head of keys and values for each head of queries, and `adjust` changes a score. */
function plainAttention(heads, keyHeads, keyHeadOf, adjust) {
  const inHeads = (count, seed) => rowsOf(rowsOf(noise([count, TOKENS, SIZE], seed), SIZE), TOKENS);
  const [q, k, v] = [inHeads(heads, 1), inHeads(keyHeads, 2), inHeads(keyHeads, 3)];
  return q.flatMap((queries, head) =>
    queries.flatMap((query, row) => {
      const shares = k[keyHeadOf(head)].map((key, column) =>
        Math.exp(adjust(sum(key.map((x, i) => x * query[i])), row, column)),
      );
      return range(SIZE).map(
        (i) => sum(shares.map((share, column) => share * v[keyHeadOf(head)][column][i])) / sum(shares),
      );
    }),
  );
}

const headFeeds = (heads, keyHeads) => ({
  q: input([1, heads, TOKENS, SIZE], 1),
  k: input([1, keyHeads, TOKENS, SIZE], 2),
  v: input([1, keyHeads, TOKENS, SIZE], 3),
});

const attentionNodes = (k, v, between) => [
  node('Transpose', k, 'keys', { perm: [0, 1, 3, 2] }),
  node('MatMul', 'q keys', 'product'),
  ...between,
  node('Softmax', 'scores', 'shares', { axis: -1 }),
  node('MatMul', `shares ${v}`, 'y'),
];

test('attention with a scale and a mask', async () => {
  const between = [node('Div', 'product two', 'scaled'), node('Add', 'scaled mask', 'scores')];
  const parts = graphOf('q k v mask', { two: number(2) }, attentionNodes('k', 'v', between));
  const { y, ran } = await profiled(parts, { ...headFeeds(2, 2), mask: floats([0, -1, -Infinity], [1, 1, 1, 3]) });
  assertClose(
    y,
    plainAttention(
      2,
      2,
      (head) => head,
      (score, _, column) => score / 2 + [0, -1, -Infinity][column],
    ),
  );
  // The last step puts the output in row-major order.
  assert.deepEqual(ran, ['attention', 'reshape']);
});

for (const [fill, isFused] of [
  [-3e38, true],
  [-2, false],
]) {
  test(`attention whose hidden scores become ${fill}`, async () => {
    const causal = tensor('bool', [3, 3], [1, 0, 0, 1, 1, 0, 1, 1, 1]);
    const parts = graphOf(
      'q k v',
      { causal, fill: number(fill) },
      attentionNodes('k', 'v', [node('Where', 'causal product fill', 'scores')]),
    );
    const { y, ran } = await profiled(parts, headFeeds(2, 2));
    assertClose(
      y,
      plainAttention(
        2,
        2,
        (head) => head,
        (score, row, column) => (column > row ? fill : score),
      ),
    );
    assert.equal(ran.includes('attention'), isFused);
  });
}

for (const [axis, keyHeadOf] of [
  [2, (head) => head >> 1],
  [1, (head) => head % 2],
]) {
  test(`attention whose heads are repeated along axis ${axis}`, async () => {
    const initializers = {
      axis: longList(axis),
      repeated: longList(1, 2, 2, TOKENS, SIZE),
      merged: longList(1, 4, TOKENS, SIZE),
    };
    const repeat = (name) => [
      node('Unsqueeze', `${name} axis`, `${name}1`),
      node('Expand', `${name}1 repeated`, `${name}2`),
      node('Reshape', `${name}2 merged`, `${name}3`),
    ];
    const nodes = [
      ...repeat('k'),
      ...repeat('v'),
      ...attentionNodes('k3', 'v3', [node('Identity', 'product', 'scores')]),
    ];
    const { y, ran } = await profiled(graphOf('q k v', initializers, nodes), headFeeds(4, 2));
    assertClose(
      y,
      plainAttention(4, 2, keyHeadOf, (score) => score),
    );
    // Only the usual order needs no copies.
    assert.deepEqual(ran, [...(axis === 2 ? [] : ['reshape', 'reshape']), 'attention', 'reshape']);
  });
}

test('attention whose shares are an output too', async () => {
  const parts = graphOf('q k v', {}, attentionNodes('k', 'v', [node('Identity', 'product', 'scores')]), 'y shares');
  const { y, shares, ran } = await profiled(parts, headFeeds(2, 2));
  assertClose(
    y,
    plainAttention(
      2,
      2,
      (head) => head,
      (score) => score,
    ),
  );
  assertClose(rowsOf([...shares.data], TOKENS).map(sum), range(6).fill(1));
  assert.deepEqual(ran, ['matmul', 'softmax', 'matmul']);
});

test('rotary embedding', async () => {
  const parts = graphOf(
    'x cos sin',
    { start: longList(0), middle: longList(2), end: longList(4), last: longList(-1) },
    [
      node('Slice', 'x start middle last', 'first'),
      node('Slice', 'x middle end last', 'second'),
      node('Neg', 'second', 'negated'),
      node('Concat', 'negated first', 'swapped', { axis: -1 }),
      node('Mul', 'x cos', 'a'),
      node('Mul', 'swapped sin', 'b'),
      node('Add', 'a b', 'y'),
    ],
  );
  const { y, ran } = await profiled(parts, { x: input([2, 3, 4], 1), cos: input([3, 4], 2), sin: input([3, 4], 3) });
  const [x, cos, sin] = [noise([24], 1), noise([12], 2), noise([12], 3)];
  assertClose(
    y,
    x.map((value, i) => value * cos[i % 12] + (i % 4 < 2 ? -x[i + 2] : x[i - 2]) * sin[i % 12]),
  );
  assert.equal(ran.length, 1);
});

const times = (rows, matrix, n) =>
  rows.flatMap((row) => range(n).map((j) => sum(row.map((x, i) => x * matrix[i * n + j]))));

for (const [biasDims, products] of [
  [[2], 1],
  [[3, 1], 3],
]) {
  test(`products of one input, with a bias of shape [${biasDims}]`, async () => {
    const parts = graphOf(
      'x',
      { a: weights([4, 2], 2), b: weights([4, 3], 3), c: weights([4, 2], 4), bias: weights(biasDims, 5) },
      [
        node('MatMul', 'x a', 'plain'),
        node('MatMul', 'x b', 'k'),
        node('MatMul', 'x c', 'v'),
        node('Add', 'bias plain', 'q'),
      ],
      'q k v',
    );
    const { q, k, v, ran } = await profiled(parts, { x: input([3, 4], 1) });
    const [rows, bias] = [rowsOf(noise([12], 1), 4), noise(biasDims, 5)];
    assertClose(
      q,
      times(rows, noise([8], 2), 2).map((x, i) => x + bias[products === 1 ? i % 2 : i >> 1]),
    );
    assertClose(k, times(rows, noise([12], 3), 3));
    assertClose(v, times(rows, noise([8], 4), 2));
    assert.equal(ran.filter((name) => name.includes('matmul')).length, products);
  });
}

/** The bytes that a session holds on the device, and its result. */
async function measured(parts, feeds) {
  const before = ctx.memory().bytes;
  const session = await open(parts);
  const bytes = ctx.memory().bytes - before;
  return { bytes, ...(await session.run(feeds).finally(() => session.release())) };
}

test('a table of embeddings that is also the output layer is held once', async () => {
  const parts = {
    inputs: { ids: 'int64' },
    initializers: { table: weights([256, 64], 1) },
    nodes: [node('Gather', 'table ids', 'x'), node('Transpose', 'table', 'matrix'), node('MatMul', 'x matrix', 'y')],
    outputs: 'y',
  };
  const { y, bytes } = await measured(parts, { ids: longs([7, -1], [2]) });
  const table = rowsOf(noise([256, 64], 1), 64);
  assertClose(
    y,
    [7, 255].flatMap((id) => table.map((row) => sum(row.map((x, i) => x * table[id][i])))),
    1e-4,
  );
  assert.ok(bytes < 1.5 * 256 * 64 * 4, `it holds ${bytes} bytes`);
});

const CODES = range(128 * 64).map((i) => ((i * 37) % 255) - 127);
const SCALES = range(64).map((i) => Math.fround(0.01 + i / 1000));
const QUANTIZED = { codes: tensor('int8', [128, 64], CODES), scales: tensor('float32', [64], SCALES) };

test('a matrix that is dequantized stays quantized', async () => {
  const parts = graphOf('x', QUANTIZED, [
    node('DequantizeLinear', 'codes scales', 'matrix'),
    node('MatMul', 'x matrix', 'y'),
  ]);
  const { y, bytes } = await measured(parts, { x: input([2, 128], 1) });
  assertClose(
    y,
    times(
      rowsOf(noise([256], 1), 128),
      CODES.map((code, i) => code * SCALES[i % 64]),
      64,
    ),
    1e-4,
  );
  assert.ok(bytes < 2 * CODES.length, `it holds ${bytes} bytes`);
});

test('a product of integers scales its own sums', async () => {
  const nodes = [
    node('MatMulInteger', 'x codes', 'sums'),
    node('Cast', 'sums', 'wide', { to: 1 }),
    node('Mul', 'wide scales', 'y'),
  ];
  const parts = { inputs: { x: 'uint8' }, initializers: QUANTIZED, nodes, outputs: 'y' };
  const { y, ran } = await profiled(parts, { x: new Tensor('uint8', range(128), [1, 128]) });
  assertClose(
    y,
    times([range(128)], CODES, 64).map((x, i) => x * SCALES[i]),
  );
  assert.deepEqual(ran, ['matmulInteger']);
});

const STORED = {
  int8: (codes) => codes,
  uint8: (codes) => codes.map((code) => code + 8),
  int4: (codes) => rowsOf(codes, 2).map(([low, high]) => (low & 15) | ((high & 15) << 4)),
  uint4: (codes) => rowsOf(codes, 2).map(([low, high]) => (low + 8) | ((high + 8) << 4)),
};

for (const [type, store] of Object.entries(STORED)) {
  test(`a matrix of ${type} in blocks stays quantized`, async () => {
    const [k, n, blocks] = [120, 64, 4];
    const [codes, zeros] = [k * n, blocks * n].map((count) => range(count).map((i) => ((i * 7 + (i >> 6)) % 16) - 8));
    const initializers = {
      codes: tensor(type, [k, n], store(codes)),
      scales: weights([blocks, n], 2),
      zeros: tensor(type, [blocks, n], store(zeros)),
    };
    const nodes = [
      node('DequantizeLinear', 'codes scales zeros', 'matrix', { axis: 0, block_size: 32 }),
      node('MatMul', 'x matrix', 'y'),
    ];
    const { y, bytes } = await measured({ ...graphOf('x', initializers, nodes), opset: 21 }, { x: input([2, k], 1) });
    const [scales, blockOf] = [noise([blocks, n], 2), (i) => Math.floor(i / (32 * n)) * n + (i % n)];
    const matrix = codes.map((code, i) => (code - zeros[blockOf(i)]) * scales[blockOf(i)]);
    assertClose(y, times(rowsOf(noise([2, k], 1), k), matrix, n), 1e-4);
    assert.ok(bytes < 2 * k * n, `it holds ${bytes} bytes`);
  });
}

test('a quantized table of embeddings stays quantized', async () => {
  const initializers = { codes: QUANTIZED.codes, scale: number(0.5) };
  const nodes = [node('DequantizeLinear', 'codes scale', 'table'), node('Gather', 'table ids', 'y')];
  const { y, bytes } = await measured(
    { inputs: { ids: 'int64' }, initializers, nodes, outputs: 'y' },
    { ids: longs([5], [1]) },
  );
  assertClose(
    y,
    rowsOf(CODES, 64)[5].map((code) => code / 2),
  );
  assert.ok(bytes < 2 * CODES.length, `it holds ${bytes} bytes`);
});

test('attention whose mask is its own scores', async () => {
  const parts = graphOf('q k v', {}, attentionNodes('k', 'v', [node('Add', 'product product', 'scores')]));
  assertClose(
    (await profiled(parts, headFeeds(2, 2))).y,
    plainAttention(
      2,
      2,
      (head) => head,
      (score) => 2 * score,
    ),
  );
});

test('attention with a guard against NaN, and heads too large for the kernel', async () => {
  const nodes = [
    node('MatMul', 'q keys', 'scores'),
    node('Softmax', 'scores', 'shares'),
    node('IsNaN', 'shares', 'isNan'),
    node('Where', 'isNan zero shares', 'guarded'),
    node('MatMul', 'guarded v', 'y'),
  ];
  const feeds = { q: input([1, 1, 1, 300], 1), keys: input([1, 1, 300, 1], 2), v: input([1, 1, 1, 300], 3) };
  assertClose((await profiled(graphOf('q keys v', { zero: number(0) }, nodes), feeds)).y, noise([300], 3));
});
