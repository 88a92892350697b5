// tune(), and saved tunings. A whole run takes too long on software WebGPU, where only its start is tried.
import { eachVariant, internals, onGpu } from '../tester.js';
import { QUANTIZED } from '../weights.js';

/** A context made with `tuning` has a note about it only if it is `ignored`, and computes rightly. */
async function checkAdoption(t, tuning, ignored, what) {
  const ctx = await t.newContext({ tuning });
  const notes = ctx.info.notes.filter((note) => /tuning/i.test(note));
  t.ok(notes.length > 0 === ignored, `${what}: the notes are ${JSON.stringify(ctx.info.notes)}`);
  for (const size of ignored ? [3] : [3, 70, 300]) {
    const x = ctx.full([size, size], 1);
    t.equal(await t.g.max(t.g.matmul(x, x)).item(), size, `${what}: a product of size ${size}`);
  }
  ctx.dispose();
}

/** On a GPU these are many times slower than the best. No variant on wasm is so poor that it is sure to lose. */
async function checkRecovery(t, saved) {
  const poor = { 'product-medium': 'gemv-1', 'product-large': 'gemv-1', 'reduce-long': 'unit' };
  const ctx = await t.newContext({ tuning: { ...saved, choices: poor } });
  t.ok(!ctx.info.notes.some((note) => /tuning/i.test(note)), 'the poor tuning was not adopted');
  const { choices } = await ctx.tune();
  for (const [shapeClass, variant] of Object.entries(poor))
    t.ok(choices[shapeClass] !== variant, `after tune(), ${shapeClass} still has ${variant}`);
}

async function checkWholeRun(t) {
  const ctx = await t.newContext();
  const progress = [];
  const tuning = await ctx.tune({ onProgress: (done, total) => progress.push({ done, total }) });
  const { total } = progress[0];
  t.ok(
    progress.every((step, i) => step.total === total && step.done >= (progress[i - 1]?.done ?? 0)),
    `progress: ${JSON.stringify(progress)}`,
  );
  t.ok(progress.length > 1 && progress.at(-1).done === total, `progress ended at ${JSON.stringify(progress.at(-1))}`);
  t.equal(ctx.memory().tensors, 0, 'tensors left by tune()');

  const saved = JSON.parse(JSON.stringify(tuning));
  t.equal(
    [saved.format, typeof saved.version, typeof saved.device],
    [1, 'string', 'string'],
    'format, version and device',
  );
  const known = Object.values(internals(ctx).variants()).flat();
  t.equal(
    Object.values(saved.choices).filter((name) => !known.includes(name)),
    [],
    'choices that are no variant',
  );
  await checkAdoption(t, saved, false, 'a saved tuning');
  if (ctx.backend === 'webgpu') await checkRecovery(t, saved);

  const unknownVariants = Object.fromEntries(
    [...Object.keys(saved.choices), 'no-such-class'].map((key) => [key, 'no-such-variant']),
  );
  const changes = [
    { version: '0.0.0' },
    { device: 'another' },
    { format: 2 },
    { choices: 7 },
    { choices: unknownVariants },
  ];
  for (const change of changes) await checkAdoption(t, { ...saved, ...change }, true, JSON.stringify(change));
}

export default {
  async 'reports progress, and its result is adopted unless stale, foreign or damaged'(t) {
    await checkAdoption(t, { format: 1, version: '0.0.0', device: 'another', choices: {} }, true, 'a foreign tuning');
    if (t.byDepth(false, false, true)) await checkWholeRun(t);
  },

  async 'one saved by the first release is still accepted'(t) {
    const tuning = JSON.parse(await t.host.load('fixtures/tuning.json'));
    const { notes } = (await t.newContext({ tuning })).info;
    // It was made for relaxed SIMD on two threads of x86, and anywhere else its device must be the only objection.
    const objections = notes.filter((note) => /tuning/i.test(note) && !note.includes(tuning.device));
    t.equal(objections, [], 'objections');
  },

  'each profile of a GPU computes rightly': onGpu(
    eachVariant('device', (t) => {
      for (const [m, k, n] of [
        [1, 2000, 40],
        [9, 3000, 12],
        t.byDepth([70, 64, 130], [70, 64, 130], [520, 96, 1030]),
      ]) {
        t.agree('matmul', t.random.integers([m, k]), t.random.integers([k, n]));
        t.agree('matmul', t.random.integers([m, k]), QUANTIZED.q4(t.random, k, n), { compute: 'int8' });
        t.agree('matmulInteger', t.random.values([m, k], 'u8'), t.random.values([k, n], 'i8'));
      }
      for (const axis of [0, 1]) t.agree('sum', t.random.integers([5, 40_000]), { axis });
    }),
  ),

  'work too long for one dispatch is cut into several': onGpu(async (t) => {
    const ctx = await t.newContext();
    internals(ctx).force('device', 'mobile');
    // A software GPU would take minutes over sizes that need cutting.
    const [size, k] = t.byDepth([5, 64], [5, 64], [5, 64], [1500, 8192]);
    const numbers = ctx.tensor(
      Float32Array.from({ length: size }, (_, i) => i % 127),
      [size, 1],
    );
    const wide = t.g.broadcastTo(numbers, [size, k]);
    const ones = ctx.full([k, size], 1);
    const exact = t.g.matmulInteger(t.g.cast(wide, 'i8'), t.g.cast(ones, 'i8'));
    for (const product of [t.g.matmul(wide, ones), t.g.cast(exact, 'f32')])
      t.equal(await t.g.maxAbs(t.g.sub(product, t.g.mul(numbers, k))).item(), 0, 'the worst error of a product');
    const image = t.g.broadcastTo(t.g.reshape(numbers, [1, size, 1, 1]), [1, size, 110, 110]);
    const pooled = t.g.maxPool2d(image, { window: 40 });
    t.equal(await t.g.maxAbs(t.g.sub(pooled, t.g.reshape(numbers, [size, 1, 1]))).item(), 0, 'that of a pool');
  }),

  async 'junk is ignored with a note'(t) {
    for (const tuning of t.byDepth([{}], [{}, 'text'], [{}, 'text', [], null, { format: 1, choices: null }])) {
      await checkAdoption(t, tuning, true, JSON.stringify(tuning));
    }
  },

  async 'can be aborted'(t) {
    const reason = new Error('enough');
    const outcome = (options) => t.ctx.tune(options).catch((error) => error);
    t.ok(
      (await outcome({ signal: AbortSignal.abort(reason) })) === reason,
      "an aborted signal's reason was not the rejection",
    );
    const controller = new AbortController();
    let calls = 0;
    const onProgress = () => {
      calls++;
      controller.abort(reason);
    };
    t.ok(
      (await outcome({ signal: controller.signal, onProgress })) === reason,
      'aborting on progress did not reject with the reason',
    );
    t.equal(calls, 1, 'reports of progress');
    await t.rejects('invalid-argument', ['colour'], () => t.ctx.tune({ colour: 1 }));
    t.agree('matmul', t.random.integers([33, 17]), t.random.integers([17, 9]));
  },
};
