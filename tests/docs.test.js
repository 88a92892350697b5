// Holds the manual to the product: its samples compile, run and print what they say, and its links lead somewhere.
import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { test } from 'node:test';
import { fileURLToPath } from 'node:url';
import * as webgemm from 'webgemm';
import { brokenLinks, pagesOf, tokensOf } from './markdown.js';
import { writeTinyModels } from './tiny-models.js';

const ROOT = new URL('../', import.meta.url);
/** Inside the package, so that samples can import it by name. */
const SAMPLES = new URL('target/samples/', ROOT);
const HANG_MS = 60_000;

const read = (path) => readFileSync(new URL(path, ROOT), 'utf8');

const pages = pagesOf(ROOT);
const samples = pages.flatMap((page) =>
  tokensOf(new URL(page, ROOT), 'code')
    .filter(({ lang }) => /^(js|ts|javascript|typescript)$/.test(lang))
    .map(({ text }, index) => ({ name: `${page.replaceAll(/\W/g, '-')}-${index + 1}`, text })),
);

function node(...args) {
  const { status, stdout, stderr } = spawnSync(process.execPath, args, {
    cwd: fileURLToPath(SAMPLES),
    encoding: 'utf8',
    timeout: HANG_MS,
  });
  assert.equal(status, 0, stdout + stderr);
  return stdout;
}

test("the README's first sample is the quick start", () => {
  assert.equal(`${samples[0].text}\n`, read('examples/quickstart.ts'));
});

test('the samples compile under strict, and print what their comments say', async (t) => {
  rmSync(SAMPLES, { recursive: true, force: true });
  mkdirSync(SAMPLES, { recursive: true });
  writeTinyModels(fileURLToPath(SAMPLES));
  for (const { name, text } of samples) writeFileSync(new URL(`${name}.ts`, SAMPLES), text);
  const compilerOptions = { strict: true, skipLibCheck: true, target: 'es2022', module: 'nodenext', types: ['node'] };
  writeFileSync(new URL('tsconfig.json', SAMPLES), JSON.stringify({ compilerOptions }));
  node(fileURLToPath(new URL('node_modules/typescript/bin/tsc', ROOT)));

  for (const { name, text } of samples) {
    await t.test(name, () => {
      const printed = node(`${name}.js`);
      const promised = Array.from(text.matchAll(/\/\/ → (.*)/g), ([, line]) => `${line}\n`).join('');
      if (promised) assert.equal(printed, promised);
      else assert.notEqual(printed, '');
    });
  }
});

test('relative links lead to files and headings', () => {
  assert.deepEqual(brokenLinks(ROOT), []);
});

test('the README links to every page', () => {
  const linked = new Set(tokensOf(new URL('README.md', ROOT), 'link').map(({ href }) => href));
  assert.deepEqual(
    pages.slice(1).filter((page) => !linked.has(page)),
    [],
  );
});

test('the API page names every function', () => {
  const named = new Set(tokensOf(new URL('docs/api.md', ROOT), 'codespan').map(({ text }) => text));
  assert.deepEqual(
    Object.keys(webgemm).filter((name) => !named.has(name)),
    [],
  );
});
