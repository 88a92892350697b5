// Finds and compiles the package's files.
import { WebGemmError } from './error.js';
import { builtin, reasonOf, within } from './platform.js';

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
  try {
    // Before version 8, Vite's dev server moves this script into its cache, and leaves the files behind.
    return new URL(FILES[file]().href.replace('/node_modules/.vite/deps/', '/node_modules/webgemm/pkg/'), pageUrl());
  } catch (cause) {
    const message = `could not find ${file}, since this script has no import.meta.url to start from, as in an IIFE or CommonJS bundle. Copy the .wasm files and worker.js from webgemm/pkg, and give their folder as \`assets\`.`;
    throw new WebGemmError('load-failed', message, { cause });
  }
}

function adviceFor(cause: unknown): string {
  // The browser's own message suggests 'unsafe-eval', which allows far more than is needed.
  if (/CSP|Content.Security.Policy/i.test(reasonOf(cause))) return "Add 'wasm-unsafe-eval' to the policy's script-src.";
  return "If the package's files are served from elsewhere, give their folder as `assets`.";
}

/** What to throw when the file at `url` could not be fetched, compiled or instantiated. */
export function loadFailure(url: URL, cause: unknown): WebGemmError {
  if (cause instanceof WebGemmError) return cause;
  return new WebGemmError('load-failed', `could not load ${url}: ${reasonOf(cause)}. ${adviceFor(cause)}`, { cause });
}

async function download(url: URL): Promise<BufferSource> {
  if (builtin && url.protocol === 'file:') return new Uint8Array(await builtin('node:fs/promises').readFile(url));
  const response = await fetch(url);
  if (!response.ok) throw new Error(`HTTP ${response.status}`);
  return response.arrayBuffer();
}

/** Live contexts share compiled modules, and nothing else. */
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
