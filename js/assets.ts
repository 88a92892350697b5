// Finds and compiles the package's files.
import { builtin, loadFailure, within } from './platform.js';

// Bundlers copy a file only where they see this exact pattern.
const FILES = {
  'webgpu.wasm': () => new URL('./webgpu.wasm', import.meta.url),
  'relaxed.wasm': () => new URL('./relaxed.wasm', import.meta.url),
  'relaxed-threads.wasm': () => new URL('./relaxed-threads.wasm', import.meta.url),
  'simd128.wasm': () => new URL('./simd128.wasm', import.meta.url),
  'simd128-threads.wasm': () => new URL('./simd128-threads.wasm', import.meta.url),
  'none.wasm': () => new URL('./none.wasm', import.meta.url),
  'worker.js': () => new URL('./worker.js', import.meta.url),
};

export type FileName = keyof typeof FILES;

const DOWNLOAD_DEADLINE_MS = 120_000;

const pageUrl = (): string | URL =>
  globalThis.document?.baseURI ?? globalThis.location?.href ?? builtin?.('node:url').pathToFileURL('./');

/** The `assets` option as the URL of a folder. Under Node, it may be a path. */
export function folderUrl(assets: string | URL): URL {
  const isPath = typeof assets === 'string' && !/^\w{2,}:/.test(assets) && !globalThis.location;
  const folder = new URL(isPath && builtin ? builtin('node:url').pathToFileURL(assets) : assets, pageUrl());
  folder.pathname = folder.pathname.replace(/\/?$/, '/');
  return folder;
}

export function locate(file: FileName, assets: URL | undefined): URL {
  if (assets) return new URL(file, assets);
  // Before version 8, Vite's dev server moves this script into its cache, and leaves the files behind.
  return new URL(FILES[file]().href.replace('/node_modules/.vite/deps/', '/node_modules/webgemm/pkg/'), pageUrl());
}

async function download(url: URL): Promise<BufferSource> {
  if (builtin && url.protocol === 'file:') return new Uint8Array(await builtin('node:fs/promises').readFile(url));
  const response = await fetch(url);
  if (!response.ok) throw new Error(`HTTP ${response.status}`);
  return response.arrayBuffer();
}

/** Contexts share compiled modules, and nothing else. */
const modules = new Map<string, Promise<WebAssembly.Module>>();

export function compile(url: URL): Promise<WebAssembly.Module> {
  const module =
    modules.get(url.href) ??
    within(DOWNLOAD_DEADLINE_MS, 'the server', download(url))
      .then((bytes) => WebAssembly.compile(bytes))
      .catch((cause: unknown) => {
        modules.delete(url.href);
        throw loadFailure(url, cause);
      });
  modules.set(url.href, module);
  return module;
}

/** The module of a back end, and the script that binds it. */
export const load = <T>(url: URL, glue: Promise<{ default: T }>): Promise<[WebAssembly.Module, T]> =>
  Promise.all([
    compile(url),
    within(DOWNLOAD_DEADLINE_MS, 'the server', glue).then(
      (script) => script.default,
      (cause: unknown) => Promise.reject(loadFailure(`the script for ${url}`, cause)),
    ),
  ]);
