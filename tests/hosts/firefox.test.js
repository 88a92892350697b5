// Firefox looks for finished GPU work every 100 ms, unless something prompts it.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { inFirefox } from './hosts.js';

const POLL_MS = 100;

test("serial reads do not wait for Firefox's poll", async (t) => {
  const reads = await inFirefox(async ({ createContext, argmax }) => {
    const ctx = await createContext({ backend: 'webgpu' });
    const done = [];
    for (let at = 0; at < 50; at++) {
      const start = performance.now();
      const index = await argmax(ctx.tensor(Array.from({ length: 64 }, (_, i) => Number(i === at)))).item();
      done.push({ index, ms: performance.now() - start });
    }
    return done;
  });
  assert.deepEqual(
    reads.map(({ index }) => index),
    [...reads.keys()],
  );
  // The median stands apart from the poll's period even on a busy machine.
  const median = reads.map(({ ms }) => ms).toSorted((a, b) => a - b)[reads.length / 2];
  t.diagnostic(`the median read took ${median.toFixed(1)} ms`);
  assert.ok(median < POLL_MS / 2);
});
