// Sampling's distribution, against a plain reference.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { Random } from '../../suite/random.js';
import { constantModel } from './fakes.js';
import { ctx, tokensOf } from './host.js';

const total = (values) => values.reduce((sum, value) => sum + value, 0);

function softmaxOf(candidates, temperature) {
  const weights = candidates.map(({ score }) => Math.exp((score - candidates[0].score) / temperature));
  const sum = total(weights);
  return weights.map((weight) => weight / sum);
}

const penalized = (scores, seen, penalty) =>
  scores.map((score, token) => (!seen.includes(token) ? score : score > 0 ? score / penalty : score * penalty));

/** The chance of each token that has one. */
function reference(scores, { temperature = 0.8, topK = 40, topP = 0.95, minP = 0 }) {
  let candidates = scores.map((score, token) => ({ score, token })).toSorted((a, b) => b.score - a.score);
  if (topK > 0) candidates = candidates.slice(0, topK);
  const chances = softmaxOf(candidates, 1);
  let [kept, reached] = [0, 0];
  do reached += chances[kept++];
  while (kept < chances.length && (reached < topP || topP === 1));
  candidates = candidates.slice(0, kept).filter((_, i) => chances[i] >= minP * chances[0]);
  return new Map(softmaxOf(candidates, temperature).map((chance, i) => [candidates[i].token, chance]));
}

/** Pearson's test, with rare tokens pooled. A right sampler fails it about once in 10,000 seeds. */
function assertFollows(tokens, chances) {
  assert.deepEqual(
    tokens.filter((token) => !chances.has(token)),
    [],
    'tokens that were cut',
  );
  const bins = [{ seen: 0, expected: 0 }];
  const counts = new Map();
  for (const token of tokens) counts.set(token, (counts.get(token) ?? 0) + 1);
  for (const [token, chance] of chances) {
    if (bins.at(-1).expected >= 15) bins.push({ seen: 0, expected: 0 });
    bins.at(-1).seen += counts.get(token) ?? 0;
    bins.at(-1).expected += chance * tokens.length;
  }
  const statistic = total(bins.map(({ seen, expected }) => (seen - expected) ** 2 / Math.max(expected, 5)));
  const limit = bins.length + 4 * Math.sqrt(2 * bins.length) + 8;
  assert.ok(statistic < limit, `chi-squared is ${statistic} over ${bins.length} bins`);
}

/** A few likely tokens, and a long tail. */
function scoresOf(size) {
  const random = new Random(`scores ${size}`);
  return Array.from({ length: size }, () => Math.fround(-1.3 * Math.log(random.real(1e-9, 1)) - 4));
}

const DRAWS = 1500;
const NONE = { temperature: 1, topK: 0, topP: 1 };

test('tokens are drawn by their chances', async (t) => {
  const scores = scoresOf(1500);
  const model = await constantModel(ctx, scores);
  for (const options of [
    {},
    NONE,
    { ...NONE, temperature: 0.5 },
    { ...NONE, temperature: 3, topK: 5 },
    { ...NONE, topK: Infinity, topP: 0.5, temperature: 2 },
    { ...NONE, minP: 0.1, temperature: 1.5 },
    { topK: 300, topP: 0.7, minP: 0.02, temperature: 4 },
    { topK: 1e6, topP: 0.9 },
    { topK: 8, temperature: 1e300 },
  ]) {
    await t.test(JSON.stringify(options), async () => {
      const tokens = await tokensOf(model.generate([0], { ...options, seed: 1, maxTokens: DRAWS }));
      assert.equal(tokens.length, DRAWS);
      assertFollows(tokens, reference(scores, options));
    });
  }
  model.dispose();
});

test("the tokens at the edge of a cut are the reference's", async () => {
  const model = await constantModel(ctx, [0.1, 0.4, 0.05, 0.3, 0.15].map(Math.log));
  for (const [options, expected] of [
    [{ topK: 2 }, [1, 3]],
    [{ topP: 0.69 }, [1, 3]],
    [{ topP: 0.71 }, [1, 3, 4]],
    [{ topK: 3, topP: 0.8 }, [1, 3]],
    [{ minP: 0.24 }, [0, 1, 3, 4]],
    [{ minP: 0.26 }, [1, 3, 4]],
    ...[{ temperature: 0 }, { temperature: 1e-300 }, { topK: 1 }, { topP: 0 }, { topP: 1e-300 }, { minP: 1 }].map(
      (greedy) => [greedy, [1]],
    ),
  ]) {
    const tokens = await tokensOf(model.generate([0], { ...NONE, temperature: 5, ...options, seed: 2, maxTokens: 80 }));
    assert.deepEqual(new Set(tokens), new Set(expected), JSON.stringify(options));
  }
  model.dispose();
});

test('a draw depends neither on the one before it, nor on how near its seed is to another', async () => {
  const model = await constantModel(ctx, [0, 0, 0, 0]);
  const even = new Map(Array.from({ length: 16 }, (_, pair) => [pair, 1 / 16]));
  const pairs = (tokens) => Array.from({ length: tokens.length / 2 }, (_, i) => 4 * tokens[2 * i] + tokens[2 * i + 1]);
  assertFollows(pairs(await tokensOf(model.generate([0], { ...NONE, seed: 3, maxTokens: DRAWS }))), even);
  const firsts = [];
  for (let seed = 0; seed < 480; seed++)
    firsts.push(...(await tokensOf(model.generate([0], { ...NONE, seed, maxTokens: 1 }))));
  assertFollows(pairs(firsts), even);
  model.dispose();
});

test('a seed repeats the tokens, and another seed, or none, does not', async () => {
  const model = await constantModel(ctx, Array(30).fill(0));
  const drawn = async (seed) => (await tokensOf(model.generate([0], { seed, maxTokens: 20 }))).join();
  assert.equal(await drawn(7), await drawn(7));
  const all = await Promise.all([0, 7, -7, 2 ** 32 + 7, 2 ** 53 - 1, undefined, undefined].map(drawn));
  assert.equal(new Set(all).size, all.length);
  model.dispose();
});

test('the penalty counts the prompt and the reply, once each, for scores of either sign', async () => {
  for (const [scores, repetitionPenalty] of [
    [[5, 4, 3.5, 3, 1], 1.5],
    [[-2, -2.5, -2.8, -3.2, -9], 1.5],
    [[5, 4, 3.5, 3, 1], 0.5],
  ]) {
    const [model, seen] = [await constantModel(ctx, scores), [1, 1]];
    const tokens = await tokensOf(model.generate(seen, { temperature: 0, repetitionPenalty, maxTokens: 6 }));
    while (seen.length < 8) {
      const now = penalized(scores, seen, repetitionPenalty);
      seen.push(now.indexOf(Math.max(...now)));
    }
    assert.deepEqual(tokens, seen.slice(2));
    model.dispose();
  }
});

test('the penalty comes before the cuts', async () => {
  const [scores, prompt] = [
    [3, 2.5, 2, 1, -1, -2],
    [0, 1, 2, 3, 4, 5],
  ];
  const [model, options] = [await constantModel(ctx, scores), { topK: 5, minP: 0.2, repetitionPenalty: 3 }];
  const tokens = await tokensOf(model.generate(prompt, { ...options, seed: 4, maxTokens: 500 }));
  assertFollows(tokens, reference(penalized(scores, prompt, 3), options));
  model.dispose();
});

test('the best and the last of 262,144 tokens can be drawn, and none that is far below them', async () => {
  const scores = Array(262_144).fill(-40);
  const likely = [0, 77_777, 262_143];
  for (const token of likely) scores[token] = 9;
  const model = await constantModel(ctx, scores);
  for (const options of [{}, NONE, { repetitionPenalty: 1.01 }]) {
    const tokens = await tokensOf(model.generate([5], { ...options, seed: 5, maxTokens: 16 }));
    assert.deepEqual(new Set(tokens), new Set(likely));
  }
  model.dispose();
});
