// What decoding asks of the device, and that loading and reading leave the page alive.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { BACKENDS, inChromium } from './hosts.js';

/** Decodes at each of `positions` with two compiled layers, and gives the WebGPU calls that each token made. */
async function decodeAt(g, { positions, types, headNorms }) {
  const [WIDTH, HEAD, HEADS, KV_HEADS, LAYERS] = [256, 64, 4, 2, 2];
  const ctx = await g.createContext({ backend: 'webgpu' });
  const bytesFor256 = { Q4_0: 144, Q4_K: 144, Q6_K: 210 };
  const source = (n, type = types[0]) => ({
    format: 'gguf',
    type,
    k: WIDTH,
    n,
    data: new Uint8Array(n * bytesFor256[type]),
  });
  const qkv = ctx.weights([source(WIDTH), source(KV_HEADS * HEAD), source(KV_HEADS * HEAD, types.at(-1))]);
  const [gateUp, square] = [ctx.weights([source(WIDTH), source(WIDTH)]), ctx.weights(source(WIDTH))];
  const [scale, headScale] = [ctx.full([WIDTH], 1), ctx.full([HEAD], 1)];
  const caches = Array.from({ length: LAYERS }, () => ctx.kvCache({ heads: KV_HEADS, headSize: HEAD, capacity: 4096 }));

  const columns = (x, start, count) => g.slice(x, { axis: -1, start, end: start + count });
  const headsOf = (x, first, count) =>
    g.transpose(g.reshape(columns(x, first * HEAD, count * HEAD), [1, 1, count, HEAD]), [0, 2, 1, 3]);
  const normed = (x) => (headNorms ? g.rmsNorm(x, { scale: headScale }) : x);
  const product = (x, weights, c) => g.matmul(x, weights, { c, compute: 'int8' });
  function layer(x, cache) {
    const all = product(g.rmsNorm(x, { scale }), qkv);
    const [q, k] = [normed(headsOf(all, 0, HEADS)), normed(headsOf(all, HEADS, KV_HEADS))];
    const mixed = g.attention(q, k, headsOf(all, HEADS + KV_HEADS, KV_HEADS), { cache, rope: {}, causal: true });
    const y = product(g.reshape(g.transpose(mixed, [0, 2, 1, 3]), [1, WIDTH]), square, x);
    const both = product(g.rmsNorm(y, { scale }), gateUp);
    return product(g.mul(g.silu(columns(both, 0, WIDTH)), columns(both, WIDTH, WIDTH)), square, y);
  }
  const next = ctx.compile((x) => caches.reduce(layer, x));
  const input = ctx.full([1, WIDTH], 1);
  await next.prepare(input);

  let calls = [];
  const watch = (owner, name, as) => g.wrap(owner, name, (call, ...args) => (calls.push(as), call(...args)));
  for (const name of ['dispatchWorkgroups', 'dispatchWorkgroupsIndirect'])
    watch(GPUComputePassEncoder.prototype, name, 'dispatch');
  for (const name of ['createComputePipeline', 'createComputePipelineAsync']) watch(ctx.gpuDevice, name, 'pipeline');
  const count = (kind) => calls.filter((call) => call === kind).length;

  const tokens = [];
  for (const position of positions) {
    const past = ctx.full([1, KV_HEADS, position - caches[0].length, HEAD], 1);
    for (const cache of caches) cache.append(past, past);
    await ctx.sync();
    calls = [];
    const [value] = await next(input).data();
    tokens.push({ position, value, dispatches: count('dispatch') / LAYERS, pipelines: count('pipeline') });
  }
  return tokens;
}

for (const [name, kind] of Object.entries({
  'a llama layer in Q4_0': { types: ['Q4_0'] },
  'a layer with norms on its heads, in mixed K types': { types: ['Q4_K', 'Q6_K'], headNorms: true },
})) {
  test(`${name} takes at most 7 dispatches, or 8 far in, and makes no pipeline after prepare`, async () => {
    const positions = [0, 1, 2, 17, 64, 128, 300, 512, 1024, 2048, 4095];
    for (const token of await inChromium(decodeAt, { argument: { ...kind, positions } })) {
      const { position, value, dispatches, pipelines } = token;
      // Weights of zeros leave only the residual.
      assert.deepEqual([value, pipelines], [1, 0], JSON.stringify(token));
      assert.ok(dispatches > 0 && dispatches <= (position <= 64 ? 7 : 8), JSON.stringify(token));
    }
  });
}

// Turns are counted and not timed, so that a busy machine cannot fail these.
for (const [name, argument] of Object.entries(BACKENDS)) {
  test(`loadWeights and a large read-back let other tasks run on ${name}`, async () => {
    const { loading, reading, sums, last } = await inChromium(
      async ({ createContext, embedding, sum, wrap }, options) => {
        const ctx = await createContext(options);
        /** How many of the page's own tasks ran during `work`, counting from when `starts` says so. */
        async function turnsDuring(work, starts = () => true) {
          const { port1, port2 } = new MessageChannel();
          let turns = 0;
          port1.onmessage = () => ((turns += Number(starts())), port2.postMessage(0));
          port2.postMessage(0);
          const result = await work();
          port1.close();
          return [turns, result];
        }

        const [k, n] = [4096, 65_536];
        // Blocks of Q4_0 with a scale of 1 and every code 9, so that every value is 1.
        const data = new Uint8Array((k * n * 18) / 32).fill(0x99);
        for (let at = 0; at < data.length; at += 18) [data[at], data[at + 1]] = [0, 0x3c];
        const [loading, weights] = await turnsDuring(() =>
          ctx.loadWeights({ format: 'gguf', type: 'Q4_0', k, n, data }),
        );
        const sums = await sum(embedding(weights, [0, n - 1]), { axis: 1 }).array();

        const large = ctx.full([30 << 20], 7);
        await ctx.sync();
        // Waiting for the GPU lets tasks run in any case. It is the copy after it that must too.
        let arrived = !ctx.gpuDevice;
        wrap(GPUBuffer.prototype, 'mapAsync', (map, ...args) => map(...args).then(() => void (arrived = true)));
        const [reading, values] = await turnsDuring(
          () => large.data(),
          () => arrived,
        );
        return { loading, reading, sums, last: values.at(-1) };
      },
      { argument },
    );
    assert.deepEqual([sums, last], [[4096, 4096], 7]);
    assert.ok(loading >= 3, `151 MB were loaded in ${loading} turns`);
    assert.ok(reading >= 2, `126 MB were read in ${reading} turns`);
  });
}
