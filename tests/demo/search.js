import assert from 'node:assert/strict';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { after, before, describe, test } from 'node:test';
import { ISOLATION, serve } from '../../scripts/serve.ts';
import { startHub } from './hub.js';
import { hideWebGpu } from './site.js';
import { folder, open, site, TIME } from './started.js';

const PHOTO = Buffer.alloc(2.7e6, Uint8Array.of(0xff, 0xd8, 0xff, 0xe0, 0x00, 0x10));

const hideAdapter = (page) => page.evaluateOnNewDocument(() => (GPU.prototype.requestAdapter = async () => null));

describe('the search page', () => {
  let hub, tab;
  before(async () => {
    hub = await startHub();
    tab = await open(`${site.isolated}/search.html`, hub.attach);
  });
  after(() => tab.close().finally(hub.close));

  const passages = () => tab.texts('#matches p');
  const retry = () => tab.page.click('#activity button');
  const boxText = () => tab.page.$eval('#text', ({ value }) => value);
  const hasFocus = (selector) => tab.page.$eval(selector, (found) => found === document.activeElement);

  async function ask(query, best) {
    await tab.page.$eval('#query', (field) => field.select());
    await tab.page.type('#query', query);
    await tab.shows('#matches p', best);
  }

  async function paste(text) {
    await tab.page.$eval('#text', (field, value) => (field.value = value), text);
    await tab.pressEnterOn('#use-text');
  }

  async function pick(contentsByName) {
    for (const [name, contents] of Object.entries(contentsByName)) await writeFile(join(folder, name), contents);
    await (await tab.page.$('#files')).uploadFile(...Object.keys(contentsByName).map((name) => join(folder, name)));
  }

  function drop(name, text) {
    const dropFile = (fileName, contents) => {
      const dataTransfer = new DataTransfer();
      dataTransfer.items.add(new File([contents], fileName));
      document.body.dispatchEvent(new DragEvent('drop', { dataTransfer, bubbles: true }));
    };
    return tab.page.evaluate(dropFile, name, text);
  }

  /** Gives the set of heights that `selector` has as its text changes. */
  function watchHeights(selector) {
    return tab.page.evaluateHandle((where) => {
      const [target, heights] = [document.querySelector(where), new Set()];
      new MutationObserver(() => heights.add(target.offsetHeight)).observe(target, { childList: true, subtree: true });
      return heights;
    }, selector);
  }

  async function assertInView(selector) {
    const { y, height } = await (await tab.page.$(selector)).boundingBox();
    assert.ok(y >= 0 && y + height <= tab.page.viewport().height, `${selector} spans ${y} to ${y + height}`);
  }

  test('the page says that the model is for English, and waits to download it', async () => {
    await tab.page.waitForSelector('#load', { visible: true });
    assert.match(await tab.text('.intro'), /for English/);
    assert.deepEqual(hub.requests, []);
  });

  test("text that comes before the model shows the download's size, and does not start it", async () => {
    await paste('Penguins swim.');
    await tab.shows('#text-waits:not([hidden])', /once the model is loaded/);
    await assertInView('#welcome');
    assert.ok(await hasFocus('#load'));
    await tab.page.click('#restore');
    assert.equal(await tab.page.$('#activity[data-state]'), null);
    assert.deepEqual(hub.requests, []);
  });

  test('a sign-in page in place of any file is called that, and is not cached', async () => {
    const cachedUrls = async () => (await (await caches.open('webgemm-demo')).keys()).map(({ url }) => url);
    let button = '#load';
    for (const [file, answer] of [
      ['tokenizer.json', 'signIn'],
      ['tokenizer.json', 'signInJson'],
      ['tokenizer_config.json', 'signIn'],
      ['model.safetensors', 'signIn'],
    ]) {
      Object.assign(hub, { file, answer });
      await tab.page.click(button);
      assert.match(await tab.settles('failed'), new RegExp(`${file} .*not the (model|file).*sign in`));
      assert.ok((await tab.page.evaluate(cachedUrls)).every((url) => !url.endsWith(file)));
      button = '#activity button';
    }
  });

  test('a cut download gives a message, and a retry that works and keeps the focus', async () => {
    hub.answer = 'held';
    const heights = await watchHeights('#activity');
    await tab.pressEnterOn('#activity button');
    await tab.shows('#activity', /model\.safetensors: 2\.0 MB of 90\.9 MB/);
    assert.equal(await heights.evaluate(({ size }) => size), 1, 'The progress moved what is under it.');
    assert.ok(await tab.page.$eval('progress', ({ value }) => value > 0 && value < 0.1));
    assert.ok(await hasFocus('#activity'));
    hub.cut();
    assert.match(await tab.settles('failed'), /Could not download model\.safetensors.*connection failed/);
    assert.ok(await hasFocus('#activity button'));

    for (const [answer, reason] of Object.entries({ short: /file ends before/, refused: /answered 503/ })) {
      hub.answer = answer;
      await retry();
      assert.match(await tab.settles('failed'), reason);
    }
    hub.answer = 'whole';
    await retry();
    assert.match(await tab.settles(), /^24 passages indexed/);
    assert.ok(await hasFocus('#activity'));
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

  test('lines that were pasted with one break between them are a passage each', async () => {
    const days = Array.from({ length: 51 }, (_, day) => `Day ${day} was dull.`);
    await paste([...days, 'Penguins dive for fish.'].join('\n'));
    await assertInView('#activity');
    assert.match(await tab.settles(), /^52 passages .* from your text/);
    assert.equal((await passages())[0], 'Penguins dive for fish.');
    await assertInView('#query');
    await assertInView('#matches li');
  });

  test('empty, huge and binary input is refused, and the box and the index stay', async () => {
    const shown = await passages();
    await paste(' \n---\n ');
    await tab.shows('#text-problem', /no text/);
    for (const [name, contents, message] of [
      ['photo.jpg', PHOTO, /photo\.jpg is not plain text/],
      ['huge.txt', 'a'.repeat(3e6), /huge\.txt is 3\.0 MB of text/],
      ['empty.txt', '', /empty\.txt is empty/],
    ]) {
      await pick({ [name]: contents });
      await tab.shows('#text-problem', message);
      assert.equal(await boxText(), ' \n---\n ');
    }
    assert.deepEqual(await passages(), shown);
  });

  test('the refusal of a dropped file comes into view', async () => {
    const phone = tab.page.viewport();
    await tab.page.setViewport({ width: 1280, height: 800 });
    await tab.page.evaluate(() => scrollTo(0, 0));
    await drop('blank.txt', '');
    await tab.shows('#text-problem', /blank\.txt/);
    await assertInView('#text-problem');
    await tab.page.setViewport(phone);
  });

  test('files in any usual encoding are indexed, and the one that is not text is named', async () => {
    await pick({
      'notepad.txt': Buffer.from('\ufeffPenguins swim.', 'utf16le'),
      'photo.jpg': PHOTO,
      'word.txt': Buffer.from('The caf\xe9\x92s tea costs \x803.', 'latin1'),
    });
    await tab.shows('#activity', /^2 passages indexed/);
    assert.deepEqual(await passages(), ['Penguins swim.', 'The café’s tea costs €3.']);
    assert.match(await tab.text('#left-out'), /photo\.jpg is not plain text/);
    await assertInView('#left-out');
  });

  test('a Markdown heading finds its section, and is no match by itself', async () => {
    await paste('# Antarctic birds\n\nThey huddle to keep warm.\n\n---\n\n## Taxes\n\nThey are due in April.');
    assert.match(await tab.settles(), /^2 passages/);
    assert.deepEqual(await tab.texts('.section'), ['Antarctic birds', 'Taxes']);
    assert.deepEqual(await passages(), ['They huddle to keep warm.', 'They are due in April.']);
    assert.equal(await tab.page.$('#left-out:not([hidden])'), null);
  });

  test('a dropped file is indexed', async () => {
    await drop('notes.txt', 'Taxes are due in April.\r\n\r\nPenguins swim.');
    await tab.shows('#matches p', /Penguins/);
    await tab.settles();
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
    await tab.pressEnterOn('#restore');
    assert.match(await tab.settles(), /^24 passages/);
    assert.match((await passages())[0], /terns/);
  });

  for (const [lack, prepare, reason] of [
    ['WebGPU', hideWebGpu, /does not have WebGPU/],
    ['an adapter', hideAdapter, /no graphics processor/],
  ]) {
    test(`without ${lack}, WebGPU is disabled with the reason`, async () => {
      const { identifier } = await prepare(tab.page);
      await tab.page.reload();
      await tab.shows('#no-webgpu', reason);
      assert.equal(await tab.page.$eval('#backend :disabled', ({ value }) => value), 'webgpu');
      assert.equal(await tab.page.$eval('#backend :checked', ({ value }) => value), 'wasm');
      await tab.page.removeScriptToEvaluateOnNewDocument(identifier);
    });
  }

  test('the samples stay chosen after a reload', async () => {
    assert.match(await tab.settles(), /^24 passages .* from the samples/);
  });

  /** Leaves a page that searches the visitor's text, and goes Back. Gives whether the browser had kept the page. */
  async function leaveAndReturn() {
    await paste('Taxes are due in April.\nPenguins swim.');
    assert.match(await tab.settles(), /from your text/);
    await tab.page.evaluate(() => (globalThis.isSamePage = true));
    await tab.page.goto(new URL('/blank', tab.page.url()).href);
    await tab.page.goBack();
    assert.match(await tab.settles(), /^2 passages .* from your text/);
    assert.match(await boxText(), /^Taxes/);
    await ask('money owed', /Taxes/);
    return tab.page.evaluate(() => 'isSamePage' in globalThis);
  }

  test("Back searches the visitor's text when the page loads anew", async () => {
    assert.equal(await leaveAndReturn(), false);
  });

  test("Back searches the visitor's text from the back-forward cache", async (context) => {
    // The demo's own server forbids storing, which keeps its pages out of that cache.
    const host = await serve({ folders: { '': 'www/dist' }, headers: { ...ISOLATION, 'cache-control': 'no-cache' } });
    context.after(host.close);
    await tab.page.goto(`${host.origin}/search.html`);
    await tab.page.locator('#load').click();
    assert.equal(await leaveAndReturn(), true);
  });
});
