// What loading holds in JavaScript, counted after garbage collection.
import assert from 'node:assert/strict';
import { after, test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { createContext } from 'webgemm';
import { loadModel } from 'webgemm/llm';
import { ggufContents, ggufFile } from './seeded.js';
import { writeGguf } from './writers.js';

setFlagsFromString('--expose-gc');
const gc = runInNewContext('gc');

const ctx = await createContext({ backend: 'wasm', threads: 1 });
after(() => ctx.dispose());

/** Twice, since buffers are freed in the background. */
async function liveBytes() {
  for (let round = 0; round < 2; round++) await sleep(5).then(() => gc());
  return process.memoryUsage().arrayBuffers;
}

function startLoading() {
  const file = ggufFile({ architecture: 'llama' });
  return [new WeakRef(file.buffer), loadModel(ctx, file)];
}

test('a model does not keep its source', async () => {
  const [source, loading] = startLoading();
  const model = await loading;
  await liveBytes();
  assert.equal(source.deref(), undefined);
  model.dispose();
});

test('of two large tensors in a row, only one is held at a time', async () => {
  const contents = ggufContents({ architecture: 'llama', sizes: { vocabulary: 80_000 }, type: 'F32' });
  const tensors = contents.tensors.toSorted((a, b) => b.data.length - a.data.length);
  const [file, largest] = [writeGguf({ ...contents, tensors }), tensors[0].data.length];
  const before = await liveBytes();
  let [sent, peak] = [0, 0];
  async function pull(controller) {
    peak = Math.max(peak, (await liveBytes()) - before);
    if (sent < file.length) controller.enqueue(file.subarray(sent, (sent += 4e6)));
    else controller.close();
  }
  (await loadModel(ctx, new ReadableStream({ pull }, { highWaterMark: 0 }))).dispose();
  assert.equal(tensors[1].data.length, largest);
  assert.ok(Math.abs(peak / largest - 1) < 0.1, `${peak} bytes, for tensors of ${largest}`);
});
