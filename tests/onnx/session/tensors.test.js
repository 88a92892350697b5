// Each type of element goes in and out, and outputs can stay on the back end.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { installForTransformers, Tensor } from 'webgemm/onnx';
import {
  assertRefused,
  ctx,
  floats,
  held,
  longs,
  numbersOf,
  open,
  openContext,
  openDuring,
  runOnce,
  typedError,
} from '../host.js';
import { model, node, tensor } from '../writer.js';
import { doubling, PAIR } from './models.js';

const STAYING = { preferredOutputLocation: 'gpu-buffer' };
const onGpu = { skip: ctx.backend !== 'webgpu' && 'it needs WebGPU' };

const SAMPLES = {
  float32: Float32Array.of(-1.5, 0, 3e38),
  float16: Uint16Array.of(0xbe00, 0, 0x7bff),
  int64: BigInt64Array.of(-(2n ** 31n), 0n, 2n ** 31n - 1n),
  int32: Int32Array.of(-(2 ** 31), 0, 2 ** 31 - 1),
  uint32: Uint32Array.of(1, 0, 2 ** 32 - 1),
  uint8: Uint8Array.of(1, 0, 255),
  bool: Uint8Array.of(1, 0, 1),
  int16: Int16Array.of(-32768, 0, 32767),
  int8: Int8Array.of(-128, 0, 127),
};

for (const [type, sample] of Object.entries(SAMPLES)) {
  test(`${type} comes back as it went in`, async () => {
    const x = new Tensor(type, sample);
    const expected = x.data.constructor.of(...x.data, ...x.data);
    const { y } = await runOnce(doubling(type), { x });
    assert.deepEqual([y.type, y.dims, y.data], [type, [6], expected]);

    if (type === 'int8' || type === 'int16') {
      await assertRefused(() => open(doubling(type), STAYING), 'invalid-argument', /type of 'y', which is to stay/);
    } else assert.deepEqual(await (await runOnce(doubling(type), { x }, STAYING)).y.getData(true), expected);
  });
}

test('float16 is a Float16Array where the engine has one, and its bits are always taken', async () => {
  const { y } = await runOnce(doubling('float16'), { x: { type: 'float16', dims: [1], data: Uint16Array.of(0x3e00) } });
  assert.deepEqual(y.data, globalThis.Float16Array?.of(1.5, 1.5) ?? Uint16Array.of(0x3e00, 0x3e00));
});

test('an int64 beyond int32 is refused in an input, and saturates in a constant', async (t) => {
  const session = await openDuring(t, doubling('int64'));
  for (const value of [2n ** 31n, -(2n ** 31n) - 1n, 2n ** 32n, -(2n ** 63n)]) {
    await assertRefused(
      () => session.run({ x: longs([0, value]) }),
      'invalid-argument',
      RegExp(`x\\[1\\] is ${value}n`),
    );
  }
  const initializers = { ends: tensor('int64', [2], [2n ** 63n - 1n, -(2n ** 40n)]) };
  const parts = { ...doubling('int64'), initializers, nodes: [node('Add', 'x ends', 'y')] };
  assert.deepEqual(numbersOf((await runOnce(parts, { x: longs([0, 0]) })).y), [2 ** 31 - 1, -(2 ** 31)]);
});

test('an output that stays can be fed back, read and disposed of, even after its session', async () => {
  const before = held();
  const session = await open(PAIR, { preferredOutputLocation: { sum: 'gpu-buffer' } });
  const first = await session.run({ x: floats([0, 0, 0], [1, 3]) });
  assert.deepEqual([first.sum.location, first.negated.location], ['gpu-buffer', 'cpu']);
  assert.throws(() => first.sum.data, /not on CPU/);

  const running = session.run({ x: first.sum });
  first.sum.dispose();
  const { sum } = await running;
  await assert.rejects(session.run({ x: first.sum }), typedError('disposed', /the input 'x'/));
  assert.throws(() => first.sum.gpuBuffer, typedError('disposed'));
  await session.release();

  assert.deepEqual([...(await sum.getData())], [2, 4, 6]);
  assert.deepEqual([sum.location, numbersOf((await runOnce(PAIR, { x: sum })).sum)], ['cpu', [3, 6, 9]]);
  sum.dispose();
  assert.deepEqual(held(), before);
});

test('an app may write to the dims of a tensor, so long as its size stays', async (t) => {
  const { y } = await runOnce(doubling('float32'), { x: floats([1, 2, 3]) }, STAYING);
  t.after(() => y.dispose());
  const session = await openDuring(t, PAIR);
  y.dims = [2, 3];
  assert.deepEqual(numbersOf((await session.run({ x: y })).sum), [2, 4, 6, 2, 4, 6]);
  y.dims = [1, 3];
  await assertRefused(() => session.run({ x: y }), 'shape-mismatch', /'x': its shape is \[1, 3\], but it has 6/);
});

test('an output that stays on another context is refused until it is read', async (t) => {
  const context = await openContext();
  t.after(() => context.dispose());
  const { sum } = await runOnce(PAIR, { x: floats([0, 0, 0], [1, 3]) }, { ...STAYING, context });
  await assertRefused(() => runOnce(PAIR, { x: sum }), 'invalid-argument', /'x': it is on another context/);
  await sum.getData(true);
  assert.deepEqual(numbersOf((await runOnce(PAIR, { x: sum })).sum), [2, 4, 6]);
});

test('there is no GPUBuffer of int64, nor any on wasm', async () => {
  for (const type of ctx.backend === 'wasm' ? ['int64', 'int32'] : ['int64']) {
    const { y } = await runOnce(doubling(type), { x: new Tensor(type, [1]) }, STAYING);
    assert.throws(() => y.gpuBuffer, typedError('unavailable'));
    y.dispose();
    const x = Tensor.fromGpuBuffer({}, { dataType: type, dims: [1] });
    await assertRefused(() => runOnce(doubling(type), { x }), 'unavailable', /^the input 'x': /);
  }
});

function bufferOf(t, values, usage = GPUBufferUsage.COPY_SRC | GPUBufferUsage.COPY_DST) {
  const buffer = ctx.gpuDevice.createBuffer({ size: 4 * values.length, usage, mappedAtCreation: true });
  new Float32Array(buffer.getMappedRange()).set(values);
  buffer.unmap();
  t.after(() => buffer.destroy());
  return buffer;
}
const rowIn = (buffer) => Tensor.fromGpuBuffer(buffer, { dataType: 'float32', dims: [1, 3] });

test("an app's own buffers serve as inputs, and as outputs to fill", onGpu, async (t) => {
  const session = await openDuring(t, PAIR);
  const [x, sum] = [rowIn(bufferOf(t, [10, 20, 30])), rowIn(bufferOf(t, [0, 0, 0]))];
  assert.equal((await session.run({ x }, { sum })).sum, sum);
  assert.deepEqual(numbersOf((await session.run({ x: sum })).negated), [-11, -22, -33]);

  const destroyed = bufferOf(t, [0, 0, 0]);
  destroyed.destroy();
  const cases = [
    [bufferOf(t, [0, 0]), /^fetches\.sum: its buffer's size is 8/],
    [bufferOf(t, [0, 0, 0], GPUBufferUsage.COPY_SRC), /^fetches\.sum: .*COPY_DST/],
    [destroyed, /^fetches\.sum: the GPU refused/],
  ];
  for (const [buffer, message] of cases) {
    await assertRefused(() => session.run({ x }, { sum: rowIn(buffer) }), 'invalid-argument', message);
  }
  await ctx.sync();
});

test("what an app writes to an output's buffer is what is fed back and read", onGpu, async (t) => {
  const { y } = await runOnce(doubling('float32'), { x: floats([1]) }, STAYING);
  t.after(() => y.dispose());
  ctx.gpuDevice.queue.writeBuffer(y.gpuBuffer, 4, Float32Array.of(5));
  assert.deepEqual(numbersOf((await runOnce(doubling('float32'), { x: y })).y), [1, 5, 1, 5]);
  assert.deepEqual([...(await y.getData())], [1, 5]);
});

test("the hook of Transformers.js runs on its context, and keeps a decoder's cache there", async (t) => {
  assert.throws(() => installForTransformers({ device: 'webgpu' }), typedError('invalid-argument', /'device'/));
  installForTransformers({ context: ctx });
  const hook = globalThis[Symbol.for('onnxruntime')];
  const bytes = model({
    inputs: { x: 'float32' },
    nodes: [node('Neg', 'x', 'logits'), node('Abs', 'x', 'present.0.key')],
    outputs: { logits: 'float32', 'present.0.key': 'float32' },
  });
  const session = await hook.InferenceSession.create(bytes, { executionProviders: [], logSeverityLevel: 3 });
  t.after(() => session.release());
  const { logits, 'present.0.key': key } = await session.run({ x: floats([-2]) });
  assert.deepEqual([logits instanceof hook.Tensor, logits.location, key.location], [true, 'cpu', 'gpu-buffer']);
  assert.deepEqual(numbersOf((await runOnce(doubling('float32'), { x: key })).y), [2, 2]);
  key.dispose();
});
