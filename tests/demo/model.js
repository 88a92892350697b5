import assert from 'node:assert/strict';
import { truncate, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { after, before, describe, test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { ISOLATION, serve } from '../../scripts/serve.ts';
import { freeExtentsOf } from '../../www/model/extents.ts';
import { STALL_MS } from '../../www/shared/download.ts';
import * as samples from './model-samples.js';
import { hideWebGpu } from './site.js';
import { folder, open, site, TIME } from './started.js';

/** The site on a host that notes each request, and leaves those that match `stalled` unanswered. */
async function startHost() {
  const host = { requests: [], stalled: undefined };
  const intercept = ({ method, url }) => {
    host.requests.push(`${method} ${url}`);
    return host.stalled?.test(url) ?? false;
  };
  return Object.assign(host, await serve({ folders: { '': 'www/dist' }, headers: ISOLATION, intercept }));
}

/** Lets a test end the page's wait for a silent connection: `giveUp()` fires the timers of that length. */
function exposeStallTimers(stallMs) {
  const [pending, { setTimeout, clearTimeout }] = [new Map(), window];
  window.setTimeout = (callback, ms) => {
    const id = setTimeout(callback, ms);
    if (ms === stallMs) pending.set(id, callback);
    return id;
  };
  window.clearTimeout = (id) => (pending.delete(id), clearTimeout(id));
  window.giveUp = () => pending.forEach((callback) => callback());
}

async function write(name, bytes) {
  await writeFile(join(folder, name), bytes);
  return join(folder, name);
}

describe('the page that tries a model', () => {
  let host, tab;
  before(async () => {
    host = await startHost();
    tab = await open(`${host.origin}/model.html`, (page) => page.evaluateOnNewDocument(exposeStallTimers, STALL_MS));
  });
  after(() => tab.close().finally(host.close));

  const isShown = (selector) => tab.page.$eval(selector, (shown) => shown.checkVisibility());
  const field = (name) => `::-p-xpath(//label[text()="${name}"]/input)`;
  const extents = () =>
    tab.page.$$eval('#extents label', (all) => Object.fromEntries(all.map((it) => [it.textContent, it.control.value])));

  async function pick(...paths) {
    await (await tab.page.$('#files')).uploadFile(...paths);
    await tab.settles();
  }

  async function set(name, value) {
    await tab.page.$eval(field(name), (input) => input.select());
    await tab.page.type(field(name), value);
  }

  async function run() {
    await tab.page.click('#run');
    await tab.settles();
  }

  async function assertRefuses(pattern) {
    assert.match(await tab.page.$eval('#problem', (problem) => problem.innerText), pattern);
    assert.ok(await (await tab.page.$('#problem')).isIntersectingViewport({ threshold: 0.99 }));
    assert.equal(await isShown('#results'), false);
  }

  async function comparisonSettles(expected = 'done') {
    const activity = await tab.page.waitForSelector('#peer-activity[data-state]:not([data-state=busy])');
    const [state, message] = await activity.evaluate((shown) => [shown.dataset.state, shown.innerText]);
    assert.equal(state, expected, message);
    return message;
  }

  test('describes the back end on the switch before there is a model', async () => {
    await tab.page.click('[value=webgpu]');
    await tab.shows('#device', /Adapter.*runs in software/);
    await tab.page.click('[value=wasm]');
    await tab.shows('#device', /SIMD/);
  });

  test('runs a decoder on extents that fit each other, and says where the time goes', async () => {
    await pick(await write('decoder.onnx', samples.decoder));
    assert.equal((await tab.texts('#inputs li'))[1], 'attention_maskint64 [batch_size, ?], given ones');
    assert.deepEqual(await tab.texts('#outputs li'), [`${samples.MARKUP}float32 [batch_size, ?, 8]`, 'presentfloat32']);
    const defaults = { batch_size: '1', sequence_length: '1', past_sequence_length: '16' };
    assert.deepEqual(await extents(), { ...defaults, 'attention_mask, axis 1': '17' });
    assert.match(await tab.text('#headline'), /^It runs, in [\d.,]+ m?s$/);
    assert.equal(await isShown('#not-finite'), false);
    const [operation, time] = (await tab.cells('#operations tr')).find(([name]) => name.startsWith('matmul'));
    assert.match(operation, /1 call$/);
    assert.match(time, TIME);

    await set('past_sequence_length', '0');
    await set('sequence_length', '5');
    await run();
    assert.match(await tab.text('#conditions'), /WebAssembly.*past_sequence_length = 0; attention_mask, axis 1 = 5/);
  });

  test("onnxruntime-web waits to be asked for, and its stalls leave webgemm's results", async () => {
    assert.deepEqual(
      host.requests.filter((request) => request.includes('/peers/')),
      [],
    );
    assert.match(await tab.text('#offer'), /1\d\.\d MB download/);
    host.stalled = /peers.*\.wasm$/;
    await tab.page.click('#compare');
    await tab.shows('#peer-activity', /0\.0 MB of 1\d\.\d MB/);
    await tab.page.evaluate('giveUp()');
    assert.match(await comparisonSettles('failed'), /Could not download onnxruntime-web \(the connection stalled/);

    host.stalled = /peers.*\.mjs$/;
    await tab.page.click('#peer-activity button');
    await tab.shows('#peer-activity', /Running it on onnxruntime-web/);
    await tab.page.evaluate('giveUp()');
    assert.match(await comparisonSettles('failed'), /did not start \(its scripts stalled/);
    assert.ok((await isShown('#headline')) && (await isShown('#operations')));
  });

  test('compares outputs and times, and sends nothing', async () => {
    host.stalled = undefined;
    await tab.page.click('#peer-activity button');
    await comparisonSettles();
    assert.match(await tab.text('#verdict'), /^The outputs agree, and .*as fast$/);
    for (const [, ours, theirs] of await tab.cells('#times tr'))
      for (const time of [ours, theirs]) assert.match(time, TIME);
    assert.deepEqual(await tab.texts('#differences th'), [`${samples.MARKUP}[1, 5, 8]`, 'present[1, 5, 8]']);
    assert.equal(await tab.page.$('main img'), null);
    assert.deepEqual(
      host.requests.filter((request) => !/^GET [\w/.@-]+$/.test(request)),
      [],
    );
  });

  test('refuses absurd extents, and those that the model cannot take', async () => {
    for (const value of ['0', '-1', '1.5', 'many', '9'.repeat(30)]) {
      await set('batch_size', value);
      await run();
      await assertRefuses(/^batch_size must be a whole number/);
    }
    await set('batch_size', '1000000000');
    await run();
    await assertRefuses(/would take 80,000 MB/);
    await set('batch_size', '1');
    await set('attention_mask, axis 1', '3');
    await run();
    await assertRefuses(/may need other extents[^]*Div/);
  });

  test('feeds every type, and tells outputs that differ from those that are NaN in both', async () => {
    await pick(await write('types.onnx', samples.everyType));
    await set('Shape of any', '2, 8');
    await run();
    await comparisonSettles();
    assert.match(await tab.text('#not-finite'), /^logarithm holds NaN/);
    assert.match(await tab.text('#verdict'), /^The outputs differ/);
    assert.deepEqual(await tab.texts('#differences tr:has(.wrong) th'), ['noise[1, 4]']);
    const rows = await tab.cells('#differences tr');
    assert.deepEqual(
      rows.slice(1, -1),
      samples.TYPES.map((type) => [`${type}[1, 4]`, 'none']),
    );
    assert.equal(rows.at(-1)[0], 'logarithm[2, 8]');
  });

  test('lists the operators that are missing', async () => {
    await pick(await write('mine.onnx', samples.unsupported));
    await assertRefuses(/^mine\.onnx does not run on webgemm/);
    assert.deepEqual(await tab.texts('#problem li'), ['the operator Mine', `the operator ${samples.MARKUP}`]);
  });

  test('says what is wrong with a file that is no model', async () => {
    const huge = await write('huge.onnx', '');
    await truncate(huge, 2 ** 31);
    const [empty, photo] = [await write('empty.onnx', ''), await write('photo.png', '\x89PNG\r\n\x1a\n')];
    const cases = [
      [[empty], /empty\.onnx is empty/],
      [[huge], /huge\.onnx is too large/],
      [[photo], /cannot be opened as an ONNX model[^]*photo\.png/],
      [[await write('cut.onnx', samples.decoder.subarray(0, 300))], /cut\.onnx is cut short/],
      [[empty, huge], /one model at a time/],
    ];
    for (const [paths, pattern] of cases) {
      await pick(...paths);
      await assertRefuses(pattern);
    }
  });

  test('asks for external data, and takes it by a drop', async () => {
    await pick(await write('sum.onnx', samples.withoutWeights));
    await assertRefuses(/keeps weights in another file[^]*weights\/sum\.bin/);
    await tab.page.evaluate(
      (bytes) => {
        const dataTransfer = new DataTransfer();
        dataTransfer.items.add(new File([Uint8Array.from(bytes)], 'sum.bin'));
        document.body.dispatchEvent(new DragEvent('drop', { dataTransfer, bubbles: true }));
      },
      [...samples.weights],
    );
    await tab.settles();
    await comparisonSettles();
    assert.deepEqual(await tab.cells('#differences tr'), [['y[1, 4]', 'none']]);
  });

  test(
    'Cancel ends a job that would not end by itself, with its worker, and keeps the last results',
    { timeout: 90_000 },
    async () => {
      const headline = await tab.text('#headline');
      host.stalled = /\.wasm$/;
      await tab.page.click('#run');
      await tab.shows('#activity', /Loading sum\.onnx/);
      await tab.page.click('#cancel');
      await tab.settles('cancelled');
      while (tab.page.workers().length > 0) await sleep(20);
      host.stalled = undefined;
      assert.ok(await isShown('#verdict'));
      assert.equal(await tab.text('#headline'), headline);
      assert.equal(await tab.page.evaluate(() => document.activeElement.id), 'run');
    },
  );

  test('on WebGPU, says that onnxruntime-web fell back to its CPU', async () => {
    await pick(await write('mine.onnx', samples.unsupported));
    await tab.page.click('[value=webgpu]');
    await pick(await write('remainder.onnx', samples.remainder));
    assert.match(await tab.text('#conditions'), /^On WebGPU\./);
    assert.match(await tab.text('#offer'), /\d\d\.\d MB download/);
    await tab.page.click('#compare');
    await comparisonSettles();
    assert.match(await tab.text('#verdict'), /^The outputs agree/);
    assert.match(await tab.text('#fell-back'), /fell back to its CPU.*gave the GPU no work/);
  });

  test("on WebGPU, tries onnxruntime-web's graph capture too", async () => {
    await pick(await write('sum.onnx', samples.sum));
    await comparisonSettles();
    assert.equal(await isShown('#fell-back'), false);
    assert.match(await tab.text('#comparison-notes'), /s with graph capture and .*s without/);
  });
});

test('the sample model runs at a click, with neither isolation nor WebGPU', async () => {
  const tab = await open(`${site.plainHost.base}/model.html`, hideWebGpu);
  const session = await tab.page.createCDPSession();
  const answer = (responseCode, type, bytes) => (requestId) => {
    const headers = { 'access-control-allow-origin': '*', 'content-type': type };
    const responseHeaders = Object.entries(headers).map(([name, value]) => ({ name, value }));
    const body = Buffer.from(bytes).toString('base64');
    return session.send('Fetch.fulfillRequest', { requestId, responseCode, responseHeaders, body });
  };
  const answers = [
    (requestId) => session.send('Fetch.failRequest', { requestId, errorReason: 'InternetDisconnected' }),
    answer(503, 'text/plain', 'Busy'),
    answer(200, 'text/html', '<title>Sign in</title>'),
    answer(200, 'application/octet-stream', samples.sum),
  ];
  session.on('Fetch.requestPaused', ({ requestId }) => answers.shift()(requestId));
  const urlPattern = 'https://huggingface.co/Xenova/all-MiniLM-L6-v2/resolve/main/onnx/model_quantized.onnx';
  await session.send('Fetch.enable', { patterns: [{ urlPattern }] });

  await tab.shows('#no-webgpu', /does not have WebGPU/);
  await tab.shows('#device', /Threads1/);
  await tab.page.click('#sample');
  for (const reason of ['the connection failed', 'the server answered 503', 'what arrived was not the file']) {
    assert.match(await tab.settles('failed'), new RegExp(`^Could not download the sample \\(${reason}`));
    await tab.page.click('#activity button');
  }
  await tab.settles();
  assert.match(await tab.text('#headline'), /^It runs/);
  await tab.close();
});

test('free extents are guessed from their names, or else from their places', () => {
  const guesses = (inputs) => {
    const ports = Object.entries(inputs).map(([name, [type, ...shape]]) => ({ name, type, shape }));
    return freeExtentsOf(ports).map(({ initial, follows }) => [initial, ...follows].join(' '));
  };
  assert.deepEqual(guesses({ image: ['float32', 'N', 'num_channels', 'height', ''] }), ['1', '3', '224', '224']);
  assert.deepEqual(guesses({ image: ['uint8', '', '', '', 3] }), ['1', '224', '224']);
  assert.deepEqual(guesses({ input_values: ['float32', 's0', 'sequence_length'] }), ['1', '16000']);
  const [attention_mask, input_ids] = [
    ['int64', 's2', 's3'],
    ['int64', 's0', 's1'],
  ];
  assert.deepEqual(guesses({ attention_mask, input_ids }), ['1', '16', '1 s0', '16 s1']);
  const past = ['float32', 's0', 3, 's4', 64];
  assert.deepEqual(guesses({ input_ids, attention_mask, past }), ['1', '1', '16', '1 s0', '17 s4 s1']);
});
