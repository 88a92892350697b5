// What a page downloads, and what happens when a download fails.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { answering, BACKENDS, inChromium, notFound } from './hosts.js';

/** The package's files that a scenario asks for. */
async function downloads(scenario, argument) {
  const urls = new Set();
  await inChromium(scenario, { argument, intercept: (request) => void urls.add(request.url) });
  return [...urls].flatMap((url) => /^\/pkg\/(.+)/.exec(url)?.[1] ?? []).toSorted();
}

const FILES = {
  WebGPU: ['index.js', 'webgpu.wasm'],
  'wasm on one thread': ['index.js', 'relaxed.wasm'],
  'wasm on two threads': ['index.js', 'relaxed-threads.wasm', 'worker.js'],
};

test('an import downloads nothing more', async () => {
  assert.deepEqual(await downloads(({ sleep }) => sleep(100).then(() => null)), ['index.js']);
});

for (const [name, options] of Object.entries(BACKENDS)) {
  test(`a visitor on ${name} fetches that back end alone`, async () => {
    assert.deepEqual(await downloads(({ probe }, given) => probe(given), options), FILES[name]);
  });

  for (const file of FILES[name].filter((own) => own.endsWith('.wasm'))) {
    test(`on ${name}, a failed download of ${file} rejects, and the next context works`, async () => {
      const [refusal, second] = await inChromium(
        async ({ createContext, outcome, probe, until }, given) => {
          const first = await outcome(createContext(given));
          await until(async () => (await countWorkers()) === 0);
          return [first, await probe(given)];
        },
        { argument: options, intercept: answering(file, notFound, 1) },
      );
      assert.match(refusal, /^load-failed: .*\/pkg\/[\w-]+\.wasm/);
      assert.deepEqual([second.right, second.threads], [true, options.threads]);
    });
  }
}

test("'auto' does not fetch WebGPU's module for an adapter that it passes over", async () => {
  assert.deepEqual(await downloads(({ probe }) => probe({ threads: 1 })), FILES['wasm on one thread']);
});

test("'wasm' never touches navigator.gpu", async () => {
  const touches = await inChromium(async ({ probe }) => {
    let count = 0;
    Object.defineProperty(navigator, 'gpu', { get: () => void count++ });
    await probe({ backend: 'wasm' });
    return count;
  });
  assert.equal(touches, 0);
});

const BAD_ANSWERS = {
  'index.html': (response) => response.writeHead(200, { 'content-type': 'text/html' }).end('<!doctype html>'),
  'a body that breaks off': (response) =>
    response.writeHead(200, { 'content-length': 1000 }).write('\0asm', () => response.destroy()),
  'an empty module': (response) => response.end('\0asm\x01\0\0\0'),
};

const opening = ({ createContext, outcome }) => outcome(createContext({ threads: 1 }));

for (const [name, answer] of Object.entries(BAD_ANSWERS)) {
  test(`a wasm URL that returns ${name} gives 'load-failed', naming the URL and assets`, async () => {
    const refusal = await inChromium(opening, { intercept: answering('relaxed.wasm', answer) });
    assert.match(refusal, /^load-failed: .*http:\/\/127\.0\.0\.1:\d+\/pkg\/relaxed\.wasm.*`assets`/s);
  });
}

test("a policy without 'wasm-unsafe-eval' gives 'load-failed', naming it", async () => {
  const refusal = await inChromium(opening, { headers: { 'content-security-policy': "script-src 'self'" } });
  assert.match(refusal, /^load-failed: .*'wasm-unsafe-eval'/s);
});
