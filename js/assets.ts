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

/** The `assets` option as the URL of a folder. */
export function folderUrl(assets: string | URL): URL {
  const folder = new URL(assets, pageUrl());
  folder.pathname = folder.pathname.replace(/\/?$/, '/');
  return folder;
}

export const locate = (file: FileName, assets: URL | undefined): URL =>
  assets ? new URL(file, assets) : new URL(FILES[file]().href, pageUrl());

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
    glue.then(
      (script) => script.default,
      (cause: unknown) => Promise.reject(loadFailure(`the script for ${url}`, cause)),
    ),
  ]);
