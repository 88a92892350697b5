// A seeded fuzzer of the public API: valid calls with one part spoiled, and disposals in any order.
import { randomCall, randomTensor } from '../calls.js';
import { describeCall } from '../compare.js';
import { attempt, corrupt, junk } from '../junk.js';
import { reference } from '../reference/index.js';
import { DTYPES, sizeOf } from '../reference/plain.js';
import { mapLeaves } from '../tester.js';

const CONTEXT_CALLS = [
  [
    'tensor',
    [
      [1, 2],
      [3, 4],
    ],
  ],
  ['tensor', new Float32Array(6), [2, 3], 'f16'],
  ['tensor', [1, 2, 3], [3], 'u8'],
  ['fromBytes', new Uint8Array(12), [2, 3], 'bf16'],
  ['full', [2, 3], 5, 'i16'],
  ['arange', 1, 9, 2, 'u8'],
  ['fromImage', { data: new Uint8Array(24), width: 3, height: 2 }, { size: [3, 3], mean: [1, 2, 3], std: 2 }],
  ['fromGpuBuffer', {}, [2], 'f32'],
  ['kvCache', { heads: 2, headSize: 4, capacity: 3, batch: 1, dtype: 'f32' }],
  ['scope', () => 1],
];

export default {
  async 'only WebGemmError is met, and the context still computes'(t) {
    const { random, ctx } = t;
    const stranger = (await t.newContext()).tensor([1, 2]);
    // Tensors, weights and caches, live and disposed.
    let pool = [];
    const reads = [];
    const keep = (result) => {
      for (const made of result?.indices ? Object.values(result) : [result]) {
        if (!made?.dispose) continue;
        if (sizeOf(made.shape ?? []) > 1e5) made.dispose();
        pool.push(made);
      }
    };
    const spoiled = (args) => {
      const extras = [stranger, ...pool];
      const changed = corrupt(random, args, extras);
      return Array.isArray(changed) ? changed : [junk(random, extras)];
    };
    const tryCall = (owner, name, args) => attempt(t, describeCall(name, args), () => owner[name](...args));

    for (let round = 0; round < (t.host.fuzzRounds ?? t.byDepth(30, 100, 2000, 300)); round++) {
      const [op, ...plainArgs] = randomCall(random, randomTensor(random, t.byDepth(['f32'], ['f32', 'u8'], DTYPES)));
      const args = ctx.scope(() => mapLeaves(plainArgs, (x) => t.upload(x)));
      mapLeaves(args, keep);
      keep(tryCall(t.g, random.chance(0.1) ? random.pick(Object.keys(reference)) : op, spoiled(args)));

      const [method, ...methodArgs] = random.pick(CONTEXT_CALLS);
      keep(tryCall(ctx, method, spoiled(methodArgs)));
      const victim = random.pick(pool);
      if (victim.data)
        reads.push(
          tryCall(victim, random.pick(['data', 'bytes', 'array', 'item']), random.chance(0.2) ? [junk(random)] : []),
        );
      random.pick(pool).dispose();

      if (pool.length < 100) continue;
      for (const old of pool.slice(0, -20)) old.dispose();
      pool = pool.slice(-20);
      await Promise.all(reads.splice(0));
    }
    for (const left of pool) left.dispose();
    await Promise.all(reads);
    t.agree('matmul', random.integers([33, 17]), random.integers([17, 9]));
    t.agree('sum', random.integers([999]));
  },
};
