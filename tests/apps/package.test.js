// The tarball itself: it runs under Node, its types compile, and the package checkers pass it.
import assert from 'node:assert/strict';
import { cp, readFile, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { after, test } from 'node:test';
import { installApp, run } from './install.js';

const { folder, tarball, tool } = await installApp();
after(() => rm(folder, { recursive: true }));

const node = (...args) => run(folder, process.execPath, ...args);

test('the first example runs under Node', async () => {
  await cp(new URL('../../examples/quickstart.ts', import.meta.url), join(folder, 'quickstart.js'));
  assert.match(await node('quickstart.js'), /^mean 256 on wasm, at \d+ GFLOP\/s\n$/);
});

test('the package needs no other package, and builds nothing when it is installed', async () => {
  const { dependencies, scripts } = JSON.parse(
    await readFile(join(folder, 'node_modules/webgemm/package.json'), 'utf8'),
  );
  assert.deepEqual([dependencies, scripts.preinstall, scripts.install, scripts.postinstall].filter(Boolean), []);
});

const BUNDLER = ['--module', 'preserve', '--moduleResolution', 'bundler'];
const TYPE_CHECKS = {
  'TypeScript 5, without WebGPU types': ['typescript-5', ...BUNDLER],
  'TypeScript 5, with @webgpu/types': ['typescript-5', ...BUNDLER, 'types/gpu.ts'],
  "the newest TypeScript, with Node's resolution": ['typescript', '--module', 'nodenext'],
};

for (const [name, [compiler, ...args]] of Object.entries(TYPE_CHECKS)) {
  test(`a strict app compiles under ${name}`, async () => {
    // The empty root keeps out the types that the tools installed.
    const strict = [
      '--noEmit',
      '--strict',
      '--exactOptionalPropertyTypes',
      '--target',
      'es2022',
      '--typeRoots',
      'types',
    ];
    assert.equal(await node(tool(`${compiler}/bin/tsc`), ...strict, ...args, 'types/app.ts'), '');
  });
}

test('publint finds nothing', async () => {
  assert.match(await node(tool('.bin/publint'), 'run', tarball, '--strict'), /All good/);
});

test('the types are right for an ES-module package', async () => {
  const report = await node(
    tool('.bin/attw'),
    tarball,
    '--profile',
    'esm-only',
    '--no-definitely-typed',
    '--format',
    'json',
  );
  const { analysis } = JSON.parse(report);
  assert.equal(analysis.types.kind, 'included');
  assert.deepEqual(
    analysis.problems.filter(({ resolutionKind }) => resolutionKind !== 'node16-cjs'),
    [],
  );
});
