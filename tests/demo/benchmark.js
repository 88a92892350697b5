import assert from 'node:assert/strict';
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { describe, test } from 'node:test';
import { randomRows } from '../../bench/workloads/random-rows.ts';
import { serve } from '../../scripts/serve.ts';
import { speedChange } from '../../www/benchmark/comparison-words.ts';
import { STALL_MS } from '../../www/shared/download.ts';
import { hideWebGpu } from './site.js';
import { folder, open, site, TIME } from './started.js';

const PEER_URL = /peers\/|onnx|tfjs|jax/;

/** In a page: timers of `length` run only by `passTime(ms)`. */
function holdTimers(length) {
  const { setTimeout: set, clearTimeout: clear } = window;
  const held = new Set();
  window.setTimeout = (fire, ms, ...rest) => {
    if (ms !== length) return set(fire, ms, ...rest);
    const timer = { fire, left: ms };
    held.add(timer);
    return timer;
  };
  window.clearTimeout = (timer) => held.delete(timer) || clear(timer);
  window.passTime = (ms) => held.forEach((timer) => (timer.left -= ms) <= 0 && held.delete(timer) && timer.fire());
}

/** In a page: lists each text that a canvas draws, and whether the whole of it is on the canvas. */
function watchCanvasText() {
  const { fillText } = CanvasRenderingContext2D.prototype;
  window.drawnTexts = [];
  CanvasRenderingContext2D.prototype.fillText = function (text, x, y) {
    const box = this.measureText(text);
    const corner = (right, down) => this.getTransform().transformPoint({ x: x + right, y: y + down });
    const first = corner(-box.actualBoundingBoxLeft, -box.actualBoundingBoxAscent);
    const last = corner(box.actualBoundingBoxRight, box.actualBoundingBoxDescent);
    const fits = first.x >= -1 && first.y >= -1 && last.x <= this.canvas.width + 1 && last.y <= this.canvas.height + 1;
    window.drawnTexts.push({ text, fits });
    fillText.call(this, text, x, y);
  };
}

const versionOf = async (root) => JSON.parse(await readFile(join(root, 'package.json'), 'utf8')).version;

describe('the benchmark page', () => {
  async function openBenchmark(base, prepare) {
    const tab = await open(`${base}/benchmark.html`, prepare);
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
      assert.equal(cells[0], 'Matrix product 64×64 by 64×64');
      assert.equal(cells.at(-1), speedChange(ratio));
      assert.equal(results.partial, false);
      assert.deepEqual(results.versions, {
        webgemm: await versionOf('.'),
        onnxruntime: await versionOf('node_modules/onnxruntime-web'),
        tfjs: await versionOf('node_modules/@tensorflow/tfjs-core'),
        jax: await versionOf('node_modules/@jax-js/jax'),
      });
      await tab.close();
    });
  }

  test('draws random shapes anew on each run, and names their seed', async () => {
    const tab = await openBenchmark(site.isolated);
    await tickOnly(tab, 'peers');
    await tickOnly(tab, 'workloads', 'random');
    const startAndCancel = async () => {
      const earlier = await tab.text('#seed');
      await tab.page.click('#run');
      await tab.page.waitForFunction((text) => document.querySelector('#seed').textContent !== text, {}, earlier);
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
    const host = Object.assign(site.plainHost, { requests: [], missing: /peers\/onnxruntime.*wasm$/ });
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
    assert.match(await tab.text('#row-notes'), /^onnxruntime-web did not load: the server answered 404/);
    assert.deepEqual(await tab.texts('#columns th'), [
      'Workload',
      'webgemm',
      'TensorFlow.js',
      'webgemm against TensorFlow.js',
    ]);
    assert.match(await tab.text('#headline'), /the speed of TensorFlow.js$/);
    await tab.close();
  });

  test('waits for a slow download, and goes on without one that has stalled', async (t) => {
    const wasm = await readFile('node_modules/onnxruntime-web/dist/ort-wasm-simd-threaded.wasm');
    let download;
    const host = await serve({
      folders: { '': 'www/dist' },
      intercept({ url }, response) {
        if (!/ort-.*\.wasm$/.test(url)) return false;
        download = response.writeHead(200, { 'content-type': 'application/wasm' });
        download.write(wasm.subarray(0, 1e6));
        return true;
      },
    });
    t.after(host.close);
    const tab = await openBenchmark(host.origin, (page) => page.evaluateOnNewDocument(holdTimers, STALL_MS));
    const passTime = (ms) => tab.page.evaluate((time) => window.passTime(time), ms);
    await tickOnly(tab, 'workloads', 'f32 64^3');
    await tickOnly(tab, 'peers', 'onnxruntime', 'jax');
    await tab.page.click('#run');
    for (const megabytes of [1, 2, 3]) {
      await tab.shows('#activity', new RegExp(`Loading onnxruntime-web… ${megabytes}.0 MB`));
      await passTime(megabytes < 3 ? STALL_MS - 1 : STALL_MS);
      if (megabytes < 3) download.write(wasm.subarray(megabytes * 1e6, (megabytes + 1) * 1e6));
    }
    assert.match(await tab.settles(), /onnxruntime-web did not load/);
    assert.match(await tab.text('#row-notes'), /^onnxruntime-web did not load: nothing arrived for 30 seconds$/);
    assert.match(await tab.text('#headline'), /the speed of jax-js$/);
    await tab.close();
  });

  test('checks and times a whole model that it does not download, and its charts fit 320 pixels', async () => {
    const host = Object.assign(site.plainHost, { requests: [], missing: undefined });
    const tab = await openBenchmark(host.base, async (page) => {
      await page.setViewport({ width: 320, height: 640 });
      await page.evaluateOnNewDocument(watchCanvasText);
    });
    assert.match(await tab.text('#downloads'), /\d\d\.\d\sMB for onnxruntime-web/);
    // The second has the longest name.
    await tickOnly(tab, 'workloads', 'MiniLM f32 1x16', 'argmax 8x151936');
    await tickOnly(tab, 'peers', 'onnxruntime');
    await press(tab, '#run');
    const { outcomes } = (await exported(tab)).rows[1];
    for (const name of ['webgemm', 'onnxruntime']) assert.ok(outcomes[name].error < 1e-4, outcomes[name].failure);
    assert.match(await tab.text('#row-notes'), /MiniLM.*random weights/);

    const drawn = await tab.page.evaluate(() => window.drawnTexts);
    assert.ok(drawn.some(({ text }) => text === 'Index of the maximum of each row'));
    assert.deepEqual(
      drawn.filter(({ fits }) => !fits),
      [],
    );
    await tab.close();
  });

  test('keeps the last results if a run is cancelled at once, and exports nothing on a double click', async () => {
    const host = Object.assign(site.plainHost, { missing: undefined });
    const tab = await openBenchmark(host.base, hideWebGpu);
    assert.ok(await tab.page.$('[value=webgpu]:disabled'));
    assert.match(await tab.text('#no-webgpu'), /does not have WebGPU/);
    await tab.page.setViewport({ width: 1280, height: 800 });
    await tickOnly(tab, 'workloads', 'f32 64^3');
    await tickOnly(tab, 'peers');
    await press(tab, '#run');
    const finished = await tab.cells('#rows tr');

    await tab.page.evaluate(() => {
      // A worker that is never asked cannot finish before the click.
      Worker.prototype.postMessage = () => {};
      window.clicked = [];
      document.addEventListener('click', ({ target }) => target.id && window.clicked.push(target.id));
    });
    await tab.page.click('#run');
    const { x, y } = await (await tab.page.waitForSelector('#cancel:enabled')).clickablePoint();
    await tab.page.mouse.click(x, y);
    await tab.settles('cancelled');
    await tab.page.mouse.click(x, y);
    assert.deepEqual(await tab.page.evaluate(() => window.clicked), ['run', 'cancel']);
    assert.deepEqual(await tab.cells('#rows tr'), finished);
    assert.equal((await exported(tab)).partial, false);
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
    assert.equal(await tab.text('#partial'), `Partial results: ${finished} of 8 workloads measured.`);
    const { partial, missingRows } = await exported(tab);
    assert.deepEqual([partial, missingRows.length], [true, 8 - finished]);

    await tickOnly(tab, 'workloads');
    assert.match(await press(tab, '#tune', 'failed'), /at least one workload/);
    // wasm has one kernel for this, whatever the tuning.
    await tickOnly(tab, 'workloads', 'argmax 8x151936');
    await press(tab, '#tune');
    const [[, time, effect]] = await tab.cells('#tuned-rows tr');
    assert.match(time.replace('\u00a0', ' '), TIME);
    assert.equal(effect, 'Not changed');
    assert.match(await tab.text('#tuning-headline'), /^Tuning (chose a kernel|replaced no kernel)/);
    assert.notDeepEqual((await exported(tab)).tuning ?? {}, {});
    await tab.close();
  });
});
