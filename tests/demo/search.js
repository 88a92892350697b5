import assert from 'node:assert/strict';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { after, before, describe, test } from 'node:test';
import { startHub } from './hub.js';
import { folder, open, site, TIME } from './started.js';

describe('the search page', () => {
  let hub, tab;
  before(async () => {
    hub = await startHub();
    tab = await open(`${site.isolated}/search.html`, hub.attach);
  });
  after(() => tab.close().finally(hub.close));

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
