// What is computed once, what on the host, what is replayed, and what waits for a read.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { ctx, floats, longs, numbersOf, open } from '../host.js';
import { node, tensor } from '../writer.js';
import { assertClose, countingContext, input, longList, noise, number, profiled, range, weights } from './helpers.js';

test('constants fold, and the host computes with shapes', async () => {
  const parts = {
    inputs: { x: 'float32' },
    initializers: { table: weights([2000], 2), first: longList(0), second: longList(1), rest: longList(-1) },
    nodes: [
      node('Exp', 'table', 'folded'),
      node('ReduceMax', 'folded', 'top', { keepdims: 0 }),
      node('Shape', 'x', 'shape'),
      node('Slice', 'shape first second', 'rows'),
      node('Concat', 'rest rows', 'flipped', { axis: 0 }),
      node('Reshape', 'x flipped', 'turned'),
      node('Cast', 'rows', 'count', { to: 1 }),
      node('Sqrt', 'count', 'root'),
      node('Div', 'turned root', 'scaled'),
      node('Add', 'scaled top', 'y'),
    ],
    outputs: 'y',
  };
  const { y, ran } = await profiled(parts, { x: input([4, 3], 1) });
  assert.deepEqual(y.dims, [3, 4]);
  assertClose(
    y,
    noise([12], 1).map((x) => x / 2 + Math.exp(Math.max(...noise([2000], 2)))),
  );
  assert.deepEqual(ran, ['div + add']);
});

test('each shape is recorded once', async () => {
  const counter = countingContext();
  const session = await open(
    { inputs: { x: 'float32' }, nodes: [node('Neg', 'x', 'y')], outputs: 'y' },
    { context: counter.context },
  );
  for (const [run, length] of [2, 3, 2, 3, 3, 2].entries()) {
    const { y } = await session.run({ x: input([length], run) });
    assertClose(
      y,
      noise([length], run).map((x) => -x),
    );
  }
  assert.equal(counter.recordings, 2);
  await session.release();
});

test('a shape that depends on data follows it', async () => {
  const session = await open({
    inputs: { durations: 'float32' },
    initializers: { zero: tensor('int64', [], [0]), one: tensor('int64', [], [1]) },
    nodes: [
      node('ReduceSum', 'durations', 'total', { keepdims: 0 }),
      node('Cast', 'total', 'length', { to: 7 }),
      node('Range', 'zero length one', 'places'),
      node('Cast', 'places', 'times', { to: 1 }),
      node('Div', 'times total', 'y'),
    ],
    outputs: 'y',
  });
  for (const durations of [
    [1, 1],
    [3, 1],
    [1, 1],
    [1500, 2],
  ]) {
    const total = durations[0] + durations[1];
    assertClose(
      (await session.run({ durations: floats(durations) })).y,
      range(total).map((i) => i / total),
    );
  }
  await session.release();
});

test('an input that is a shape, and one that is an output too', async () => {
  const parts = {
    inputs: { x: 'float32', shape: 'int64' },
    nodes: [node('Reshape', 'x shape', 'y')],
    outputs: 'y shape x',
  };
  const session = await open(parts);
  for (const dims of [
    [2, 3],
    [3, 2],
  ]) {
    const { x, y, shape } = await session.run({ x: floats(range(6)), shape: longs(dims) });
    assert.deepEqual([y.dims, numbersOf(shape), numbersOf(x), numbersOf(y)], [dims, dims, range(6), range(6)]);
  }
  await session.release();
});

const [WIDTH, LAYERS] = [8, 3];

function layerNodes(i) {
  const own = (names) =>
    names.replaceAll(/\w+/g, (name) => (['positions', 'half'].includes(name) ? name : `${name}${i}`));
  const nodes = [
    ['Add', 'x positions', 'placed'],
    ['MatMul', 'placed wq', 'q'],
    ['MatMul', 'placed wk', 'fresh'],
    ['Concat', 'past fresh', 'present', { axis: 1 }],
    ['Transpose', 'present', 'keys', { perm: [0, 2, 1] }],
    ['MatMul', 'q keys', 'scores'],
    ['Softmax', 'scores', 'shares'],
    ['MatMul', 'shares present', 'mixed'],
    ['MatMul', 'mixed wo', 'projected'],
    ['Tanh', 'projected', 'bent'],
    ['Mul', 'bent half', 'halved'],
  ];
  return [
    ...nodes.map(([op, inputs, outputs, attributes]) => node(op, own(inputs), own(outputs), attributes)),
    node('Add', `x${i} halved${i}`, `x${i + 1}`),
  ];
}

const eachLayer = (make) => Object.fromEntries(range(LAYERS).flatMap(make));

/** Its position comes from the length of its past, so the host has a number that changes on every step. */
const DECODER = {
  inputs: { x0: 'float32', ...eachLayer((i) => [[`past${i}`, 'float32']]) },
  initializers: {
    second: longList(1),
    half: number(0.5),
    ...eachLayer((i) => ['wq', 'wk', 'wo'].map((name, j) => [name + i, weights([WIDTH, WIDTH], 3 * i + j)])),
  },
  nodes: [
    node('Shape', 'past0', 'shape'),
    node('Gather', 'shape second', 'position'),
    node('Cast', 'position', 'turns', { to: 1 }),
    node('Mul', 'x0 turns', 'angles'),
    node('Sin', 'angles', 'positions'),
    ...range(LAYERS).flatMap(layerNodes),
  ],
  outputs: [`x${LAYERS}`, ...range(LAYERS).map((i) => `present${i}`)].join(' '),
};

/** The result of each step. `run` takes its feeds. */
async function decode(steps, run, batch = 1) {
  let pasts = eachLayer((i) => [[`past${i}`, floats([], [batch, 0, WIDTH])]]);
  const results = [];
  for (const step of range(steps)) {
    const outputs = await run({ x0: input([batch, 1, WIDTH], step), ...pasts }, step);
    for (const past of Object.values(pasts)) past.dispose();
    pasts = eachLayer((i) => [[`past${i}`, outputs[`present${i}`]]]);
    results.push(...outputs[`x${LAYERS}`].data);
  }
  for (const past of Object.values(pasts)) past.dispose();
  return results;
}

/** A new session records the whole of each step. */
async function runAfresh(feeds) {
  const session = await open(DECODER);
  return session.run(feeds).finally(() => session.release());
}

test('a decoder whose past grows stops recording', async () => {
  const [counter, before] = [countingContext(), ctx.memory()];
  const preferredOutputLocation = eachLayer((i) => [[`present${i}`, 'gpu-buffer']]);
  const session = await open(DECODER, { context: counter.context, preferredOutputLocation });
  const counts = [];
  const run = (feeds) => session.run(feeds).finally(() => counts.push(counter.recordings));
  const expected = await decode(12, runAfresh);
  assertClose(await decode(12, run), expected, 1e-4);
  assertClose(await decode(12, run), expected, 1e-4);
  assert.equal(counts.at(-1), counts[4]);

  assertClose(await decode(8, run, 2), await decode(8, runAfresh, 2), 1e-4);
  assert.equal(counts.at(-1), counts.at(-4));
  await session.release();
  assert.deepEqual([ctx.memory().tensors, ctx.memory().bytes], [before.tensors, before.bytes]);
});

test('shapes that grew alike may come to differ', async () => {
  const branch = (name) => [
    node('Shape', name, `${name}Shape`),
    node('ConstantOfShape', `${name}Shape`, `${name}Zeros`),
  ];
  const steady = range(6).map((i) => node('Sin', `x${i}`, `x${i + 1}`));
  const session = await open({
    inputs: { a: 'float32', b: 'float32', x0: 'float32' },
    nodes: [...branch('a'), ...branch('b'), ...steady],
    outputs: 'aZeros bZeros x6',
  });
  for (const [a, b] of [
    [1, 1],
    [2, 2],
    [3, 3],
    [4, 4],
    [5, 2],
    [6, 3],
    [7, 4],
    [8, 8],
  ]) {
    const { aZeros, bZeros } = await session.run({ a: input([a], 1), b: input([b], 2), x0: input([2], 3) });
    assert.deepEqual([aZeros.dims, bZeros.dims], [[a], [b]]);
  }
  await session.release();
});

test('a shape may come of more elements than the host computes with', async () => {
  const scalar = (value) => tensor('int64', [], [value]);
  const session = await open({
    inputs: { x: 'float32' },
    initializers: { zero: scalar(0), one: scalar(1), last: longList(-1), start: longList(0) },
    nodes: [
      node('Size', 'x', 'count'),
      node('Range', 'zero count one', 'places'),
      node('Gather', 'places last', 'end'),
      node('Slice', 'x start end', 'y'),
    ],
    outputs: 'y',
  });
  for (const length of [1023, 1024, 1025])
    assert.deepEqual((await session.run({ x: input([length], 1) })).y.dims, [length - 1]);
  await session.release();
});

test('the host rounds to float16 as the device does', async () => {
  const values = [2.9999, -1e9, 2049, 2051, 65_519, 65_520, 3e-8, 2.9e-8, -0.1, 0];
  const casts = (name) => [
    node('Cast', name, `${name}16`, { to: 10 }),
    node('Cast', `${name}16`, `${name}32`, { to: 1 }),
  ];
  const initializers = { host: tensor('float32', [values.length], values) };
  const parts = {
    inputs: { device: 'float32' },
    initializers,
    nodes: [...casts('host'), ...casts('device')],
    outputs: 'host32 device32',
  };
  const { host32, device32 } = await profiled(parts, { device: floats(values) });
  assert.deepEqual(numbersOf(host32), [3, -Infinity, 2048, 2052, 65_504, Infinity, 2 ** -24, 0, -0.0999755859375, 0]);
  assert.deepEqual(numbersOf(device32), numbersOf(host32));
});

test('a chain of large constants is not held all at once', async () => {
  const nodes = [node('ConstantOfShape', 'shape', 'x0'), ...range(40).map((i) => node('Cos', `x${i}`, `x${i + 1}`))];
  const before = ctx.memory().reservedBytes;
  const session = await open({ initializers: { shape: longList(2 ** 20) }, nodes, outputs: 'x40' });
  assert.ok(ctx.memory().reservedBytes - before < 10 * 2 ** 22);
  assertClose([(await session.run({})).x40.data[7]], [0.739085]);
  await session.release();
});
