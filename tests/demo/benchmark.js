import assert from 'node:assert/strict';
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { describe, test } from 'node:test';
import { randomRows } from '../../bench/workloads/random-rows.ts';
import { folder, open, site, TIME } from './started.js';

const PEER_URL = /peers\/|onnx|tfjs|jax/;

describe('the benchmark page', () => {
  async function openBenchmark(base) {
    const tab = await open(`${base}/benchmark.html`);
    await tab.settles();
    return tab;
  }

  const tickOnly = (tab, group, ...values) =>
    tab.page.$$eval(
      `#${group} input`,
      (boxes, wanted) => boxes.forEach((box) => box.checked !== wanted.includes(box.value) && box.click()),
      values,
    );

  async function press(tab, button, state) {
    await tab.page.click(button);
    return tab.settles(state);
  }

  async function exported(tab) {
    const session = await site.browser.target().createCDPSession();
    await session.send('Browser.setDownloadBehavior', {
      behavior: 'allowAndName',
      downloadPath: folder,
      eventsEnabled: true,
    });
    const saved = new Promise((resolve) => {
      session.on('Browser.downloadProgress', ({ guid, state }) => state !== 'inProgress' && resolve(guid));
    });
    await tab.page.click('#export');
    return JSON.parse(await readFile(join(folder, await saved), 'utf8'));
  }

  for (const [backend, facts] of Object.entries({ wasm: /SIMD.*Threads\d/, webgpu: /Adapter.*swiftshader/i })) {
    test(`checks, times, draws and exports a row of all four libraries on ${backend}`, async () => {
      const tab = await openBenchmark(site.isolated);
      await press(tab, `#backend [value=${backend}]`);
      assert.match(await tab.text('#device'), facts);
      await tickOnly(tab, 'workloads', 'f32 64^3');
      await press(tab, '#run');
      assert.equal(await tab.text('#row-notes'), '');
      for (const chart of ['#ratio-chart', '#arithmetic-chart']) assert.ok(await (await tab.page.$(chart)).isVisible());

      const results = await exported(tab);
      assert.equal(results.backend, backend);
      assert.deepEqual(Object.keys(results.rows[0].outcomes), ['webgemm', 'onnxruntime', 'tfjs', 'jax']);
      const [ours, ...peers] = Object.values(results.rows[0].outcomes);
      for (const { ms, error } of [ours, ...peers]) assert.ok(ms > 0 && error < 1e-3);
      const ratio = Math.min(...peers.map(({ ms }) => ms)) / ours.ms;
      const [cells] = await tab.cells('#rows tr');
      assert.ok(Math.abs(parseFloat(cells.at(-1)) - ratio) < 0.01 * Math.max(1, ratio));
      await tab.close();
    });
  }

  test('draws random shapes anew on each run, and names their seed', async () => {
    const tab = await openBenchmark(site.isolated);
    await tickOnly(tab, 'peers');
    await tickOnly(tab, 'workloads', 'random');
    const startAndCancel = async () => {
      await tab.page.click('#run');
      await tab.page.waitForSelector('#cancel', { visible: true });
      await tab.page.waitForSelector('#rows tr');
      await press(tab, '#cancel', 'cancelled');
      const { seed, rows } = await exported(tab);
      assert.equal(await tab.text('#seed'), `The random shapes are of seed ${seed}.`);
      assert.deepEqual(rows[0].workload, randomRows(seed)[0]);
      return seed;
    };
    assert.notEqual(await startAndCancel(), await startAndCancel());
    await tab.close();
  });

  test('loads a peer only when asked, and carries on without one that fails to load', async () => {
    const host = Object.assign(site.plainHost, { requests: [], missing: /peers\/onnxruntime/ });
    const tab = await openBenchmark(host.base);
    await tickOnly(tab, 'workloads', 'f32 64^3');
    await tickOnly(tab, 'peers');
    await press(tab, '#run');
    assert.match((await tab.cells('#rows tr'))[0][1], TIME);
    assert.doesNotMatch(host.requests.join(), PEER_URL);

    await tickOnly(tab, 'peers', 'onnxruntime', 'tfjs');
    await press(tab, '#run');
    assert.match(host.requests.join(), /peers\/@tensorflow/);
    assert.doesNotMatch(host.requests.join(), /jax/);
    assert.match(await tab.text('#row-notes'), /^onnxruntime-web did not start/);
    assert.deepEqual(await tab.texts('#columns th'), ['Workload', 'webgemm', 'TensorFlow.js', 'Ratio']);
    await tab.close();
  });

  test('can be cancelled from the keyboard, keeps the finished rows, and then tunes', async () => {
    const tab = await openBenchmark(site.isolated);
    await tickOnly(tab, 'peers');
    await tab.page.click('#run');
    await tab.page.waitForSelector('#rows tr');
    await tab.page.keyboard.press('Enter');
    await tab.settles('cancelled');
    const finished = (await tab.cells('#rows tr')).length;
    assert.ok(finished >= 1 && finished < (await tab.page.$$('#workloads :checked')).length);
    assert.equal(await tab.page.evaluate(() => document.activeElement.id), 'run');

    await tickOnly(tab, 'workloads');
    assert.match(await press(tab, '#tune', 'failed'), /at least one workload/);
    await tickOnly(tab, 'workloads', 'f32 256^3');
    await press(tab, '#tune');
    const [[workload, plain, tuned]] = await tab.cells('#tuned-rows tr');
    assert.ok(workload === 'f32 256³' && TIME.test(plain) && TIME.test(tuned));
    assert.notDeepEqual((await exported(tab)).tuning ?? {}, {});
    await tab.close();
  });
});
