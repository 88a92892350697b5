// What no file of cases can hold: sequences, random numbers, refusals and errors.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { Tensor } from 'webgemm/onnx';
import { longList, range, sum } from '../compiler/helpers.js';
import { ctx, floats, longs, numbersOf, open, runOnce, typedError } from '../host.js';
import { float, graph, node, tensor, typeNumber } from '../writer.js';

const index = (value) => tensor('int64', [], [value]);
const contentsOf = (output) => [output.dims, numbersOf(output)];

/** A model of one node, whose inputs are these tensors. An input of undefined is left out. */
function single(operator, given, attributes, outputs = 'y') {
  const names = given.map((input, i) => (input ? `x${i}` : ''));
  const feeds = Object.fromEntries(given.flatMap((input, i) => (input ? [[names[i], input]] : [])));
  const inputs = Object.fromEntries(Object.entries(feeds).map(([name, { type }]) => [name, type]));
  return [{ opset: 21, inputs, nodes: [node(operator, names, outputs, attributes)], outputs }, feeds];
}

const zeros = (...dims) => floats(new Float32Array(dims.reduce((count, extent) => count * extent, 1)), dims);

test('a sequence is split, edited and joined', async () => {
  const parts = {
    inputs: { x: 'float32' },
    initializers: { first: index(0), last: index(-1), lengths: longList(1, 2), two: index(2) },
    nodes: [
      node('SplitToSequence', 'x', 'rows', { keepdims: 0 }),
      node('SequenceAt', 'rows last', 'bottom'),
      node('SequenceInsert', 'rows bottom first', 'longer'),
      node('SequenceLength', 'longer', 'length'),
      node('SequenceErase', 'longer two', 'shorter'),
      node('ConcatFromSequence', 'shorter', 'stacked', { axis: 1, new_axis: 1 }),
      node('SplitToSequence', 'x lengths', 'uneven'),
      node('SequenceAt', 'uneven last', 'tail'),
      node('SplitToSequence', 'x two', 'pairs'),
      node('SequenceAt', 'pairs last', 'rest'),
      node('SequenceConstruct', 'rest tail', 'both'),
      node('ConcatFromSequence', 'both', 'joined', { axis: 0 }),
    ],
    outputs: 'length stacked joined',
  };
  const { length, stacked, joined } = await runOnce(parts, { x: floats(range(6), [3, 2]) });
  assert.deepEqual(numbersOf(length), [4]);
  assert.deepEqual([stacked.dims, joined.dims].join(' '), '2,3 3,2');
  assert.deepEqual(numbersOf(stacked), [4, 0, 4, 5, 1, 5]);
  assert.deepEqual(numbersOf(joined), [4, 5, 2, 3, 4, 5]);
  assert.equal(ctx.memory().tensors, 0);
});

test('a loop fills a sequence', async () => {
  const body = graph({
    inputs: { turn: 'int64', goesOn: 'bool', before: 'int64' },
    nodes: [node('Mul', 'turn x', 'item'), node('SequenceInsert', 'before item', 'after')],
    outputs: 'goesOn after',
  });
  const parts = {
    inputs: { count: 'int64', x: 'int64' },
    nodes: [
      node('SequenceEmpty', '', 'empty', { dtype: typeNumber('int64') }),
      node('Loop', ['count', '', 'empty'], 'filled', { body }),
      node('ConcatFromSequence', 'filled', 'y', { axis: 0 }),
    ],
    outputs: 'y',
  };
  const { y } = await runOnce(parts, { count: longs([3], []), x: longs([1, 10], [2]) });
  assert.deepEqual(numbersOf(y), [0, 0, 1, 10, 2, 20]);
  assert.equal(ctx.memory().tensors, 0);
});

test('a scan takes and gives any axis, in either direction', async () => {
  const body = graph({
    inputs: { before: 'float32', column: 'float32' },
    nodes: [node('Add', 'before column', 'after'), node('Neg', 'after', 'negated')],
    outputs: 'after negated',
  });
  const sides = {
    scan_input_axes: [-1],
    scan_input_directions: [1],
    scan_output_axes: [1],
    scan_output_directions: [1],
  };
  const attributes = { body, num_scan_inputs: 1, ...sides };
  const { last, all } = await runOnce(...single('Scan', [zeros(2), floats(range(6), [2, 3])], attributes, 'last all'));
  assert.deepEqual(numbersOf(last), [3, 12]);
  assert.deepEqual(contentsOf(all).flat(), [2, 3, -3, -3, -2, -12, -9, -5]);
});

const DISTRIBUTIONS = [
  {
    operators: ['RandomUniform', 'RandomUniformLike'],
    given: { low: 1, high: 7 },
    mean: 4,
    variance: 3,
    kurtosis: 1.8,
  },
  { operators: ['RandomNormal', 'RandomNormalLike'], given: { mean: 4, scale: 2 }, mean: 4, variance: 4, kurtosis: 3 },
];

for (const { operators, given, mean, variance, kurtosis } of DISTRIBUTIONS) {
  for (const operator of operators) {
    test(`${operator} has its distribution, and draws anew on each run`, async () => {
      const [shape, isLike] = [[100, 200], operator.endsWith('Like')];
      const parameters = Object.entries({ ...given, seed: 3 }).map(([name, value]) => [name, float(value)]);
      const attributes = { ...Object.fromEntries(parameters), ...(!isLike && { shape }) };
      const [parts, feeds] = single(operator, isLike ? [zeros(...shape)] : [], attributes);
      const session = await open(parts);
      const [first, second] = [await session.run(feeds), await session.run(feeds)];
      await session.release();

      const values = numbersOf(first.y);
      const moment = (power) => sum(values.map((value) => (value - mean) ** power)) / values.length;
      assert.deepEqual(first.y.dims, shape);
      assert.ok(Math.abs(moment(1)) < 0.06, `the mean is off by ${moment(1)}`);
      assert.ok(Math.abs(moment(2) / variance - 1) < 0.04, `the variance is ${moment(2)}`);
      assert.ok(Math.abs(moment(4) / moment(2) ** 2 - kurtosis) < 0.15, `the fourth moment is ${moment(4)}`);
      assert.notDeepEqual(numbersOf(second.y), values);
      assert.deepEqual(numbersOf((await runOnce(parts, feeds)).y), values);
    });
  }
}

test('create names the attribute or input that it refuses', async () => {
  const [x, ints] = [zeros(1), new Tensor('int32', [1])];
  const grouped = [x, x, x, x, x, ints, ints];
  const heads = { num_heads: 1, kv_num_heads: 1 };
  const refusals = {
    'the attribute novel': ['Relu', [x], { novel: 1 }],
    'input_forget = 1': ['LSTM', [x, x, x], { input_forget: 1 }],
    "the activation 'Affine'": ['RNN', [x, x, x], { activations: ['Affine'] }],
    'inputs of type int32': ['Gemm', [ints, ints]],
    'ceil_mode = 1': ['LpPool', [x], { kernel_shape: [2], ceil_mode: 1 }],
    'do_rotary = 1': ['com.microsoft.Attention', [x, x], { num_heads: 1, do_rotary: 1 }],
    'causal = 0': ['com.microsoft.GroupQueryAttention', grouped, { ...heads, causal: 0 }],
    'the input k_scale': ['com.microsoft.GroupQueryAttention', [...grouped, ...Array.from({ length: 5 }), x], heads],
    'bits = 3': ['com.microsoft.GatherBlockQuantized', [x, ints, x], { bits: 3 }],
  };
  for (const [what, described] of Object.entries(refusals)) {
    await assert.rejects(open(single(...described)[0]), {
      code: 'unavailable',
      missing: [`${described[0]} with ${what}`],
    });
  }
});

test('an attribute of the wrong kind is not read as zero', async () => {
  const [parts] = single('LeakyRelu', [zeros(1)], { alpha: 2 });
  await assert.rejects(open(parts), { name: 'WebGemmError', message: /damaged: .*needs the attribute alpha as float/ });
});

test('run refuses what only its inputs show', async () => {
  const ints = (value) => new Tensor('int32', [value]);
  const [token, cache, heads] = [zeros(1, 1, 8), zeros(1, 1, 2, 8), { num_heads: 1, kv_num_heads: 1 }];
  const failures = [
    ['too-large', /length 4097, over the limit of 4096/, 'DFT', [zeros(1, 4097, 1)]],
    ['unavailable', /training_mode/, 'Dropout', [token, floats([0.5], []), new Tensor('bool', [true], [])]],
    ['shape-mismatch', /cannot multiply \[2\] by \[1\]/, 'MatMul', [longs([1, 2]), longs([1])]],
    [
      'unavailable',
      /a new key for each of the 2 queries/,
      'com.microsoft.MultiHeadAttention',
      [zeros(1, 2, 8), token, token],
      { num_heads: 1, unidirectional: 1 },
    ],
    [
      'shape-mismatch',
      /seqlens_k is \[5\].* a cache of 2/,
      'com.microsoft.GroupQueryAttention',
      [token, token, token, cache, cache, ints(5), ints(6)],
      heads,
    ],
  ];
  for (const [code, message, ...described] of failures) {
    await assert.rejects(runOnce(...single(...described)), typedError(code, message));
  }
  assert.equal(ctx.memory().tensors, 0);
});
