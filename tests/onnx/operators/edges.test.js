// Edges that neither ONNX's node tests nor the cases from ONNX Runtime reach.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { Tensor } from 'webgemm/onnx';
import { floats, longs, numbersOf, runOnce, typedError } from '../host.js';
import { node, tensor, typeNumber } from '../writer.js';

const list = (...values) => tensor('int64', [values.length], values);

const CASTS = {
  int32: [2 ** 31 - 1, -(2 ** 31), -(2 ** 31), 300, -1],
  uint8: [255, 0, 0, 255, 0],
};

for (const [type, expected] of Object.entries(CASTS)) {
  test(`the host saturates a float to ${type} as the device does`, async () => {
    const values = [3e9, -Infinity, -3e38, 300.5, -1.5];
    const nodes = ['host', 'device'].map((name) => node('Cast', name, `${name}Cast`, { to: typeNumber(type) }));
    const initializers = { host: tensor('float32', [5], values) };
    const parts = { inputs: { device: 'float32' }, initializers, nodes, outputs: 'hostCast deviceCast' };
    const { hostCast, deviceCast } = await runOnce(parts, { device: floats(values) });
    assert.deepEqual([numbersOf(hostCast), numbersOf(deviceCast)], [expected, expected]);
  });
}

test('the host wraps a product of int32, and gives 0 for an integer over 0', async () => {
  const initializers = { most: tensor('int32', [], [2 ** 31 - 1]), five: list(-5), zero: list(0) };
  const nodes = [node('Mul', 'most most', 'square'), node('Div', 'five zero', 'ratio')];
  const { square, ratio } = await runOnce({ initializers, nodes, outputs: 'square ratio' }, {});
  assert.deepEqual([numbersOf(square), numbersOf(ratio)], [[1], [0]]);
});

test('a long range of float64 is exact', async () => {
  const initializers = Object.fromEntries([1e8, 1e8 + 2000, 1].map((x, i) => [`c${i}`, tensor('float64', [], [x])]));
  const nodes = [node('Range', 'c0 c1 c2', 'wide'), node('Cast', 'wide', 'y', { to: typeNumber('int64') })];
  const { y } = await runOnce({ initializers, nodes, outputs: 'y' }, {});
  assert.deepEqual(numbersOf(y).slice(-2), [1e8 + 1998, 1e8 + 1999]);
});

test('products that share their codes keep their own scales', async () => {
  const codes = tensor('uint8', [1, 1, 8], new Uint8Array(8).fill(0x99));
  const initializers = { codes, a: tensor('float32', [1], [1]), b: tensor('float32', [1], [2]) };
  const product = (scales) =>
    node('com.microsoft.MatMulNBits', `x codes ${scales}`, `${scales}Sum`, { K: 16, N: 1, block_size: 16 });
  const parts = { inputs: { x: 'float32' }, initializers, nodes: ['a', 'b'].map(product), outputs: 'aSum bSum' };
  const { aSum, bSum } = await runOnce(parts, { x: floats(new Float32Array(16).fill(1), [1, 16]) });
  assert.deepEqual([numbersOf(aSum), numbersOf(bSum)], [[16], [32]]);
});

test('a residual sum that is too large for float16 is still normalized', async () => {
  const [LARGE, ONE, MINUS_ONE] = [0x78e2, 0x3c00, 0xbc00];
  const parts = {
    inputs: { x: 'float16' },
    initializers: { scale: tensor('float16', [2], [ONE, ONE]) },
    nodes: [node('com.microsoft.SkipLayerNormalization', 'x x scale', 'y')],
    outputs: 'y',
  };
  const { y } = await runOnce(parts, { x: new Tensor('float16', Uint16Array.of(LARGE, 0), [1, 1, 2]) });
  assert.deepEqual([...new Uint16Array(y.data.buffer)], [ONE, MINUS_ONE]);
});

test('a slice backwards to the greatest integer takes all', async () => {
  const initializers = { start: list(-1), end: list(2n ** 63n - 1n), axis: list(0), step: list(-1) };
  const parts = {
    inputs: { x: 'float32' },
    initializers,
    nodes: [node('Slice', 'x start end axis step', 'y')],
    outputs: 'y',
  };
  assert.deepEqual(numbersOf((await runOnce(parts, { x: floats([1, 2, 3]) })).y), [3, 2, 1]);
});

test('each coordinate of a tuple is clamped to its own axis', async () => {
  const parts = { inputs: { x: 'float32', at: 'int64' }, nodes: [node('GatherND', 'x at', 'y')], outputs: 'y' };
  const { y } = await runOnce(parts, { x: floats([1, 2, 3, 4], [2, 2]), at: longs([0, 3], [1, 2]) });
  assert.deepEqual(numbersOf(y), [2]);
});

test('an empty batch is resized', async () => {
  const nodes = [node('Resize', ['x', '', '', 'sizes'], 'y')];
  const parts = { inputs: { x: 'float32' }, initializers: { sizes: list(0, 1, 4, 4) }, nodes, outputs: 'y' };
  assert.deepEqual((await runOnce(parts, { x: floats([], [0, 1, 2, 2]) })).y.dims, [0, 1, 4, 4]);
});

test('an empty tensor is not split into millions of parts', async () => {
  const nodes = [node('SplitToSequence', 'x', 'parts', { axis: 1 }), node('SequenceLength', 'parts', 'y')];
  const running = runOnce({ inputs: { x: 'float32' }, nodes, outputs: 'y' }, { x: floats([], [0, 3e7]) });
  await assert.rejects(running, typedError('too-large', /30000000/));
});
