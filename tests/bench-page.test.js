// What the demo's benchmark page keeps, says and exports, without a browser. tests/demo/benchmark.js drives the page.
import assert from 'node:assert/strict';
import { readFile } from 'node:fs/promises';
import { test } from 'node:test';
import { plainName } from '../bench/workloads/plain-names.ts';
import { randomRows } from '../bench/workloads/random-rows.ts';
import { WORKLOADS } from '../bench/workloads/workloads.ts';
import { headline, speedChange } from '../www/benchmark/comparison-words.ts';
import { ratioTicks } from '../www/benchmark/ratio-ticks.ts';
import { comparisonRecorder, toExport, tuningRecorder } from '../www/benchmark/results.ts';
import { describeTuning, effectOf } from '../www/benchmark/tuning-words.ts';

const PLANNED = WORKLOADS.slice(0, 2);

const timed = (...samples) => ({ ms: Math.min(...samples), samples, error: 0 });
const loaded = (name) => ({ kind: 'library', name, version: '1.2.3', description: '1.2.3, fast' });
const notLoaded = (name) => ({ kind: 'no-library', name, failure: 'stalled' });
const row = (index, outcomes = { webgemm: timed(1) }) => ({ kind: 'row', row: { workload: PLANNED[index], outcomes } });
const tunedRow = (index) => ({ kind: 'tuned-row', row: { workload: PLANNED[index] } });
const TUNING = { kind: 'tuning', tuning: { choices: {} } };

/** The results after each of these runs, which are a recorder and its findings. */
function after(...runs) {
  const results = { backend: 'wasm', info: {} };
  for (const [recorder, ...findings] of runs) findings.forEach(recorder(results, PLANNED, 7));
  return results;
}

const WHOLE_RUN = [comparisonRecorder, loaded('webgemm'), row(0), row(1)];
const WHOLE_TUNING = [tuningRecorder, loaded('webgemm'), TUNING, tunedRow(0), tunedRow(1)];
const cutShort = (run) => run.slice(0, -1);

test('the headline names the peers that have a time, and says which did not load', () => {
  const wordsFor = (...findings) => headline(after([comparisonRecorder, ...findings]).comparison);
  const ours = { webgemm: timed(1) };
  const alone = wordsFor(notLoaded('onnxruntime'), notLoaded('jax'), row(0, { ...ours, tfjs: timed(7) }));
  assert.equal(alone.title, 'webgemm ran at 7.00× the speed of TensorFlow.js');
  assert.match(alone.detail, /^onnxruntime-web and jax-js did not load/);
  const two = wordsFor(row(0, { ...ours, onnxruntime: { failure: 'wrong' }, tfjs: timed(7), jax: timed(0.5) }));
  assert.equal(two.title, 'webgemm ran at 0.50× the speed of the faster of TensorFlow.js and jax-js');
  assert.equal(wordsFor(row(0)), undefined);
});

test('a ratio says its direction', () => {
  assert.deepEqual([2, 0.8, 0.999].map(speedChange), ['2.00× faster', '1.25× slower', 'As fast']);
});

test('the axis of ratios takes longer steps over a wide span, and always has a tick at 1', () => {
  assert.deepEqual(ratioTicks([1.4, 3, Infinity], 4), [1, 2, 4]);
  assert.deepEqual(ratioTicks([0.06, 0.45], 4), [1 / 64, 1 / 16, 1 / 4, 1, 4]);
  assert.deepEqual(ratioTicks([0.3, 200], 4), [1 / 8, 1, 8, 64, 512]);
});

test('an export says what a cancelled run or tuning did not reach', () => {
  const marks = (...runs) => {
    const { partial, missingRows, missingTunedRows } = toExport(after(...runs));
    return [partial, missingRows, missingTunedRows];
  };
  assert.deepEqual(marks(WHOLE_RUN, WHOLE_TUNING), [false, [], []]);
  assert.deepEqual(marks(cutShort(WHOLE_RUN), WHOLE_TUNING), [true, [PLANNED[1].id], []]);
  assert.deepEqual(marks(WHOLE_RUN, cutShort(WHOLE_TUNING)), [true, [], [PLANNED[1].id]]);
});

test('a later run drops a cancelled tuning, and keeps a finished one', () => {
  assert.deepEqual(toExport(after(cutShort(WHOLE_TUNING), WHOLE_RUN)), toExport(after(WHOLE_RUN)));
  assert.equal(toExport(after(WHOLE_TUNING, WHOLE_RUN)).tunedRows.length, 2);
});

test('a run or a tuning that has no row yet replaces nothing', () => {
  const unfinished = [
    [comparisonRecorder, loaded('webgemm'), notLoaded('jax')],
    [tuningRecorder, { kind: 'tuning', tuning: { choices: { 'product-large': 'other' } } }],
  ];
  assert.deepEqual(toExport(after(WHOLE_RUN, WHOLE_TUNING, ...unfinished)), toExport(after(WHOLE_RUN, WHOLE_TUNING)));
});

test('an export has the version of each library that ran, and of no other', () => {
  assert.deepEqual(toExport(after(WHOLE_TUNING)).versions, { webgemm: '1.2.3' });
  const lostLater = [comparisonRecorder, loaded('webgemm'), loaded('jax'), notLoaded('jax'), row(0)];
  assert.deepEqual(toExport(after(lostLater)).versions, { webgemm: '1.2.3' });
});

test('a tuned row is faster or slower only with another kernel, and beyond its noise', () => {
  const effect = (kernel, ...samples) =>
    effectOf({ before: timed(10, 11, 12, 14), after: timed(...samples), kernels: { before: ['a'], after: [kernel] } });
  assert.equal(effect('a', 20, 20, 20, 20), 'Not changed');
  assert.equal(effect('b', 20, 20, 20, 20), '2.00× slower');
  assert.equal(effect('b', 5, 6, 7, 12), '2.00× faster');
  assert.equal(effect('b', 11.5, 12, 13, 14), 'New kernel, no clear effect');
  assert.equal(effect('b', 9.8, 9.8, 9.8, 9.8), 'New kernel, no clear effect');
});

test('a tuning says what it chose, in plain words for every class, or that it chose nothing', async () => {
  assert.match(describeTuning({ choices: { 'device-profile': 'mobile' } }).title, /replaced no kernel/);
  assert.deepEqual(describeTuning({ choices: { 'product-large': '6x8' } }), {
    title: 'Tuning chose a kernel for 1 kind of work',
    choices: ['Large products: 6x8'],
  });
  const classes = (await readFile('src/tuning.rs', 'utf8')).match(/(?<=\(")[a-z-]+(?=", Self::)/g);
  for (const name of classes)
    assert.doesNotMatch(describeTuning({ choices: { [name]: 'x' } }).choices[0], RegExp(name));
});

test('every row has a plain name of its own, whose lines fit a phone', () => {
  const loadedRows = WORKLOADS.filter(({ timing }) => !timing);
  const names = [...loadedRows, ...randomRows(1)].map(plainName);
  assert.equal(new Set(names.map(String)).size, names.length);
  for (const line of names.flat()) assert.ok(line.length <= 36 && !/f32|q4|\^|undefined/.test(line), line);
});
