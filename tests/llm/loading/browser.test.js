// Loading in Chromium, on both back ends, and its cache.
import assert from 'node:assert/strict';
import { after, test } from 'node:test';
import { fileURLToPath } from 'node:url';
import { launchChromium } from '../../../scripts/browsers.ts';
import { ISOLATION, serve } from '../../../scripts/serve.ts';
import { EXPECTED, relativeError } from './agreement.js';
import { CASES } from './cases.js';
import { answerWith } from './helpers.js';
import { folderFiles, ggufContents, ggufFile, LENGTHS, promptOf, sampleOf } from './seeded.js';
import { utf8, writeSplitGguf } from './writers.js';

const fromRoot = (path) => fileURLToPath(new URL(`../../../${path}`, import.meta.url));
const LLAMA = { architecture: 'llama', sizes: { width: 256, feedForward: 512 } };
const FILE = ggufFile(LLAMA);
const CACHE = { cache: true };

const browser = await launchChromium({ softwareGpu: true });
after(() => browser.close());

/** A page of a new origin, whose cache is empty. `call` runs a function of in-page.js there. */
async function visit(t, files) {
  const log = [];
  const folders = { '/pkg': fromRoot('pkg'), '/tests': fromRoot('tests') };
  const server = await serve({ folders, headers: ISOLATION, intercept: answerWith(files, log) });
  const session = await browser.createBrowserContext();
  const [page, errors] = [await session.newPage(), []];
  page.on('pageerror', (error) => errors.push(error));
  t.after(async () => {
    server.close();
    await session.close();
    assert.deepEqual(errors, []);
  });
  await page.goto(`${server.origin}/blank`);
  const inPage = async (name, args) => (await import('/tests/llm/loading/in-page.js'))[name](...args);
  return { log, call: (name, ...args) => page.evaluate(`(${inPage})('${name}', ${JSON.stringify(args)})`) };
}

for (const backend of ['wasm', 'webgpu']) {
  test(`a model from a relative URL agrees with llama.cpp on ${backend}`, async (t) => {
    const { call } = await visit(t, { 'model.gguf': ggufFile(CASES.qwen3) });
    const scores = await call('scores', 'model.gguf', { backend, tokens: promptOf(CASES.qwen3).slice(0, LENGTHS[1]) });
    const error = relativeError(sampleOf(scores), EXPECTED.qwen3[1]);
    assert.ok(error < 0.005, `the error is ${error}`);
    assert.deepEqual(await call('cachedPaths'), []);
  });
}

test('a model loads in a service worker', async (t) => {
  const script = `import { scores } from '/tests/llm/loading/in-page.js';
    onmessage = (event) => event.waitUntil(scores(...event.data).then((found) => event.source.postMessage(found)));`;
  const { call } = await visit(t, { 'service.js': utf8(script), whole: FILE });
  assert.deepEqual(await call('scoresInServiceWorker', 'whole', CACHE), await call('scores', 'whole'));
});

test('with the cache, a second load of a file or a folder fetches nothing', async (t) => {
  const [one, two] = writeSplitGguf(ggufContents(LLAMA), [9]);
  const { call, log } = await visit(t, { 'model.gguf': FILE, one, two, ...folderFiles({ ...LLAMA, shards: 2 }) });
  for (const source of ['model.gguf', 'model.gguf?gzip', ['one', 'two'], { folder: '.' }]) {
    const first = await call('scores', source, CACHE);
    assert.equal(first.length, 300);
    assert.notDeepEqual(log.splice(0), []);
    assert.deepEqual(await call('scores', source, CACHE), first);
    assert.deepEqual(log, []);
  }
});

test('the cache keeps no file that is broken, refused or aborted', async (t) => {
  const folder = folderFiles(LLAMA);
  const { call } = await visit(t, {
    whole: FILE,
    cut: FILE.subarray(0, -100),
    page: utf8('<!doctype html><title>Sign in</title>'),
    experts: ggufFile({ ...LLAMA, gguf: { expert_count: 2 } }),
    ...folder,
    'model.safetensors': folder['model.safetensors'].subarray(0, -1),
  });
  for (const source of ['cut', 'cut?gzip', 'page', 'experts', 'none', 'whole?drop', { folder: '.' }]) {
    assert.equal(await call('scores', source, CACHE), 'load-failed', JSON.stringify(source));
  }
  assert.equal(await call('scores', 'whole?stall', { ...CACHE, abortAt: FILE.length >> 2 }), 'AbortError');
  assert.deepEqual(await call('cachedPaths'), []);
});

test('the whole parts of a load that failed are kept for the next try', async (t) => {
  const [first, second] = writeSplitGguf(ggufContents(LLAMA), [9]);
  const files = { first };
  const { call, log } = await visit(t, files);
  assert.equal(await call('scores', ['first', 'second'], CACHE), 'load-failed');
  files.second = second;
  assert.equal((await call('scores', ['first', 'second'], CACHE)).length, 300);
  assert.deepEqual(
    log.filter((entry) => !entry.startsWith('HEAD')),
    ['first', 'second', 'second'],
  );
});

test('an optional file that was forbidden, or came as a page, is asked for again', async (t) => {
  const { call, log } = await visit(t, {
    ...folderFiles(LLAMA),
    'tokenizer_config.json': 403,
    'generation_config.json': utf8('<!doctype html><title>Sign in</title>'),
  });
  const first = await call('scores', { folder: '.' }, CACHE);
  assert.equal(first.length, 300);
  log.length = 0;
  assert.deepEqual(await call('scores', { folder: '.' }, CACHE), first);
  assert.deepEqual(log.toSorted(), ['generation_config.json', 'tokenizer_config.json']);
});

test('a cached copy outlasts an error that is not its fault', async (t) => {
  const { call } = await visit(t, { long: ggufFile({ ...LLAMA, gguf: { context_length: 2 ** 24 } }) });
  await call('scores', 'long', CACHE);
  assert.equal(await call('scores', 'long', { ...CACHE, contextLength: 2 ** 24 }), 'too-large');
  assert.deepEqual(await call('cachedPaths'), ['long']);
});

test('a cached copy that turns out broken is dropped', async (t) => {
  const { call } = await visit(t, { whole: FILE });
  const expected = await call('scores', 'whole', CACHE);
  await call('cutCachedCopy', 'whole');
  assert.equal(await call('scores', 'whole', CACHE), 'load-failed');
  assert.deepEqual(await call('cachedPaths'), []);
  assert.deepEqual(await call('scores', 'whole', CACHE), expected);
});

test('a cache with no room does not fail the load', async (t) => {
  const { call } = await visit(t, { whole: FILE });
  await call('fillCache');
  assert.equal((await call('scores', 'whole', CACHE)).length, 300);
  assert.deepEqual(await call('cachedPaths'), []);
});
