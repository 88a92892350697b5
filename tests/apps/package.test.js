// The tarball itself: it runs under Node, its types compile, and the package checkers pass it.
import assert from 'node:assert/strict';
import { cp, readFile, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { after, test } from 'node:test';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { brokenLinks, pagesOf } from '../markdown.js';
import { installApp, run } from './install.js';

const { folder, tarball, tool } = await installApp();
after(() => rm(folder, { recursive: true }));

const BUNDLER = ['--module', 'preserve', '--moduleResolution', 'bundler'];
const node = (...args) => run(folder, process.execPath, ...args);

test('the first example runs under Node', async () => {
  await cp(new URL('../../examples/quickstart.ts', import.meta.url), join(folder, 'quickstart.js'));
  assert.match(await node('quickstart.js'), /^mean 256 on wasm, at \d+ GFLOP\/s\n$/);
});

test('the tarball has the manual, and all that it links to but the source', () => {
  const installed = pathToFileURL(join(folder, 'node_modules/webgemm/'));
  assert.deepEqual(pagesOf(installed), pagesOf(new URL('../../', import.meta.url)));
  const toSource = /^docs.*: \.\.\/(?!examples)/;
  assert.deepEqual(
    brokenLinks(installed).filter((link) => !toSource.test(link)),
    [],
  );
});

test("webgemm/llm replies, and throws the core's errors", async () => {
  const program = `import { WebGemmError } from 'webgemm';
    import { reply } from './src/reply.js';
    console.log(await reply('model.gguf') !== '', await reply('absent.gguf').catch((error) => error instanceof WebGemmError));`;
  assert.equal(await node('--input-type=module', '--eval', program), 'true true\n');
});

test("webgemm/onnx runs a model, and throws the core's errors", async () => {
  const program = `import { WebGemmError } from 'webgemm';
    import { infer } from './src/infer.js';
    console.log(await infer('model.onnx'), await infer('absent.onnx').catch((error) => error instanceof WebGemmError));`;
  assert.equal(await node('--input-type=module', '--eval', program), '[ -1, -2 ] true\n');
});

test('a bundle holds only the entry points that its app imports', async () => {
  async function scriptsOf(entry) {
    await run(
      folder,
      tool('esbuild/bin/esbuild'),
      entry,
      '--bundle',
      '--format=esm',
      '--outdir=out',
      '--metafile=meta.json',
    );
    const { inputs } = JSON.parse(await readFile(join(folder, 'meta.json'), 'utf8'));
    return Object.keys(inputs).filter((path) => path.includes('node_modules'));
  }
  const [core, onnx, llm] = ['index', 'onnx', 'llm'].map((name) => `node_modules/webgemm/pkg/${name}.js`);
  assert.deepEqual(await scriptsOf('src/multiply.js'), [core]);
  assert.deepEqual(await scriptsOf('src/infer.js'), [core, onnx]);
  assert.deepEqual(await scriptsOf('src/reply.js'), [core, llm]);
});

test("the app of onnxruntime-web compiles against that library's own types too", async () => {
  const source = await readFile(join(folder, 'types/onnx.ts'), 'utf8');
  await writeFile(join(folder, 'types/peer.ts'), source.replaceAll('webgemm/onnx', 'onnxruntime-web'));
  const declarations = fileURLToPath(new URL('../../node_modules/onnxruntime-web/types.d.ts', import.meta.url));
  const options = ['--noEmit', '--strict', '--target', 'es2022', '--typeRoots', 'types', ...BUNDLER];
  assert.equal(await node(tool('typescript/bin/tsc'), ...options, declarations, 'types/peer.ts'), '');
});

test('the package needs one other, for its types, and builds nothing when it is installed', async () => {
  const { dependencies, scripts } = JSON.parse(
    await readFile(join(folder, 'node_modules/webgemm/package.json'), 'utf8'),
  );
  assert.deepEqual(Object.keys(dependencies), ['onnxruntime-common']);
  assert.deepEqual([scripts.preinstall, scripts.install, scripts.postinstall].filter(Boolean), []);
});

test("esbuild's CommonJS bundle says that it lacks import.meta.url, and runs with assets", async () => {
  const args = ['--bundle', '--platform=node', '--outfile=multiply.cjs', '--log-level=error'];
  await run(folder, tool('esbuild/bin/esbuild'), 'src/multiply.js', ...args);
  const attempt = (options) =>
    node(
      '-e',
      `require('./multiply.cjs').multiply(${options}).then((found) => found.threads, (error) => error.code + error).then(console.log)`,
    );
  assert.match(await attempt('{}'), /^load-failedWebGemmError: .*import\.meta\.url.*`assets`/);
  assert.equal(await attempt("{ threads: 2, assets: 'node_modules/webgemm/pkg' }"), '2\n');
});

for (const environment of ['node', 'jsdom']) {
  test(`an app's test passes in Vitest, on ${environment}`, async () => {
    assert.match(await node(tool('vitest/vitest.mjs'), 'run', '--globals', '--environment', environment), /1 passed/);
  });
}

test("an app's test passes in Jest, which on jsdom names the global that is missing", async () => {
  const jest = (environment) =>
    node('--experimental-vm-modules', tool('jest/bin/jest.js'), '--json', '--env', environment);
  assert.equal(JSON.parse(await jest('node')).numPassedTests, 1);
  await assert.rejects(jest('jsdom'), ({ message }) => {
    assert.match(message, /WebGemmError: .*TextDecoder is not defined.*jsdom/);
    assert.doesNotMatch(message, /`assets`/);
    return true;
  });
});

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
    assert.equal(
      await node(
        tool(`${compiler}/bin/tsc`),
        ...strict,
        ...args,
        'types/app.ts',
        'types/llm.ts',
        'types/onnx.ts',
        'types/onnx-additions.ts',
      ),
      '',
    );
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
