// Builds the demo into www/dist, and serves it with the isolation headers. Options: --port N, --build-only.
import { statSync } from 'node:fs';
import { cp, readdir } from 'node:fs/promises';
import { fileURLToPath } from 'node:url';
import { parseArgs } from 'node:util';
import { build } from 'vite';
import { ORT_BUILDS, PEER_FILES } from '../bench/libraries/library.ts';
import { buildManual } from './manual.ts';
import { ISOLATION, serve } from './serve.ts';

const inProject = (path: string) => fileURLToPath(new URL(`../${path}`, import.meta.url));

const { values } = parseArgs({
  options: { port: { type: 'string', default: '8080' }, 'build-only': { type: 'boolean' } },
});

const pages = (await readdir(inProject('www'))).filter((file) => file.endsWith('.html'));

const bytesOf = (files: string[]) =>
  files.reduce((sum, file) => sum + statSync(inProject(`node_modules/${file}`)).size, 0);
const ortBuildBytes = Object.fromEntries(Object.entries(ORT_BUILDS).map(([name, files]) => [name, bytesOf(files)]));

await build({
  root: inProject('www'),
  // Relative URLs, so that the site works in any folder of any static host.
  base: './',
  logLevel: 'warn',
  // So that a page can say how large a download is before it starts.
  define: { ORT_BUILD_BYTES: JSON.stringify(ortBuildBytes) },
  // TensorFlow.js starts its threads from the text of its own functions, which a minifier breaks.
  worker: { format: 'es', rolldownOptions: { output: { minify: false } } },
  build: {
    target: 'es2022',
    rolldownOptions: { input: pages.map((page) => inProject(`www/${page}`)) },
  },
});
for (const file of Object.values(PEER_FILES).flat()) {
  await cp(inProject(`node_modules/${file}`), inProject(`www/dist/peers/${file}`));
}
await buildManual(inProject('www/dist/manual'));

if (!values['build-only']) {
  const folders = { '': inProject('www/dist') };
  const { origin } = await serve({ folders, headers: ISOLATION, port: Number(values.port) });
  console.log(`The demo is at ${origin}/`);
}
