// How tune() chooses, on a simulated device whose times are known.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { contest, ROUNDS } from '../js/contest.ts';

const WAIT_MS = 0.3;

/** `costs` has the milliseconds of a call, and the host's part of them. `distort` may change a sample, given how many its variant has had. */
async function hold({ planner, host = 0, ...costs }, distort = (ms) => ms) {
  const samples = {};
  let [spent, rounds] = [0, 0];
  const time = async (variant, repeats) => {
    samples[variant] = (samples[variant] ?? 0) + 1;
    const ms = WAIT_MS + repeats * (costs[variant] ?? planner);
    spent += ms;
    return { ms: distort(ms, variant, samples[variant]), hostMs: repeats * host };
  };
  const winner = await contest(Object.keys(costs), time, 0, async () => void rounds++);
  assert.equal(rounds, ROUNDS);
  return { winner, spent };
}

test('a poor default gives way to the fastest variant, on a fast device and on a slow one', async () => {
  for (const unit of [0.01, 1, 100]) {
    const { winner } = await hold({ planner: 5 * unit, worse: 9 * unit, better: 1.5 * unit, fastest: unit });
    assert.equal(winner, 'fastest', `at ${unit} ms a call`);
  }
});

test('a small gain changes nothing', async () => {
  assert.equal((await hold({ planner: 0.1, close: 0.095 })).winner, undefined);
});

test('a job that waits for the host decides nothing', async () => {
  assert.equal((await hold({ planner: 0.05, host: 0.05, fewerDispatches: 0.025 })).winner, undefined);
  assert.equal((await hold({ planner: 0.05, host: 0.02, fast: 0.025 })).winner, 'fast');
});

test('one lucky sample wins nothing, and one unlucky sample loses nothing', async () => {
  for (let odd = 1; odd <= ROUNDS; odd++) {
    const once = (factor) => (ms, variant, sample) => (variant && sample === odd ? ms * factor : ms);
    assert.equal((await hold({ planner: 0.1, equal: 0.1 }, once(0.5))).winner, undefined, `lucky sample ${odd}`);
    assert.equal((await hold({ planner: 0.1, fast: 0.07 }, once(20))).winner, 'fast', `unlucky sample ${odd}`);
  }
});

test('a clock that counts whole milliseconds is enough', async () => {
  assert.equal((await hold({ planner: 0.04, slow: 0.08, fast: 0.02 }, Math.floor)).winner, 'fast');
});

test('a hopeless variant is dropped before it has run one whole sample', async () => {
  const [alone, beside] = [await hold({ planner: 0.05 }), await hold({ planner: 0.05, hopeless: 5 })];
  const wholeSample = (100 * alone.spent) / ROUNDS;
  assert.ok(beside.spent - alone.spent < wholeSample, `it took ${beside.spent - alone.spent} simulated ms`);
});
