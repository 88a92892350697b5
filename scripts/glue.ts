// Turns wasm-bindgen's JavaScript into factories, which the scripts import as `#glue/NAME`.
import assert from 'node:assert/strict';
import { readFileSync, writeFileSync } from 'node:fs';
import { build, type Plugin } from 'esbuild';
import { parseSync, Visitor, type ESTree } from 'vite';
import { type Glue, modified } from './modules.js';

/** The WebGPU methods that wgpu must call through js/webgpu/runtime.ts. */
const ROUTED_METHODS = ['requestDevice', 'createComputePipeline'];

/** Resolves `#glue/NAME`. One that is not built yet is left empty, since its modules are missing too. */
export const glues: Plugin = {
  name: 'glues',
  setup(bundler) {
    bundler.onResolve({ filter: /^#glue\// }, ({ path }) => ({
      path: `target/${path.slice(1)}.js`,
      namespace: 'glue',
    }));
    bundler.onLoad({ filter: /./, namespace: 'glue' }, ({ path }) => ({
      contents: modified(path) ? readFileSync(path) : 'export default () => ({ default() {} })',
    }));
  },
};

/** Turns the one `object.method(descriptor)` into `host.method(object, descriptor)`. */
function routeToHost(source: string, method: string): string {
  const { program, errors } = parseSync('glue.js', source);
  assert.deepEqual(errors, [], 'The GPU glue does not parse.');
  const calls: { call: ESTree.CallExpression; object: ESTree.Expression }[] = [];
  new Visitor({
    CallExpression(call) {
      const { callee } = call;
      if (callee.type === 'MemberExpression' && !callee.computed && callee.property.name === method)
        calls.push({ call, object: callee.object });
    },
  }).visit(program);
  assert.equal(calls.length, 1, `The GPU glue must call ${method} in one place.`);
  const { call, object } = calls[0]!;
  const args = [object, ...call.arguments].map(({ start, end }) => source.slice(start, end));
  return `${source.slice(0, call.start)}host.${method}(${args.join(', ')})${source.slice(call.end)}`;
}

export async function wrapInFactory(glue: Glue, contents: string): Promise<void> {
  const { outputFiles } = await build({
    stdin: { contents: glue === 'gpu' ? ROUTED_METHODS.reduce(routeToHost, contents) : contents },
    bundle: true,
    write: false,
    format: 'iife',
    globalName: 'glue',
    // An instance is freed whole, and must not be entered by a finalizer afterwards.
    define: { FinalizationRegistry: 'undefined' },
  });
  writeFileSync(
    `target/glue/${glue}.js`,
    `export default function bind(host) {\n${outputFiles[0]!.text}\nreturn glue;\n}`,
  );
}
