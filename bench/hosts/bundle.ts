// Bundles scripts for a page that serves the built package at /pkg.
import { build, type Plugin } from 'esbuild';

/** The page loads the package as it is, unbundled. */
const builtPackage: Plugin = {
  name: 'built-package',
  setup: ({ onResolve }) =>
    onResolve({ filter: /^webgemm(\/\w+)?$/ }, ({ path }) => ({
      path: `/pkg/${path.split('/')[1] ?? 'index'}.js`,
      external: true,
    })),
};

/** Each entry becomes NAME.js in `outdir`. */
export async function bundleForPage(entryPoints: string[], outdir: string): Promise<void> {
  await build({
    entryPoints,
    entryNames: '[name]',
    outdir,
    bundle: true,
    splitting: true,
    format: 'esm',
    plugins: [builtPackage],
    // TensorFlow.js asks for these under Node only.
    external: ['fs', 'path', 'os', 'worker_threads', 'perf_hooks', 'crypto', 'util', 'node-fetch'],
    logLevel: 'error',
  });
}
