// The benchmark runs from its command line to its chart, never times a wrong result, and never
// passes off a peer's CPU as its GPU.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { mkdtemp, readFile, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { test } from 'node:test';
import { drawChart } from '../bench/results/chart.ts';
import { compare } from '../bench/measure/compare.ts';
import { signOfCpu } from '../bench/measure/gpu-traffic.ts';
import { startNode } from '../bench/hosts/node.ts';
import { LIBRARY_NAMES } from '../bench/libraries/library.ts';
import { expectedSamples } from '../bench/reference/reference.ts';
import { ratio, summarize } from '../bench/results/summary.ts';
import { markdown } from '../bench/results/tables.ts';
import { QUICK } from '../bench/measure/timing.ts';
import { WORKLOADS } from '../bench/workloads/workloads.ts';
import { softwareVulkan } from './hosts/hosts.js';

function script(path, ...args) {
  const options = { cwd: new URL('..', import.meta.url), encoding: 'utf8', stdio: 'pipe' };
  return execFileSync(process.execPath, ['--import', 'tsx', path, ...args], options);
}

const ON_GPU = { dispatches: 1, readBacks: 0, uploadedBytes: 0 };
const ON_CPU = { dispatches: 0, readBacks: 0, uploadedBytes: 0 };

/** A contender that gives these outputs in a fixed time. */
const giving = (outputs, ms = 1, traffic) => ({
  settings: async () => [],
  load: async () => outputs,
  warmUp: async () => ms,
  traffic: async () => traffic,
  time: async () => ms,
  unload: async () => {},
});

/** A contender that behaves, with each setting, as the one of that name. */
function withSettings(contenders) {
  const steps = ['load', 'warmUp', 'traffic', 'time', 'unload'];
  const methods = steps.map((step) => [step, ({ setting }) => contenders[setting][step]()]);
  return { settings: async () => Object.keys(contenders), ...Object.fromEntries(methods) };
}

const workloadOf = (id) => WORKLOADS.find((workload) => workload.id === id);
const gpuRun = (rows) => ({ backend: 'webgpu', libraries: {}, rows, longestTasks: [], growth: [] });

test('every library passes the check on a row, and the report draws it', async (t) => {
  const folder = await mkdtemp(join(tmpdir(), 'webgemm-report-'));
  t.after(() => rm(folder, { recursive: true }));
  const [json, chart] = [join(folder, 'run.json'), join(folder, 'chart.svg')];
  script('bench/main.ts', '--threads', '1', '--quick', '--only', '^f32 64', '--json', json);
  const [{ rows }] = JSON.parse(await readFile(json, 'utf8'));
  for (const name of LIBRARY_NAMES) assert.ok('ms' in rows[0].outcomes[name], JSON.stringify(rows[0].outcomes[name]));
  assert.match(script('bench/report.ts', '--chart', chart, json), /^\| f32 64\^3 .*\dx \|/m);
  assert.match(await readFile(chart, 'utf8'), /^<svg.*f32 64\^3/s);
});

test('--node times webgemm alone on wasm, with the threads asked for', () => {
  const printed = script('bench/main.ts', '--node', '--threads', '2', '--quick', '--only', '^f32 64|machine|longest');
  assert.match(printed, /, Node [\d.]+\.\nwebgemm: \w+ SIMD, 2 threads\.\n\n/);
  assert.match(printed, /^\| f32 64\^3 +\| +[\d.]+ \| +[\d.]+ GFLOP/m);
  assert.throws(() => script('bench/main.ts', '--node', '--libraries', 'jax'), /cannot be used with/);
});

test('--compiled compares checked results with eager code', () => {
  const printed = script('bench/main.ts', '--compiled', '--node', '--threads', '2', '--quick', '--random-weights');
  for (const title of ['MiniLM f32 1x16', 'Its first call', 'Six elementwise', 'Host time'])
    assert.match(printed, new RegExp(`^\\| ${title}.*\\dx \\|$`, 'm'));
});

test('a result with one wrong value gets no time', async () => {
  const [workload] = WORKLOADS;
  const right = await expectedSamples(workload);
  const contenders = {
    webgemm: giving(right.with(-1, right.at(-1) + 0.01)),
    onnxruntime: giving(right.with(5, NaN)),
    tfjs: giving(right),
    jax: giving(null),
  };
  const { outcomes } = await compare(workload, contenders, { effort: QUICK });
  assert.match(outcomes.webgemm.failure, /wrong result: output 4095/);
  assert.match(outcomes.onnxruntime.failure, /is NaN/);
  assert.equal(outcomes.tfjs.ms, 1);
  assert.equal(outcomes.jax, undefined);
});

test('a fall-back shows in dispatches, read-backs or uploads', () => {
  const [product, model] = [workloadOf('f32 64^3'), workloadOf('MiniLM 8-bit 1x16')];
  const wholeModel = { dispatches: 150, readBacks: 1, uploadedBytes: 256 };
  const hiddenStateBytes = 16 * 384 * 4;
  assert.equal(signOfCpu(product, { ...ON_GPU, uploadedBytes: 12 }), undefined);
  assert.equal(signOfCpu(product, ON_CPU), 'no dispatch');
  assert.equal(signOfCpu(product, { ...ON_GPU, readBacks: 1 }), '1 read-back within a call');
  assert.equal(signOfCpu(model, wholeModel), undefined);
  assert.equal(signOfCpu(model, { ...wholeModel, readBacks: 25 }), '24 read-backs within a call');
  assert.match(signOfCpu(model, { ...wholeModel, uploadedBytes: hiddenStateBytes }), /24576 bytes uploaded/);
});

test('a row that fell back is marked, and is in no mean and no chart', async () => {
  const rowOf = async (id, peerMs, peerTraffic) => {
    const right = await expectedSamples(workloadOf(id));
    const contenders = {
      webgemm: giving(right, 1, ON_GPU),
      onnxruntime: giving(right, peerMs, peerTraffic),
      tfjs: giving(right, 8, { ...ON_GPU, dispatches: 3 }),
    };
    return compare(workloadOf(id), contenders, { effort: QUICK });
  };
  const rows = [await rowOf('f32 64^3', 2, ON_GPU), await rowOf('f32 256^3', 800, ON_CPU)];
  assert.deepEqual(rows.map(ratio), [2, undefined]);
  const means = summarize(rows).map(({ rated, rows: count, mean }) => [rated, count, mean]);
  assert.deepEqual(means, [
    [1, 2, 2],
    [1, 2, 2],
    [1, 2, 2],
  ]);

  const tables = markdown(gpuRun(rows)).replaceAll(/ +/g, ' ');
  assert.ok(tables.includes('| f32 64^3 | 1 | 2 | 8 | 2x | 1 / 1 / 3 |'), tables);
  assert.ok(tables.includes('| f32 256^3 | 1 | 800 (CPU) | 8 | fell back | 1 / 0 / 3 |'), tables);
  assert.ok(tables.includes('- onnxruntime-web fell back to the CPU on f32 256^3: no dispatch.'), tables);
  assert.deepEqual(drawChart([gpuRun(rows)]).match(/f32 \d+\^3/g), ['f32 64^3']);
});

test('a peer counts with its fastest setting that is right and stays on the GPU', async () => {
  const workload = workloadOf('f32 64^3');
  const right = await expectedSamples(workload);
  const onnxruntime = withSettings({
    slow: giving(right, 5, ON_GPU),
    wrong: giving(right.with(0, NaN), 1, ON_GPU),
    fast: giving(right, 3, ON_GPU),
    cpu: giving(right, 2, ON_CPU),
  });
  const row = await compare(workload, { webgemm: giving(right, 1, ON_GPU), onnxruntime }, { effort: QUICK });
  assert.equal(ratio(row), 3);
  assert.deepEqual(
    row.trials.map(({ outcome }) => outcome.ms),
    [5, undefined, 3, 2],
  );
  assert.match(markdown(gpuRun([row])), /onnxruntime-web fails f32 64\^3 \(wrong\): wrong result/);
});

test("on Dawn, onnxruntime-web's captured graphs replay, and its integer product is seen on the CPU", async (t) => {
  Object.assign(process.env, softwareVulkan());
  const onnxruntime = await startNode(tmpdir()).start();
  t.after(() => onnxruntime.close());
  await onnxruntime.open('onnxruntime');
  const effort = { ...QUICK, warmUpMs: 0, rounds: 1 };
  const rowOf = (op) => compare({ set: 'core', id: op, op, m: 2, k: 64, n: 16 }, { onnxruntime }, { effort });

  const { trials } = await rowOf('q4');
  assert.equal(trials.length, 4);
  for (const { outcome } of trials)
    assert.ok(outcome.traffic?.dispatches > 0 && !outcome.fellBack, JSON.stringify(outcome));

  const { traffic, fellBack } = (await rowOf('int8')).outcomes.onnxruntime;
  assert.deepEqual(traffic, { dispatches: 0, readBacks: 1, uploadedBytes: 2 * 16 * 4 });
  assert.equal(fellBack, 'no dispatch');
});
