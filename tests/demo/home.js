import assert from 'node:assert/strict';
import { readdir, readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { before, describe, test } from 'node:test';
import { ask } from '../../www/home/samples/llm.ts';
import { predict } from '../../www/home/samples/onnx.ts';
import { writeGguf } from '../llm/loading/writers.js';
import { scriptedModel } from './scripted-model.js';
import { hideWebGpu } from './site.js';
import { folder, open, site, TIME } from './started.js';

describe('the first page', () => {
  // On a busy machine, a browser's first adapter may take longer than 'auto' waits.
  before(async () => {
    const tab = await open(`${site.isolated}/blank`);
    await tab.page.evaluate(async () => void (await navigator.gpu.requestAdapter()));
    await tab.close();
  });

  async function assertComputes(tab, backend) {
    const [product, sums, ...timed] = await tab.cells(`#${backend} tr`);
    assert.deepEqual([product[1], sums[1]], ['[[19, 22], [43, 50]]', '[41, 93]']);
    assert.deepEqual(
      timed.map(([name]) => name.split(',')[0]),
      ['Matrix product', 'Sum of all values'],
    );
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
    assert.match(await tab.text('#webgpu'), /This browser does not have WebGPU/);
    assert.deepEqual(await tab.texts('#reason li').then((notes) => notes.filter((note) => /WebGPU/.test(note))), []);
    await assertComputes(tab, 'wasm');
    await tab.close();
  });

  test('says how to install, and shows each sample whole at every width', async () => {
    const tab = await open(`${site.plainHost.base}/`, hideWebGpu);
    const { name, version } = JSON.parse(await readFile('package.json', 'utf8'));
    assert.ok((await tab.text('#install')).includes(`npm install path/to/${name}-${version}.tgz`));
    for (const way of ['operations', 'onnx', 'llm']) {
      const source = await readFile(`www/home/samples/${way}.ts`, 'utf8');
      assert.equal(await tab.text(`#${way}-sample`), source.slice(source.indexOf('import')));
    }
    for (const width of [1280, 870, 600, 320]) {
      await tab.page.setViewport({ width, height: 800 });
      const hidden = await tab.page.$$eval('pre', (all) => all.map((pre) => pre.scrollWidth - pre.clientWidth));
      assert.deepEqual(hidden, [0, 0, 0, 0], `at ${width} pixels`);
    }
    await tab.close();
  });

  test('its samples for ONNX and language models run', async () => {
    const [relu, gguf] = [join(folder, 'relu.onnx'), join(folder, 'hello.gguf')];
    await writeFile(relu, 'CAo6JwoMCgF4EgF5IgRSZWx1EgFnWgkKAXgSBAoCCAFiCQoBeRIECgIIAUICEBE=', 'base64');
    await writeFile(gguf, writeGguf(scriptedModel(['Hello', ' there'])));
    assert.deepEqual(await predict(relu, [-1, 2]), Float32Array.of(0, 2));
    const pieces = [];
    for await (const piece of ask(gguf, 'Hi')) pieces.push(piece);
    assert.deepEqual(pieces, ['Hello', ' there']);
  });
});

describe('the manual', () => {
  /** Runs in a page. Follows every link that leads into the manual, and lists those with no file or no heading. */
  async function followLinks() {
    const [pages, broken] = [new Map(), []];
    const read = async (url) => {
      const response = await fetch(url);
      return response.ok && new DOMParser().parseFromString(await response.text(), 'text/html');
    };
    pages.set(location.href, document);
    for (const [base, page] of pages) {
      for (const link of page ? page.querySelectorAll('[href], [src]') : []) {
        const { href } = new URL(link.getAttribute('href') ?? link.getAttribute('src'), base);
        if (!href.startsWith(`${location.href}manual/`)) continue;
        const [url, id] = href.split('#');
        if (!pages.has(url)) pages.set(url, await read(url));
        const target = pages.get(url);
        if (!target || (id && !target.getElementById(decodeURIComponent(id)))) broken.push(`${base}: ${href}`);
      }
    }
    return { broken, reached: [...pages.keys()].map((url) => url.slice(location.href.length)) };
  }

  test('is reached from the first page, in any folder of a host, and all its links lead somewhere', async () => {
    const tab = await open(`${site.plainHost.base}/`, hideWebGpu);
    const { broken, reached } = await tab.page.evaluate(followLinks);
    assert.deepEqual(broken, []);
    const topics = (await readdir('docs')).filter((file) => file.endsWith('.md'));
    for (const path of ['docs/chart.svg', 'examples/minilm.ts', ...topics.map((file) => `docs/${file.slice(0, -3)}`)]) {
      assert.ok(
        reached.some((url) => url.startsWith(`manual/${path}`)),
        path,
      );
    }
    await tab.close();
  });

  test('fits a phone, and shows source files as text', async () => {
    const tab = await open(`${site.plainHost.base}/manual/`);
    await tab.page.setViewport({ width: 320, height: 640 });
    for (const page of ['index.html', 'docs/llm.html', 'docs/results.html', 'examples/minilm.ts.html']) {
      await tab.page.goto(`${site.plainHost.base}/manual/${page}`);
      assert.ok(await tab.page.$eval('html', (root) => root.scrollWidth <= root.clientWidth), page);
    }
    assert.equal(await tab.text('pre'), await readFile('examples/minilm.ts', 'utf8'));
    assert.equal(await tab.page.$eval('.brand', ({ href }) => href), `${site.plainHost.base}/`);
    await tab.close();
  });
});
