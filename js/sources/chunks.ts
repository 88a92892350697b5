// Every kind of Source, as a sequence of chunks.
import { WebGemmError } from 'webgemm';
import { bytesOf } from '../arrays.js';
import { tagOf } from '../check.js';
import { builtin, reasonOf } from '../platform.js';
import type { Source } from './types.js';
import { Absent, failure } from './failure.js';
import { discard, isAddress, isLocal, statedLength, urlOf } from './sources.js';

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

export function responseChunks(response: Response, name: string): Chunks {
  if (!response.ok) {
    discard(response);
    // Object stores answer 403 for a missing file, unless they may be listed.
    const { status } = response;
    const cause = status === 403 || status === 404 ? new Absent(`HTTP ${status}`, status === 404) : undefined;
    throw failure(name, `could not be fetched: HTTP ${status}`, cause);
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
  if (status.isDirectory()) throw new Error('it is a folder, and a file is needed. (loadModel takes { folder }.)');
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
  const isMissing = (error as NodeJS.ErrnoException | undefined)?.code === 'ENOENT';
  const cause = isMissing ? new Absent(reasonOf(error), true) : error;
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
