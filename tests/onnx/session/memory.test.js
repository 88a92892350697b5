// Sessions hold on to no more than they need, on the device or in JavaScript's heap.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { setImmediate } from 'node:timers/promises';
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { Tensor } from 'webgemm/onnx';
import { ctx, held, longs, open, openDuring, runOnce } from '../host.js';
import { external, model } from '../writer.js';
import { network } from './models.js';

setFlagsFromString('--expose-gc');
const gc = runInNewContext('gc');

async function collect() {
  // A WeakRef holds its target until the task ends.
  await setImmediate();
  gc();
  return process.memoryUsage().heapUsed;
}

const NETWORK = network(48);
const feedsOf = (tokens, flag) => ({ ids: longs(Array(tokens).fill(1)), flag: new Tensor('bool', [flag], []) });

test('a session keeps neither its file nor its external data, nor a run its tensors', async (t) => {
  const watched = {};
  const watch = (name, array) => ((watched[name] = new WeakRef(array.buffer)), array);
  const initializers = { ...NETWORK.initializers, table: external('float32', [32, 48], { location: 'table' }) };
  // In functions of their own, since this one's frame would hold the arguments.
  const create = () =>
    openDuring(t, watch('file', model({ ...NETWORK, initializers })), {
      externalData: [{ path: 'table', data: watch('data', new Uint8Array(4 * 32 * 48)) }],
    });
  async function run() {
    const feeds = feedsOf(3, true);
    watch('input', feeds.ids.data);
    watch('output', (await session.run(feeds)).y.data);
  }
  const session = await create();
  const alive = async () => (await collect(), Object.keys(watched).filter((name) => watched[name].deref()));
  assert.deepEqual(await alive(), []);

  await run();
  assert.deepEqual(await alive(), []);
});

test('a thousand runs of changing shapes do not grow', async (t) => {
  const session = await openDuring(t, network(8));
  /** Each round has shapes that no earlier one had, of about the same sizes. */
  async function round(index) {
    let [tensors, bytes] = [0, 0];
    for (let i = 0; i < 250; i++) {
      const tokens = 1 + 4 * i + (3 - index);
      assert.equal((await session.run(feedsOf(tokens, i % 3 === 0))).y.dims[1], tokens);
      [tensors, bytes] = [Math.max(tensors, held().tensors), Math.max(bytes, ctx.memory().reservedBytes)];
    }
    return { tensors, bytes, heap: await collect() };
  }
  const [, second, , last] = [await round(0), await round(1), await round(2), await round(3)];
  const report = JSON.stringify({ second, last });
  assert.ok(last.tensors <= second.tensors && last.bytes <= 1.1 * second.bytes, report);
  assert.ok(last.heap < second.heap + 2 ** 20, report);
});

test('ten sessions, one after another, leave nothing behind', async () => {
  const [before, bytes] = [held(), model(NETWORK)];
  const cycle = async (flag) => (await runOnce(bytes, feedsOf(5, flag)), held());
  for (const flag of [true, false]) await cycle(flag);
  const [reserved, heap] = [ctx.memory().reservedBytes, await collect()];
  for (let i = 0; i < 10; i++) assert.deepEqual(await cycle(i % 2 === 0), before);
  assert.ok(ctx.memory().reservedBytes <= 1.1 * reserved);
  assert.ok((await collect()) < heap + 2 ** 20);

  await (await open(bytes)).release();
  assert.deepEqual(held(), before);
});
