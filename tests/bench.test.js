// The benchmark runs from its command line to its chart, and never times a wrong result.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { mkdtemp, readFile, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { test } from 'node:test';
import { compare } from '../bench/compare.ts';
import { LIBRARY_NAMES } from '../bench/libraries/library.ts';
import { expectedSamples } from '../bench/reference.ts';
import { QUICK } from '../bench/timing.ts';
import { WORKLOADS } from '../bench/workloads.ts';

function script(path, ...args) {
  const options = { cwd: new URL('..', import.meta.url), encoding: 'utf8', stdio: 'pipe' };
  return execFileSync(process.execPath, ['--import', 'tsx', path, ...args], options);
}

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

test('a result with one wrong value gets no time', async () => {
  const [workload] = WORKLOADS;
  const right = await expectedSamples(workload);
  const giving = (outputs) => ({
    load: async () => outputs,
    warmUp: async () => 1,
    time: async () => 1,
    unload: async () => {},
  });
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
