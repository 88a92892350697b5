// Every kind of Source, as a sequence of chunks.
import { WebGemmError } from 'webgemm';
import { bytesOf } from '../../arrays.js';
import { invalid, tagOf } from '../../check.js';
import { builtin, reasonOf } from '../../platform.js';
import type { Source } from '../types.js';
import { failure } from './failure.js';

export interface Chunks {
  /** The length in bytes, if something has stated it. */
  size: number | undefined;
  /** False if `size` may be that of a compressed form. */
  isSizeExact: boolean;
  /** The next chunk, which is valid until the next call. */
  next(): Promise<Uint8Array | undefined>;
  /** Safe twice. It settles when the cache, if one is in use, has dealt with the file. */
  close(outcome: Outcome): Promise<void>;
}

/** 'whole' if the file was read and found sound, and 'broken' if it was found not to be. */
export type Outcome = 'whole' | 'broken' | 'abandoned';

const CHUNK_BYTES = 1 << 20;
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

/** What errors call a source. A URL's query is left out, since it may hold a secret. */
export function nameOf(source: Source, fallback: string): string {
  const name = isAddress(source) ? String(source) : (source as Response).url || (source as File).name;
  return !name || name.startsWith('data:') ? fallback : name.replace(/\?.*/, '');
}

/** Under Node, a string with no scheme is a path. */
export function urlOf(address: string | URL, name: string): URL {
  const page = globalThis.document?.baseURI ?? globalThis.location?.href;
  const isPath = typeof address === 'string' && !/^\w{2,}:/.test(address) && !globalThis.location;
  try {
    return isPath && builtin ? builtin('node:url').pathToFileURL(address) : new URL(address, page);
  } catch (cause) {
    throw failure(name, 'is not a valid URL', cause);
  }
}

export const isLocal = (url: URL): boolean => url.protocol === 'file:' && builtin !== undefined;

export function streamChunks(stream: ReadableStream<Uint8Array>, size?: number, isSizeExact = true): Chunks {
  const reader = stream.getReader();
  return {
    size,
    isSizeExact,
    async next() {
      const { done, value } = await reader.read();
      return done ? undefined : bytesOf("a stream's chunk", value);
    },
    close: async () => void reader.cancel().catch(() => {}),
  };
}

export function statedLength({ headers }: Response): number | undefined {
  const length = headers.get('content-length') ?? '';
  return /^\d{1,15}$/.test(length) && !headers.has('content-encoding') ? Number(length) : undefined;
}

/** The cause of the failure to open a file that does not exist. */
export class Absent extends Error {}

export function responseChunks(response: Response, name: string): Chunks {
  if (!response.ok) {
    discard(response);
    // Object stores answer 403 for a missing file, unless they may be listed.
    const cause = [403, 404].includes(response.status) ? new Absent() : undefined;
    throw failure(name, `could not be fetched: HTTP ${response.status}`, cause);
  }
  // Another origin's content-encoding is hidden.
  return streamChunks(response.body ?? new Blob().stream(), statedLength(response), response.type !== 'cors');
}

function memoryChunks(bytes: Uint8Array): Chunks {
  let position = 0;
  return {
    size: bytes.length,
    isSizeExact: true,
    next: async () => (position < bytes.length ? bytes.subarray(position, (position += CHUNK_BYTES)) : undefined),
    close: async () => {},
  };
}

async function fileChunks(url: URL): Promise<Chunks> {
  const { open, stat } = builtin!('node:fs/promises');
  const status = await stat(url);
  if (status.isDirectory()) throw new Error('it is a folder, which loadModel takes as { folder }');
  const file = await open(url);
  const buffer = new Uint8Array(CHUNK_BYTES);
  return {
    size: status.isFile() ? status.size : undefined,
    isSizeExact: true,
    async next() {
      const { bytesRead } = await file.read(buffer);
      return bytesRead > 0 ? buffer.subarray(0, bytesRead) : undefined;
    },
    close: () => file.close(),
  };
}

export function readFailure(name: string, error: unknown): WebGemmError {
  if (error instanceof WebGemmError) return error;
  const cause = (error as NodeJS.ErrnoException | undefined)?.code === 'ENOENT' ? new Absent(reasonOf(error)) : error;
  return failure(name, `could not be read: ${reasonOf(error)}`, cause);
}

/** `download` opens what is neither at hand nor on the disk. */
export async function openChunks(source: Source, name: string, download: (url: URL) => Promise<Chunks>) {
  if (isAddress(source)) {
    const url = urlOf(source, name);
    return isLocal(url) ? fileChunks(url) : download(url);
  }
  switch (tagOf(source)) {
    case 'Response':
      return responseChunks(source as Response, name);
    case 'ReadableStream':
      return streamChunks(source as ReadableStream);
    case 'Blob':
    case 'File':
      return streamChunks((source as Blob).stream(), (source as Blob).size);
    default:
      return memoryChunks(bytesOf(name, source));
  }
}

/** The size of a source that is not open yet, if that is cheap to learn. */
export async function sizeAhead(source: Source, signal: AbortSignal): Promise<number | undefined> {
  if (tagOf(source) === 'Response') return statedLength(source as Response);
  if (!isAddress(source)) return (source as Blob).size ?? (source as ArrayBuffer).byteLength;
  const url = urlOf(source, 'source');
  if (isLocal(url)) return (await builtin!('node:fs/promises').stat(url)).size;
  const response = await fetch(url, { method: 'HEAD', signal });
  return response.ok ? statedLength(response) : undefined;
}
