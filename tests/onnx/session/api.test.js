// InferenceSession behaves as onnxruntime-web's does, which the first test runs beside it.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import * as peer from 'onnxruntime-web';
import byDefault, * as ort from 'webgemm/onnx';
import {
  assertRefused,
  ctx,
  floats,
  held,
  numbersOf,
  open,
  openContext,
  openDuring,
  runOnce,
  typedError,
} from '../host.js';
import { model, node, tensor } from '../writer.js';
import { PAIR } from './models.js';

const feeds = { x: floats([10, 20, 30], [1, 3]) };
const [SUM, NEGATED] = [
  [11, 22, 33],
  [-10, -20, -30],
];
const valuesOf = (results) =>
  Object.fromEntries(Object.entries(results).map(([key, value]) => [key, numbersOf(value)]));

test("names, metadata and results are onnxruntime-web's, also for its own tensors", async (t) => {
  const bytes = model({
    ...PAIR,
    inputs: { ...PAIR.inputs, w: 'float32[3]', other: 'int64[free,fixed,2]', scalar: 'bool[]' },
  });
  const options = { freeDimensionOverrides: { fixed: 1, absent: 7 } };
  peer.env.wasm.numThreads = 1;
  const theirs = await peer.InferenceSession.create(bytes, { ...options, logSeverityLevel: 3 });
  t.after(() => theirs.release());
  const given = {
    x: new peer.Tensor('float32', [10, 20, 30], [1, 3]),
    other: new peer.Tensor('int64', [1, 2], [1, 1, 2]),
    scalar: new peer.Tensor('bool', [true], []),
  };
  async function observe(session) {
    const { inputNames, outputNames, inputMetadata, outputMetadata } = session;
    const results = Object.entries(await session.run(given, ['negated', 'sum']));
    const tensors = results.map(([name, { type, dims, size, location, data }]) => [
      name,
      type,
      dims,
      size,
      location,
      data,
    ]);
    return { inputNames, outputNames, inputMetadata, outputMetadata, tensors };
  }
  assert.deepEqual(await observe(await openDuring(t, bytes, options)), await observe(theirs));
});

test('it exports four names, which the default export has too', () => {
  const names = ['InferenceSession', 'Tensor', 'env', 'installForTransformers'];
  assert.deepEqual(Object.keys(ort).toSorted(), [...names, 'default'].toSorted());
  assert.deepEqual({ ...byDefault, default: byDefault }, { ...ort });
  assert.equal(ort.InferenceSession.open, undefined);
});

test('create takes bytes in each form, which the caller may then overwrite', async () => {
  const bytes = model(PAIR);
  const padded = (Kind) => {
    const buffer = new Kind(bytes.length + 8);
    new Uint8Array(buffer).fill(255).set(bytes, 3);
    return buffer;
  };
  const forms = [
    [bytes.slice()],
    [Buffer.from(bytes)],
    [bytes.slice().buffer],
    [new Uint8Array(padded(ArrayBuffer), 3, bytes.length)],
    [padded(ArrayBuffer), 3, bytes.length],
    [padded(SharedArrayBuffer), 3, bytes.length],
    [padded(ArrayBuffer).slice(0, -5), 3, undefined],
    [new Blob([bytes])],
    [new Response(bytes)],
    [new Blob([bytes]).stream()],
  ];
  for (const [source, ...range] of forms) {
    const session = await ort.InferenceSession.create(source, ...range, { context: ctx });
    if (source.byteLength) (ArrayBuffer.isView(source) ? source : new Uint8Array(source)).fill(0);
    assert.ok(session instanceof ort.InferenceSession);
    assert.deepEqual(valuesOf(await session.run(feeds)), { sum: SUM, negated: NEGATED });
    await session.release();
  }
});

test('create names a bad argument, and an option that it cannot honour', async () => {
  const { buffer } = model(PAIR);
  const cases = [
    [[], /^model is undefined/],
    [[new Float32Array(4)], /^model is a Float32Array/],
    [[buffer, null], /^options is null/],
    [[buffer, -1], /^byteOffset is -1/],
    [[buffer, 0, {}], /^byteLength is an Object/],
    [[buffer, 1, buffer.byteLength], /^the range of bytes is \[1, /],
    [[buffer, buffer.byteLength + 1], /^the range of bytes/],
    [[buffer, { context: {} }], /^context is an Object/],
    [[buffer, { executionProvider: ['wasm'] }], /unknown key 'executionProvider'/],
    [[buffer, { executionProviders: 'wasm' }], /^executionProviders is 'wasm'/],
    [[buffer, { executionProviders: ['webgl', { name: 'webnn' }] }], /^executionProviders is \['webgl', 'webnn'\]/],
    [[buffer, { executionProviders: [{ name: 'webgpu', device: {} }] }], /^executionProviders\[0\]\.device/],
    [[buffer, { enableProfiling: true }], /^enableProfiling is true.*profile\(\)/],
    [[buffer, { optimizedModelFilePath: 'out.onnx' }], /^optimizedModelFilePath/],
    [[buffer, { freeDimensionOverrides: { rows: 1.5 } }], /^freeDimensionOverrides\.rows is 1\.5/],
    [[buffer, { preferredOutputLocation: 'texture' }], /^preferredOutputLocation is 'texture'/],
    [[buffer, { preferredOutputLocation: { sum: 'ml-tensor' } }], /^preferredOutputLocation\.sum/],
    [[buffer, { externalData: [{ path: 'w.bin' }] }], /^externalData\[0\]\.data is undefined/],
  ];
  for (const [args, message] of cases) {
    await assertRefused(() => ort.InferenceSession.create(...args), 'invalid-argument', message);
  }
});

test("options that only steer ONNX Runtime's own work change nothing", async (t) => {
  const session = await openDuring(t, PAIR, {
    graphOptimizationLevel: 'disabled',
    enableGraphCapture: true,
    enableProfiling: false,
    intraOpNumThreads: 4,
    logSeverityLevel: 0,
    extra: { session: { disable_prepacking: '1' } },
    preferredOutputLocation: { absent: 'gpu-buffer', sum: 'cpu-pinned' },
  });
  const results = await session.run(feeds, { tag: 'first', terminate: false, activeLoraAdapters: [] });
  assert.deepEqual(valuesOf(results), { sum: SUM, negated: NEGATED });
  assert.throws(() => session.startProfiling(), typedError('unavailable', /profile\(\)/));
});

test('an overridden dimension binds the inputs', async (t) => {
  const session = await openDuring(t, PAIR, { freeDimensionOverrides: { rows: 2 } });
  await assertRefused(() => session.run(feeds), 'shape-mismatch', /has shape \[1, 3\], but the model takes \[2, 3\]/);
});

test('fetches choose the outputs, and may give tensors to fill', async (t) => {
  const session = await openDuring(t, PAIR);
  assert.deepEqual(valuesOf(await session.run(feeds, ['negated'], {})), { negated: NEGATED });
  assert.deepEqual(valuesOf(await session.run(feeds, { sum: null })), { sum: SUM });
  assert.deepEqual(Object.keys(await session.run(feeds, {})), ['sum', 'negated']);

  const around = new Float32Array(5);
  const sum = floats(around.subarray(1, 4), [1, 3]);
  const results = await session.run(feeds, { sum, negated: null });
  assert.equal(results.sum, sum);
  assert.deepEqual([[...around], numbersOf(results.negated)], [[0, ...SUM, 0], NEGATED]);
});

test('run names a wrong feed, fetch or option, and the session goes on', async (t) => {
  const session = await openDuring(t, { ...PAIR, inputs: { first: 'float32[]', ...PAIR.inputs } });
  const good = { first: floats([0], []), ...feeds };
  await session.run(good);
  const withX = (x) => [{ ...good, x }];
  const disposed = floats([1, 2, 3], [1, 3]);
  disposed.dispose();
  const detached = floats([1, 2, 3], [1, 3]);
  structuredClone(detached.data, { transfer: [detached.data.buffer] });
  const cases = [
    [[], 'invalid-argument', /^feeds is undefined/],
    [[[feeds.x]], 'invalid-argument', /^feeds is \[/],
    [[{ first: good.first }], 'invalid-argument', /^the input 'x' is undefined/],
    [[{ ...good, X: feeds.x }], 'invalid-argument', /^a name in feeds is 'X', but must be one of \['first', 'x'\]/],
    [withX(new Float32Array(3)), 'invalid-argument', /^the input 'x' is a Float32Array, but must be a Tensor/],
    [withX(new ort.Tensor('int32', [1, 2, 3], [1, 3])), 'invalid-argument', /'x' is 'int32', but must be 'float32'/],
    [withX(floats([1, 2, 3])), 'shape-mismatch', /'x' has shape \[3\], but the model takes \['rows', 3\]/],
    [withX(floats([1, 2], [1, 2])), 'shape-mismatch', /'x' has shape \[1, 2\]/],
    [withX(Object.assign(floats([1, 2, 3]), { dims: [2, 3] })), 'shape-mismatch', /\[2, 3\], but 3 elements/],
    [withX(Object.assign(floats([1, 2, 3]), { dims: [-1, 3] })), 'invalid-argument', /shape of the input 'x'/],
    [withX(disposed), 'disposed', /'x' was disposed/],
    [withX(detached), 'invalid-argument', /'x' is detached/],
    [withX({ type: 'float32', dims: [1, 3], location: 'ml-tensor' }), 'invalid-argument', /location of the input 'x'/],
    [[good, []], 'invalid-argument', /^fetches is \[\]/],
    [[good, ['total']], 'invalid-argument', /^a name in fetches is 'total'/],
    [[good, { total: null }], 'invalid-argument', /^a name in fetches is 'total'/],
    [[good, { sum: null, negated: 1 }], 'invalid-argument', /^fetches\.negated is 1/],
    [
      [good, { sum: floats([0, 0, 0]) }],
      'shape-mismatch',
      /^fetches\.sum has shape \[3\], but the output has \[1, 3\]/,
    ],
    [[good, { sum: new ort.Tensor('int32', [0, 0, 0], [1, 3]) }], 'invalid-argument', /type of fetches\.sum/],
    [[good, { sum: disposed }], 'disposed', /^fetches\.sum was disposed/],
    [[good, null], 'invalid-argument', /^options is null/],
    [[good, { terminate: true }], 'invalid-argument', /^terminate is true/],
    [[good, ['sum'], { activeLoraAdapters: [{}] }], 'invalid-argument', /^activeLoraAdapters/],
  ];
  for (const [args, code, message] of cases) await assertRefused(() => session.run(...args), code, message);
  assert.deepEqual(numbersOf((await session.run(good)).sum), SUM);
});

test('a run that fails in a node names it, and holds up no other run', async (t) => {
  const session = await openDuring(t, {
    inputs: { x: 'float32' },
    initializers: { shape: tensor('int64', [2], [2, 2]) },
    nodes: [{ ...node('Reshape', 'x shape', 'y'), name: 'square' }],
    outputs: { y: 'float32' },
  });
  const [bad, good] = [session.run({ x: floats([1, 2, 3]) }), session.run({ x: floats([1, 2, 3, 4]) })];
  await assert.rejects(bad, typedError('shape-mismatch', /^the Reshape node 'square': /));
  assert.deepEqual((await good).y.dims, [2, 2]);
});

test('runs at once each see their inputs as they were at the call', async (t) => {
  const session = await openDuring(t, PAIR);
  const reused = new Float32Array(3 * 40);
  const rowsOf = (i) => (i % 2 ? 40 : 1 + (i % 3));
  const runs = Array.from({ length: 8 }, (_, i) => {
    const x = floats(reused.fill(i + 1).subarray(0, 3 * rowsOf(i)), [rowsOf(i), 3]);
    const running = session.run({ x });
    x.dims[0] = 0;
    x.dispose();
    return running;
  });
  reused.fill(NaN);
  for (const [i, { negated }] of (await Promise.all(runs)).entries()) {
    assert.deepEqual(numbersOf(negated), Array(3 * rowsOf(i)).fill(-i - 1));
  }
});

test("outputs are the caller's own, even those that are inputs or constants", async (t) => {
  const session = await openDuring(t, { ...PAIR, outputs: { x: 'float32', w: 'float32', sum: 'float32' } });
  for (let round = 0; round < 3; round++) {
    const results = await session.run(feeds);
    assert.deepEqual(valuesOf(results), { x: [10, 20, 30], w: [1, 2, 3], sum: SUM });
    for (const { data, dims } of Object.values(results)) for (const list of [data, dims]) list.fill(0);
  }
});

test('release lets the runs that have begun finish, and is safe twice', async () => {
  const before = held();
  const session = await open(PAIR);
  const runs = [session.run(feeds), session.run({ x: floats([], [0, 3]) })];
  const releases = [session.release(), session.release()];
  await assert.rejects(session.run(feeds), typedError('disposed', /released/));
  const [full, empty] = await Promise.all([...runs, ...releases]);
  assert.deepEqual([numbersOf(full.sum), empty.sum.dims, session.inputNames], [SUM, [0, 3], ['x']]);
  assert.deepEqual(held(), before);
});

test('a session whose context has ended says so, and can still be released', async () => {
  const context = await openContext();
  const session = await open(PAIR, { context });
  const running = session.run(feeds);
  context.dispose();
  await assert.rejects(running, typedError('disposed'));
  await assert.rejects(session.run(feeds), typedError('disposed'));
  await session.release();
  await assert.rejects(open(PAIR, { context }), typedError('disposed'));
});

test('names that every object has are names like any other', async () => {
  const parts = {
    inputs: { constructor: 'float32' },
    nodes: [node('Neg', 'constructor', '__proto__')],
    outputs: { ['__proto__']: 'float32' },
  };
  const results = await runOnce(parts, { constructor: floats([1]) });
  assert.deepEqual(Object.entries(valuesOf(results)), [['__proto__', [-1]]]);
});
