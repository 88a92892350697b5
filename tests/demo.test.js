// The demo's three pages in Chromium, on the built package, with the model served from the local cache.
import assert from 'node:assert/strict';
import { mkdtemp, readFile, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { after, before, describe, test } from 'node:test';
import { randomRows } from '../bench/workloads/random-rows.ts';
import { startHub } from './demo/hub.js';
import { hideWebGpu, openTab, startSite } from './demo/site.js';

const PEER_URL = /peers\/|onnx|tfjs|jax/;
const TIME = /^[\d.,]+ m?s$/;

const hub = await startHub();
const site = await startSite();
const folder = await mkdtemp(join(tmpdir(), 'webgemm-demo-'));
const open = (url, prepare) => openTab(site.browser, url, prepare);

after(async () => {
  await site.close();
  hub.close();
  await rm(folder, { recursive: true });
});

describe('the first page', () => {
  async function assertComputes(tab, backend) {
    const [product, sums, ...timed] = await tab.cells(`#${backend} tr`);
    assert.deepEqual([product[1], sums[1]], ['[[19, 22], [43, 50]]', '[41, 93]']);
    assert.equal(timed.length, 2);
    for (const [, time] of timed) assert.match(time, TIME);
  }

  test('says which back end was chosen and why, and computes on both', async () => {
    const tab = await open(`${site.isolated}/`);
    await tab.settles();
    assert.match(await tab.text('#chosen'), /WebAssembly/);
    assert.match(await tab.text('#reason li'), /software/i);
    assert.match(await tab.text('#webgpu .facts'), /swiftshader/i);
    assert.equal(await tab.page.$('#isolation'), null);
    await assertComputes(tab, 'wasm');
    await assertComputes(tab, 'webgpu');
    await tab.close();
  });

  test('works with neither isolation nor WebGPU, and says what is lost', async () => {
    const tab = await open(`${site.plainHost.base}/`, hideWebGpu);
    await tab.settles();
    assert.match(await tab.text('#isolation'), /one thread.*Opener-Policy.*Embedder-Policy/);
    assert.match(await tab.text('#wasm .facts'), /Threads1$/);
    assert.match(await tab.text('#webgpu'), /WebGPU is not available/);
    await assertComputes(tab, 'wasm');
    await tab.close();
  });
});

describe('the search page', () => {
  let tab;
  before(async () => (tab = await open(`${site.isolated}/search.html`, hub.attach)));
  after(() => tab.close());

  const passages = () => tab.texts('#matches p');
  const retry = () => tab.page.click('#activity button');

  async function ask(query, best) {
    await tab.page.$eval('#query', (field) => field.select());
    await tab.page.type('#query', query);
    await tab.shows('#matches p', best);
  }

  async function paste(text) {
    await tab.page.$eval('#text', (field, value) => (field.value = value), text);
    await tab.page.click('#use-text');
  }

  test('a cut download gives a message, and a retry that works', async () => {
    await tab.page.waitForSelector('#load', { visible: true });
    assert.deepEqual(hub.requests, []);
    hub.answer = 'held';
    await tab.page.click('#load');
    await tab.shows('#activity', /model\.safetensors: 2\.0 MB of 90\.9 MB/);
    assert.ok(await tab.page.$eval('progress', ({ value }) => value > 0 && value < 0.1));
    hub.cut();
    assert.match(await tab.settles('failed'), /Could not download model\.safetensors/);

    for (const [answer, reason] of Object.entries({ short: /file ends before/, refused: /answered 503/ })) {
      hub.answer = answer;
      await retry();
      assert.match(await tab.settles('failed'), reason);
    }
    hub.answer = 'whole';
    await retry();
    assert.match(await tab.settles(), /^24 passages indexed/);
  });

  test('the next visit starts by itself from the cache', async () => {
    hub.requests.length = 0;
    await tab.page.reload();
    await tab.settles();
    assert.deepEqual(hub.requests, []);
  });

  test('passages are ranked by meaning as the visitor types', async () => {
    assert.match((await passages())[0], /octopus/);
    const scores = (await tab.texts('.score')).map(Number);
    assert.ok(scores.every((score, rank) => score <= (scores[rank - 1] ?? 1)) && scores[0] > scores.at(-1));
    await ask('my bike has a flat', /puncture/);
    await ask('why is the sky blue', /scatters/);
    for (const [index, best] of [/Moon/, /fall asleep/, /compound interest/].entries()) {
      await tab.page.click(`#suggestions :nth-child(${index + 1})`);
      await tab.shows('#matches p', best);
    }
  });

  test('pasted HTML stays text', async () => {
    const markup = '<img src="x" onerror="document.title = 1"> <b>bold</b> &amp; <script>document.title = 1</script>';
    await paste(markup);
    assert.match(await tab.settles(), /^1 passage indexed/);
    assert.deepEqual(await passages(), [markup]);
    assert.equal(await tab.page.$('#matches p *'), null);
  });

  test('a long passage is split between sentences, and its end can be found', async () => {
    const filler = Array.from({ length: 30 }, (_, day) => `The committee met again on day ${day} and adjourned.`);
    const text = [...filler, 'Penguins dive for fish under the ice.'].join(' ');
    await paste(text);
    assert.match(await tab.settles(), /^[3-6] passages/);
    await ask('antarctic birds', /Penguins/);
    const pieces = (await passages()).toSorted((a, b) => text.indexOf(a) - text.indexOf(b));
    assert.equal(pieces.join(' '), text);
    assert.ok(pieces.every((piece) => piece.endsWith('.')));
  });

  test('text without spaces is split too, and no character is lost', async () => {
    const text = '山𠮷'.repeat(150);
    await paste(text);
    assert.match(await tab.settles(), /^4 passages/);
    const pieces = await passages();
    assert.ok(pieces.every((piece) => piece.isWellFormed()));
    assert.equal(pieces.join('').length, text.length);
  });

  test('empty, huge and binary input is refused, and the index stays', async () => {
    const shown = await passages();
    await paste(' \n ');
    await tab.shows('#text-problem', /no text/);
    for (const [name, contents, message] of [
      ['photo.jpg', Uint8Array.of(0xff, 0xd8, 0xff, 0xe0), /photo\.jpg is not plain text/],
      ['huge.txt', 'a'.repeat(3e6), /3\.0 MB of text/],
    ]) {
      await writeFile(join(folder, name), contents);
      await (await tab.page.$('#files')).uploadFile(join(folder, name));
      await tab.shows('#text-problem', message);
    }
    assert.deepEqual(await passages(), shown);
  });

  test('a dropped file is indexed', async () => {
    await tab.page.evaluate(() => {
      const dataTransfer = new DataTransfer();
      dataTransfer.items.add(new File(['Taxes are due in April.\r\n\r\nPenguins swim.'], 'notes.txt'));
      document.body.dispatchEvent(new DragEvent('drop', { dataTransfer, bubbles: true }));
    });
    await tab.shows('#activity', /2 passages indexed/);
    assert.deepEqual(await passages(), ['Penguins swim.', 'Taxes are due in April.']);
  });

  test('the switches work from the keyboard, and each setting shows its cost', async () => {
    const bestScore = async () => Number((await tab.texts('.score'))[0]);
    const exact = await bestScore();
    for (const group of ['weights', 'weights', 'backend']) {
      await tab.page.focus(`#${group} :checked`);
      await tab.page.keyboard.press('ArrowRight');
      await tab.settles();
      assert.equal((await passages())[0], 'Penguins swim.');
      assert.ok(Math.abs((await bestScore()) - exact) < 0.1);
    }
    assert.match(await tab.text('#device'), /swiftshader/i);
    const costs = await tab.cells('#costs tr');
    const settings = costs.map(([setting]) => setting);
    assert.deepEqual(settings, ['wasm, f32', 'wasm, 8-bit', 'wasm, 4-bit', 'webgpu, 4-bit']);
    for (const [, query, index] of costs) assert.ok(TIME.test(query) && TIME.test(index));
    const [f32, eightBit, fourBit] = costs.map((cells) => parseFloat(cells[3]));
    assert.ok(f32 > 2 * eightBit && eightBit > fourBit, `${f32}, ${eightBit} and ${fourBit} MB`);
  });

  test('a back end that is missing gives a message, and the other still works', async () => {
    await tab.page.evaluate(() => delete Navigator.prototype.gpu);
    await tab.page.click('#weights [value=f32]');
    assert.match(await tab.settles('failed'), /WebGPU is not available/);
    assert.deepEqual(await passages(), []);
    await tab.page.click('#backend [value=wasm]');
    await tab.page.click('#restore');
    assert.match(await tab.settles(), /^24 passages/);
    assert.match((await passages())[0], /terns/);
  });
});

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
