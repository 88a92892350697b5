import assert from 'node:assert/strict';
import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { after, before, describe, test } from 'node:test';
import { modelFile } from '../../scripts/models.ts';
import { writeGguf, writeSplitGguf } from '../llm/loading/writers.js';
import { startModelHost } from './model-host.js';
import { scriptedModel } from './scripted-model.js';
import { hideWebGpu } from './site.js';
import { folder, open, site, TIME } from './started.js';

const PIECES = ['<img src=x>', ' **stays**', ' text.'];
const REPLY = PIECES.join('');
const gguf = (options) => writeGguf(scriptedModel(PIECES, options));
const [firstPart, secondPart] = writeSplitGguf(scriptedModel(PIECES), [5]);

function withWeightsOfType(type) {
  const model = scriptedModel(PIECES);
  model.tensors.find(({ name }) => name === 'output.weight').type = type;
  return writeGguf(model);
}

const FILES = {
  'tiny.gguf': gguf(),
  'owner/name/resolve/main/tiny.gguf': gguf(),
  'endless.gguf': gguf({ isEndless: true }),
  'base.gguf': gguf({ metadata: { 'tokenizer.chat_template': undefined } }),
  'mamba.gguf': gguf({ metadata: { 'general.architecture': 'mamba' } }),
  'integers.gguf': withWeightsOfType('I32'),
  'cut.gguf': gguf().subarray(0, 100_000),
  'photo.png': Buffer.from('\x89PNG and so on', 'latin1'),
  'split-00001-of-00002.gguf': firstPart,
  'split-00002-of-00002.gguf': secondPart,
};

describe('the chat page', () => {
  let host, tab;
  const hosted = { ...FILES, 'caf%C3%A9%20model.gguf': gguf() };
  before(async () => {
    for (const [name, bytes] of Object.entries(FILES))
      if (!name.includes('/')) await writeFile(join(folder, name), bytes);
    host = await startModelHost(hosted);
    tab = await open(`${site.isolated}/chat.html`, host.attach);
  });
  after(() => tab.close().finally(host.close));

  const fill = (selector, text) => tab.page.$eval(selector, (field, value) => (field.value = value), text);
  const draft = () => tab.page.$eval('#message', ({ value }) => value);
  const focused = () => tab.page.evaluate(() => document.activeElement.id);
  const lastReply = async () => (await tab.texts('.assistant')).at(-1);
  const isReady = () => tab.page.waitForSelector('#send:enabled');
  const offers = (terms) => tab.shows('#offer:not([hidden])', terms);
  const refuses = (reason) => tab.shows('#picker-problem:not([hidden])', reason);
  const pick = async (...names) => (await tab.page.$('#files')).uploadFile(...names.map((name) => join(folder, name)));

  async function pickAndLoad(...names) {
    await pick(...names);
    await tab.shows('#activity', new RegExp(`${names.toSorted()[0]} is ready`));
    await tab.page.click('#new-chat');
  }

  async function check(url) {
    await fill('#url', url);
    await tab.page.click('#check');
  }

  async function send(text) {
    await fill('#message', text);
    await tab.pressEnterOn('#message');
  }

  async function ask(text) {
    await send(text);
    await isReady();
    return lastReply();
  }

  test('asks no host anything at first, and keeps a message that comes before the model', async () => {
    await offers(/SmolLM2-135M-Instruct\s*The download is 271\.2 MB, from huggingface\.co/);
    await send('Hello');
    assert.match(await tab.text('#message-problem'), /not loaded yet/);
    assert.equal(await draft(), 'Hello');
    assert.deepEqual(host.requests, []);
  });

  test('says the size at a URL before it downloads, and then chats in plain text, with its figures', async () => {
    await check('https://huggingface.co/owner/name/blob/main/tiny.gguf');
    await offers(/tiny\.gguf\s*The download is 0\.4 MB/);
    assert.deepEqual(host.requests, ['HEAD /owner/name/resolve/main/tiny.gguf']);
    // The focus goes from the URL to the download, and on to the message.
    await tab.page.keyboard.press('Enter');
    assert.match(await tab.settles(), /tiny\.gguf is ready, on WebAssembly/);
    assert.equal(await focused(), 'message');

    assert.equal(await ask('<b>Hi</b>'), REPLY);
    assert.equal(await tab.text('.user'), '<b>Hi</b>');
    assert.equal(await tab.page.$('.message *'), null);
    const [speed, firstToken, memory, context] = await tab.texts('#figures dd');
    assert.match(speed, /^[1-9][\d.,]*$/);
    assert.match(firstToken, TIME);
    assert.match(memory, /^[\d.]+ MB$/);
    assert.match(context, /^\d\d of 256$/);
  });

  test('a change of back end loads from the cache, and the conversation outlives it and a lost device', async () => {
    host.requests.length = 0;
    const tokensInContext = async () => parseInt(await tab.text('#context'));
    const earlier = await tokensInContext();
    await tab.page.evaluate(() => {
      const { requestDevice } = GPUAdapter.prototype;
      GPUAdapter.prototype.requestDevice = async function (wanted) {
        return (globalThis.device = await requestDevice.call(this, wanted));
      };
    });
    await tab.page.click('[value=webgpu]');
    await tab.shows('#activity', /Starting|Loading|Preparing|on WebGPU/);
    // A reply there would take long, as a GPU in software is slow to compile its kernels.
    assert.match(await tab.settles(), /on WebGPU/);

    await tab.page.evaluate(() => globalThis.device.destroy());
    await send('Lost');
    await tab.shows('#activity', /stopped working/);
    assert.match(await tab.settles('failed'), /stopped working: the browser ended its work.*Try again/s);
    assert.ok((await (await tab.page.$('#activity')).boundingBox()).y >= 0);
    assert.ok(await tab.page.$('#send:disabled'));

    await tab.page.click('[value=wasm]');
    await tab.shows('#activity', /on WebAssembly/);
    assert.equal(await ask('Again'), REPLY);
    assert.ok((await tokensInContext()) > earlier);
    assert.deepEqual(host.requests, []);
  });

  test('Enter neither sends while an input method composes, nor with Shift', async () => {
    await tab.page.click('#new-chat');
    const devtools = await tab.page.createCDPSession();
    await devtools.send('Input.imeSetComposition', { text: 'にほん', selectionStart: 3, selectionEnd: 3 });
    await devtools.send('Input.dispatchKeyEvent', { type: 'rawKeyDown', key: 'Enter', windowsVirtualKeyCode: 13 });
    await devtools.send('Input.insertText', { text: '日本' });
    await tab.page.keyboard.down('Shift');
    await tab.page.keyboard.press('Enter');
    await tab.page.keyboard.up('Shift');
    assert.equal(await draft(), '日本\n');
    assert.deepEqual(await tab.texts('.message'), []);
  });

  test('a long chat forgets its oldest messages, and a message that cannot fit stays in the field', async () => {
    for (const letter of 'ab') await ask(letter.repeat(50));
    assert.deepEqual(await tab.texts('.remark'), []);
    assert.equal(await ask('c'.repeat(50)), REPLY);
    assert.match(await tab.text('.remark'), /context of 256 tokens.*oldest 2 messages/);
    for (const length of [300, 100_000]) {
      await send('d'.repeat(length));
      assert.match(await tab.text('#message-problem'), /too long for the model's context of 256 tokens/);
      assert.equal((await draft()).length, length);
    }
  });

  test('a reply that fills the context says so, and the next can be stopped as it streams', async () => {
    await pickAndLoad('endless.gguf');
    const full = await ask('Go');
    assert.match(await tab.text('.remark'), /reply ends here.*is full/);
    assert.equal(await tab.text('#context'), '256 of 256');

    // The whole reply may take less time than a key takes to get here from the test.
    await tab.page.$eval('#messages', (messages) => {
      const escape = () => document.dispatchEvent(new KeyboardEvent('keydown', { key: 'Escape' }));
      new MutationObserver((_, observer) => (observer.disconnect(), escape())).observe(messages, {
        characterData: true,
        subtree: true,
      });
    });
    const stopped = await ask('More');
    assert.ok(stopped && full.startsWith(stopped) && stopped.length < full.length / 10, stopped);
    assert.equal((await tab.texts('.remark')).at(-1), 'Stopped.');
  });

  test('a model with no chat template says so, and goes on from the text', async () => {
    await pickAndLoad('base.gguf');
    assert.ok(await tab.page.$('#no-template:not([hidden])'));
    assert.equal(await ask('Once'), REPLY);
  });

  test('a split model loads from its files in any order, or from the URL of any part', async () => {
    await pick('split-00002-of-00002.gguf');
    await tab.shows('#activity', /split into 2 files/);
    await pickAndLoad('split-00002-of-00002.gguf', 'split-00001-of-00002.gguf');
    assert.equal(await ask('Hi'), REPLY);
    await check(`${host.origin}/split-00002-of-00002.gguf`);
    await offers(/0\.4 MB.*2 parts/);
    await tab.page.click('#download');
    assert.match(await tab.settles(), /is ready/);
  });

  test('a wrong file or URL is explained, and leaves the model running', async () => {
    for (const [name, reason] of [
      ['photo.png', /^photo\.png is not a GGUF file/],
      ['cut.gguf', /^cut\.gguf is incomplete/],
    ]) {
      await pick(name);
      await refuses(reason);
    }
    for (const [url, reason] of [
      ['tiny.gguf', /whole URL/],
      ['https://huggingface.co/owner/name', /one that ends in \.gguf/],
      [`${host.origin}/missing.gguf`, /no file at that URL/],
      [`${host.origin}/tiny.gguf?no-cors`, /CORS/],
      [`${host.origin}/tiny.gguf?gated`, /If you can sign in/],
      [`${host.origin}/tiny.gguf?sign-in`, /web page and not the model/],
    ]) {
      await check(url);
      await refuses(reason);
    }
    assert.equal(await ask('Still there?'), REPLY);
  });

  test('what shows only as a model loads is explained too', async () => {
    await pick('mamba.gguf');
    await tab.shows('#activity', /architecture is .mamba., which webgemm does not run\. It runs llama/);
    assert.equal(await tab.page.$('#activity button'), null);
    await pick('integers.gguf');
    await tab.shows('#activity', /weights of the type I32, which webgemm does not run/);
    assert.equal(await tab.page.$('#activity button'), null);
    await check(`${host.origin}/tiny.gguf?untyped-sign-in`);
    await offers(/tiny\.gguf/);
    await tab.page.click('#download');
    assert.match(await tab.settles('failed'), /web page and not the model/);
  });

  test('a server may refuse HEAD, or not tell the size', async () => {
    await check(`${host.origin}/tiny.gguf?no-head`);
    await offers(/The download is 0\.4 MB/);
    await check(`${host.origin}/tiny.gguf?no-length`);
    await offers(/does not tell the size/);
  });

  test('a download shows its progress, can be cancelled, and says when it is cut', async () => {
    await check(`${host.origin}/tiny.gguf?held`);
    await offers(/0\.4 MB/);
    await tab.page.click('#download');
    await tab.shows('#activity', /0\.2 MB of 0\.4 MB/);
    await tab.page.click('#cancel');
    await tab.settles('cancelled');
    await offers(/0\.4 MB/);
    await tab.page.click('#download');
    await tab.shows('#activity', /0\.2 MB of 0\.4 MB/);
    host.cut();
    assert.match(await tab.settles('failed'), /download failed.*Try again/s);
  });

  test('a stalled download says so, and cancelling it leaves the next model on offer', async () => {
    await tab.page.evaluate(() => {
      const wait = setTimeout;
      globalThis.setTimeout = (run, ms) => wait(run, ms / 1000);
      globalThis.restoreTimers = () => (globalThis.setTimeout = wait);
    });
    await tab.page.click('#activity button');
    await tab.shows('#activity', /0\.2 MB of 0\.4 MB\. Nothing has arrived/);
    await tab.page.evaluate(() => globalThis.restoreTimers());
    await check(`${host.origin}/café model.gguf`);
    await offers(/café model\.gguf/);
    await tab.page.click('#cancel');
    await tab.settles('cancelled');
    await tab.page.click('#download');
    assert.match(await tab.settles(), /^café model\.gguf is ready/);
  });

  test('SmolLM2 loads by name, at the size that was stated, answers, and heeds the Stop button', async () => {
    const repo = 'HuggingFaceTB/SmolLM2-135M-Instruct';
    let bytes = 0;
    for (const name of ['config', 'generation_config', 'tokenizer', 'tokenizer_config', 'model.safetensors']) {
      const file = name.includes('.') ? name : `${name}.json`;
      bytes += (hosted[`${repo}/resolve/main/${file}`] = await readFile(await modelFile(repo, file))).length;
    }
    await tab.page.click('#restore');
    await offers(new RegExp(`${(bytes / 1e6).toFixed(1)} MB`));
    await tab.page.click('#download');
    assert.match(await tab.settles(), /SmolLM2-135M-Instruct is ready, on WebAssembly/);
    await tab.page.click('#new-chat');
    // Replies are sampled, and this gives them one seed.
    await tab.page.evaluate(() => void (Math.random = () => 0.5));
    await send('What is the capital of France?');
    await tab.shows('.assistant', /Paris/);
    await tab.page.keyboard.press('Escape');
    await isReady();
    await send('Write a long story about a lighthouse.');
    await tab.page.click('#stop');
    await isReady();
    assert.equal(await tab.text('#messages > :last-child'), 'Stopped.');
    assert.equal(await focused(), 'message');
  });

  test('the kept models can be deleted', async () => {
    const kept = () => tab.page.evaluate(async () => (await (await caches.open('webgemm-models-v1')).keys()).length);
    assert.ok((await kept()) > 0);
    await tab.page.click('#forget');
    await tab.shows('#picker-status', /deleted/);
    assert.equal(await kept(), 0);
  });

  test('a dropped file runs with neither isolation nor WebGPU', async () => {
    await tab.close();
    tab = await open(`${site.plainHost.base}/chat.html`, hideWebGpu);
    await offers(/SmolLM2/);
    assert.match(await tab.text('#no-webgpu'), /does not have WebGPU/);
    const devtools = await tab.page.createCDPSession();
    const data = { items: [], files: [join(folder, 'tiny.gguf')], dragOperationsMask: 1 };
    for (const type of ['dragEnter', 'dragOver', 'drop']) {
      await devtools.send('Input.dispatchDragEvent', { type, x: 100, y: 300, data });
    }
    await isReady();
    assert.equal(await ask('Hi'), REPLY);
  });
});
