// What can be told of a Source without reading it: whether it is one, its name, its URL and its size.
import { invalid, tagOf } from '../check.js';
import { builtin } from '../platform.js';
import type { Source } from './types.js';
import { failure } from './failure.js';

const OBJECT_KINDS = ['Blob', 'File', 'Response', 'ReadableStream', 'ArrayBuffer', 'SharedArrayBuffer', 'Uint8Array'];

export const isAddress = (source: unknown): source is string | URL =>
  typeof source === 'string' || tagOf(source) === 'URL';

export function checkSource(name: string, value: unknown): Source {
  if (!isAddress(value) && !OBJECT_KINDS.includes(tagOf(value))) {
    throw invalid(name, value, 'a string, URL, Blob, Response, ReadableStream, ArrayBuffer or Uint8Array');
  }
  if ((value as Response).bodyUsed || streamOf(value as Source)?.locked) {
    throw invalid(name, value, 'one that nothing else has read or locked');
  }
  return value as Source;
}

/** The stream of a source that can be read only once. */
function streamOf(source: Source): ReadableStream | undefined {
  if (tagOf(source) === 'Response') return (source as Response).body ?? undefined;
  return tagOf(source) === 'ReadableStream' ? (source as ReadableStream) : undefined;
}

/** Stops the download of a source that will not be read. */
export function discard(source: Source): void {
  streamOf(source)
    ?.cancel()
    .catch(() => {});
}

/** What errors call a source. A URL's user, password and query are left out, since they may be secret. */
export function nameOf(source: Source, fallback: string): string {
  const name = isAddress(source) ? String(source) : (source as Response).url || (source as File).name;
  if (!name || name.startsWith('data:')) return fallback;
  return name.replace(/^(\s*(?:\w+:)?\/\/)[^/]*@/, '$1').replace(/\?.*/, '');
}

/** Under Node, a string with no scheme is a path. */
function resolve(address: string | URL, name: string): URL {
  const page = globalThis.document?.baseURI ?? globalThis.location?.href;
  const isPath = typeof address === 'string' && !/^\w{2,}:/.test(address) && !globalThis.location;
  try {
    return isPath && builtin ? builtin('node:url').pathToFileURL(address) : new URL(address, page);
  } catch (cause) {
    throw failure(name, 'is not a valid URL', cause);
  }
}

export function urlOf(address: string | URL, name: string): URL {
  const url = resolve(address, name);
  // fetch refuses it too, with the password in its message.
  if (url.username || url.password) {
    throw failure(name, 'has a user or a password in its URL, which fetch does not take. Pass a Response instead.');
  }
  return url;
}

export const isLocal = (url: URL): boolean => url.protocol === 'file:' && builtin !== undefined;

export function statedLength({ headers }: Response): number | undefined {
  const length = headers.get('content-length') ?? '';
  return /^\d{1,15}$/.test(length) && !headers.has('content-encoding') ? Number(length) : undefined;
}

export async function sizeByHead(url: URL, signal: AbortSignal): Promise<number | undefined> {
  const response = await fetch(url, { method: 'HEAD', signal });
  return response.ok ? statedLength(response) : undefined;
}

/** The size of a source that is not open yet, if that is cheap to learn. `ask` is for what must be downloaded. */
export async function sizeAhead(source: Source, ask: (url: URL) => Promise<number | undefined>) {
  if (tagOf(source) === 'Response') return statedLength(source as Response);
  if (!isAddress(source)) return (source as Blob).size ?? (source as ArrayBuffer).byteLength;
  const url = urlOf(source, 'source');
  return isLocal(url) ? (await builtin!('node:fs/promises').stat(url)).size : ask(url);
}
