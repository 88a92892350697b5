// One model among several users: its cache, the work queued ahead, turns, aborts and disposal.
import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { setImmediate as nextTask } from 'node:timers/promises';
import { Random } from '../../suite/random.js';
import { constantModel, hashedGreedy, hashedScores, hashingModel } from './fakes.js';
import { ctx as host, openContext, piecesOf, summaryOf, tokensOf, typedError } from './host.js';

const GREEDY = { temperature: 0, maxTokens: 8 };
const range = (length) => Array.from({ length }, (_, i) => i);

async function started(generation) {
  const iterator = generation[Symbol.asyncIterator]();
  assert.equal((await iterator.next()).done, false);
  return iterator;
}

/** Lets all that can run do so. */
async function settle() {
  for (let i = 0; i < 5; i++) await nextTask().then(host.sync);
}

// Work is queued further ahead on a GPU, and wasm can follow that schedule too.
for (const backend of new Set([host.backend, 'webgpu'])) {
  const ctx = { ...host, backend };
  const stepsAhead = backend === 'webgpu' ? 3 : 1;

  /** Afterwards the model must still be right, and must have left nothing behind. */
  const scenario = (name, body) =>
    test(name, async (t) => {
      const before = ctx.memory().tensors;
      const { model, decoder } = await hashingModel(ctx);
      await body(model, decoder, t);
      if (!decoder.isDisposed) {
        for (const prompt of [[1, 2, 3], range(20)])
          assert.deepEqual(await tokensOf(model.generate(prompt, GREEDY)), hashedGreedy(prompt, 8));
        assert.equal(ctx.memory().tensors, before + decoder.tensors());
      }
      model.dispose();
      assert.equal(ctx.memory().tensors, before);
    });

  describe(`on ${host.backend}, with the schedule of ${backend}`, () => {
    scenario('a long prompt goes in chunks, and no step runs past maxTokens', async (model, decoder) => {
      await piecesOf(model.generate(range(10), { maxTokens: 3 }));
      assert.deepEqual(decoder.calls, ['feed 4', 'feed 4', 'forward 2', 'forward 1', 'forward 1']);
    });

    scenario('steps are queued ahead of the consumer, and a break queues no more', async (model, decoder) => {
      const generation = model.generate([1]);
      for await (const _ of generation) {
        assert.equal(decoder.calls.length, 1 + stepsAhead);
        break;
      }
      await settle();
      assert.equal(decoder.calls.length, 1 + stepsAhead);
      assert.deepEqual([generation.summary.tokens.length, generation.summary.reason], [1, undefined]);
    });

    scenario('a common prefix is not run again', async (model, decoder) => {
      const first = await summaryOf(model.generate(range(6), GREEDY));
      assert.deepEqual([first.promptTokens, first.reusedTokens], [6, 0]);
      for (const [prompt, reused] of [
        [[...range(6), ...first.tokens, 7], 13],
        [range(6), 5],
        [[0, 1, 2, 9, 4], 3],
        [[9], 0],
      ]) {
        decoder.calls.length = 0;
        const { tokens, reusedTokens } = await summaryOf(model.generate(prompt, GREEDY));
        assert.deepEqual([tokens, reusedTokens], [hashedGreedy(prompt, 8), reused]);
        assert.equal(decoder.calls[0], `forward ${prompt.length - reused}`);
      }
    });

    scenario('the cache stays right through a random history', async (model) => {
      const random = new Random('history');
      let history = [];
      for (let round = 0; round < 40; round++) {
        const kept = history.slice(0, random.chance() ? 40 : random.int(0, 40));
        const prompt = [...kept, ...range(random.int(kept.length ? 0 : 1, 9)).map(() => random.int(0, 49))];
        if (random.chance(0.3)) assert.deepEqual(await model.logits(prompt), hashedScores(prompt));
        const generation = model.generate(prompt, GREEDY);
        for await (const _ of generation) if (random.chance(0.2)) break;
        const { tokens } = generation.summary;
        assert.deepEqual(tokens, hashedGreedy(prompt, tokens.length));
        history = [...prompt, ...tokens];
      }
    });

    scenario('generations and logits take their turns in order', async (model) => {
      const log = [];
      const run = async (name, prompt) => {
        const generation = model.generate(prompt, GREEDY);
        for await (const _ of generation) await nextTask(log.push(name));
        assert.deepEqual(generation.summary.tokens, hashedGreedy(prompt, 8));
      };
      const score = async () => {
        assert.deepEqual(await model.logits([4, 5]), hashedScores([4, 5]));
        log.push('-');
      };
      await Promise.all([run('a', range(9)), score(), run('b', [7])]);
      assert.equal(log.join(''), 'aaaaaaaa-bbbbbbbb');
    });

    scenario('a generation that is never iterated holds nothing, and copies its arguments', async (model, decoder) => {
      const prompt = [5, 6];
      const [late] = [model.generate(prompt, GREEDY), model.generate([1])];
      prompt.fill(0);
      await settle();
      assert.deepEqual(decoder.calls, []);
      assert.deepEqual(await tokensOf(late), hashedGreedy([5, 6], 8));
    });

    scenario('one that is left unread gives way after a while, and can still go on', async (model, _, t) => {
      const options = { seed: 1, repetitionPenalty: 2, maxTokens: 12 };
      const expected = await tokensOf(model.generate([1, 2], options));
      t.mock.timers.enable({ apis: ['setTimeout'] });
      const generation = model.generate([1, 2], options);
      await started(generation);
      t.mock.timers.tick(60_000);
      let scores;
      const waiting = model.logits([9]).then((result) => (scores = result));
      t.mock.timers.tick(9900);
      await settle();
      assert.equal(scores, undefined);
      t.mock.timers.tick(100);
      t.mock.timers.reset();
      assert.deepEqual(await waiting, hashedScores([9]));
      assert.deepEqual(await tokensOf(generation), expected);
    });

    scenario('an abort before the start runs nothing', async (model, decoder) => {
      await assert.rejects(piecesOf(model.generate([1], { signal: AbortSignal.abort('no') })), (e) => e === 'no');
      assert.deepEqual(decoder.calls, []);
    });

    scenario('an abort is heard between the chunks of a prompt, which are kept', async (model, decoder) => {
      const controller = new AbortController();
      decoder.onCall = () => decoder.calls.length === 2 && queueMicrotask(() => controller.abort());
      await assert.rejects(piecesOf(model.generate(range(40), { signal: controller.signal })), { name: 'AbortError' });
      await settle();
      assert.deepEqual(decoder.calls, ['feed 4', 'feed 4', 'feed 4']);
      assert.equal((await summaryOf(model.generate(range(40), GREEDY))).reusedTokens, 12);
    });

    scenario('an abort between pieces frees the model at once, and gives no more of them', async (model) => {
      const controller = new AbortController();
      const iterator = await started(model.generate([1], { signal: controller.signal }));
      controller.abort();
      assert.deepEqual(await model.logits([2]), hashedScores([2]));
      await assert.rejects(iterator.next(), { name: 'AbortError' });
    });

    scenario('an abort may come at any moment', async (model) => {
      for (let delay = 0; delay < 40; delay++) {
        const controller = new AbortController();
        const aborted = piecesOf(model.generate(range(9).toReversed(), { signal: controller.signal }));
        const results = Promise.all([assert.rejects(aborted, { name: 'AbortError' }), model.logits(range(6))]);
        for (let i = 0; i < delay; i++) await Promise.resolve();
        controller.abort();
        assert.deepEqual((await results)[1], hashedScores(range(6)));
      }
    });

    scenario('an abort while waiting leaves the queue, and spares the one in front', async (model) => {
      const [front, controller] = [model.generate([1], GREEDY), new AbortController()];
      await started(front);
      const waiting = piecesOf(model.generate([2], { signal: controller.signal }));
      controller.abort();
      await assert.rejects(waiting, { name: 'AbortError' });
      assert.deepEqual(await tokensOf(front), hashedGreedy([1], 8));
    });

    scenario("a decoder's failure, or the consumer's, ends only that generation", async (model, decoder) => {
      for (const failAt of [1, 3, 6]) {
        let calls = 0;
        decoder.onCall = () => assert.ok(++calls !== failAt, 'no room');
        await assert.rejects(piecesOf(model.generate(range(10).fill(failAt))), /no room/);
      }
      await assert.rejects(async () => {
        for await (const _ of model.generate([1])) throw new Error('mine');
      }, /mine/);
    });

    scenario('disposal fails all that runs or waits, and every later call', async (model) => {
      const disposed = typedError('disposed', /the model/);
      const [paused, unstarted] = [await started(model.generate([1])), model.generate([1])];
      const waiting = [piecesOf(model.generate([2])), model.logits([3])];
      model[Symbol.dispose]();
      const later = [paused.next(), piecesOf(unstarted), model.logits([1])];
      await Promise.all([...waiting, ...later].map((promise) => assert.rejects(promise, disposed)));
      for (const method of ['generate', 'chat', 'tokenize', 'detokenize'])
        assert.throws(() => model[method](''), disposed);
    });

    scenario('disposal fails a read that is under way', async (model, decoder) => {
      decoder.onCall = () => decoder.calls.length === 4 && queueMicrotask(model.dispose);
      await assert.rejects(piecesOf(model.generate([1], { repetitionPenalty: 2 })), typedError('disposed'));
    });
  });
}

test('timers run while a tiny model makes a reply, or reads a prompt', async () => {
  const model = await constantModel(host, [0, 1]);
  for (const [prompt, maxTokens] of [
    [[1], Infinity],
    [Array(99_000).fill(1), 1],
  ]) {
    const reply = model.generate(prompt, { temperature: 0, maxTokens, signal: AbortSignal.timeout(20) });
    await assert.rejects(piecesOf(reply), { name: 'TimeoutError' });
  }
  model.dispose();
});

/** The ways in which a context of this back end can be made to end. */
const ENDINGS = {
  disposed: (ctx) => ctx.dispose(),
  ...(host.backend === 'webgpu' && { 'device-lost': (ctx) => ctx.gpuDevice.destroy() }),
};

for (const [code, end] of Object.entries(ENDINGS)) {
  test(`a context that ends fails all that runs or waits with '${code}'`, async () => {
    const ctx = await openContext();
    const { model } = await hashingModel(ctx);
    const running = model.generate([1]);
    await started(running);
    const waiting = [piecesOf(running), piecesOf(model.generate([2])), model.logits([3])];
    end(ctx);
    await Promise.all(waiting.map((promise) => assert.rejects(promise, typedError(code))));
    await assert.rejects(piecesOf(model.generate([1])), typedError(code));
    model.dispose();
    ctx.dispose();
  });
}
