// The files of one load: it opens them, adds up their progress, and leaves none open however it ends.
import { WebGemmError } from 'webgemm';
import * as check from '../../check.js';
import type { ReadOptions, Source } from '../types.js';
import { abortable } from '../../sources/waiting.js';
import { ByteReader } from './bytes.js';
import { downloadThrough, forget, openCache, rememberAbsence, sizeThrough } from './cache.js';
import { type Chunks, openChunks, type Outcome, readFailure, responseChunks } from '../../sources/chunks.js';
import { isFaultOfFile } from '../../sources/failure.js';
import { discard, sizeAhead, sizeByHead } from '../../sources/sources.js';

export const READ_OPTIONS = ['cache', 'signal', 'onProgress'] as const;

export function checkReadOptions(given: Partial<Record<keyof ReadOptions, unknown>>): ReadOptions {
  return {
    cache: check.optional(check.boolean, 'cache', given.cache),
    signal: check.optional(check.signal, 'signal', given.signal),
    onProgress: check.optional(check.callable, 'onProgress', given.onProgress),
  };
}

/** A file whose bytes count toward the progress. */
interface Part {
  source: Source;
  loaded: number;
  size: number | undefined;
  isOpened: boolean;
}

const sum = (values: number[]): number => values.reduce((total, value) => total + value, 0);

export class Transfer {
  readonly #options: ReadOptions;
  readonly #controller = new AbortController();
  readonly #cache: Promise<Cache | undefined> | undefined;
  readonly #open = new Map<ByteReader, Part | undefined>();
  readonly #absent: URL[] = [];
  #parts: Part[] = [];

  constructor(options: ReadOptions) {
    this.#options = options;
    this.#cache = options.cache ? openCache() : undefined;
    if (options.signal?.aborted) this.#onAbort();
    else options.signal?.addEventListener('abort', this.#onAbort);
  }

  readonly #onAbort = (): void => void this.stop(this.#options.signal!.reason);

  /** Aborts when the caller's does, and when the transfer has ended. */
  get signal(): AbortSignal {
    return this.#controller.signal;
  }

  /** Names the files that the progress is of, which are then opened one after another. */
  plan(sources: readonly Source[]): void {
    this.#parts = sources.map((source) => ({ source, loaded: 0, size: undefined, isOpened: false }));
    if (!this.#options.onProgress) return;
    // Without an answer, the total is known only when the last file is open.
    for (const part of this.#parts.slice(1)) this.#learnSize(part).catch(() => {});
  }

  async #learnSize(part: Part): Promise<void> {
    const size = await sizeAhead(part.source, async (url) => {
      const cache = await this.#cacheFor(url);
      return cache ? sizeThrough(cache, url, this.signal) : sizeByHead(url, this.signal);
    });
    if (!part.isOpened) part.size = size;
  }

  async #cacheFor(url: URL): Promise<Cache | undefined> {
    return /^https?:/.test(url.protocol) ? this.#cache : undefined;
  }

  async open(source: Source, name: string): Promise<ByteReader> {
    this.signal.throwIfAborted();
    const part = this.#parts.find((planned) => planned.source === source && !planned.isOpened);
    const opening = openChunks(source, name, (url) => this.#download(url, name)).then(
      (chunks) => this.#register(name, chunks, part),
      (error: unknown) => Promise.reject(readFailure(name, error)),
    );
    return abortable(opening, this.signal);
  }

  async #download(url: URL, name: string): Promise<Chunks> {
    const cache = await this.#cacheFor(url);
    if (cache) return downloadThrough(cache, url, name, this.signal);
    return responseChunks(await fetch(url, { signal: this.signal }), name);
  }

  #register(name: string, chunks: Chunks, part: Part | undefined): ByteReader {
    const reader = new ByteReader(name, chunks, this.signal, (length) => part && this.#advance(part, length));
    if (part) Object.assign(part, { isOpened: true, size: chunks.size });
    if (this.signal.aborted) void reader.close('abandoned');
    else this.#open.set(reader, part);
    return reader;
  }

  #advance(part: Part, length: number): void {
    part.loaded += length;
    if (part.size !== undefined && part.loaded > part.size) part.size = undefined;
    const sizes = this.#parts.map(({ size }) => size);
    const total = sizes.every((size) => size !== undefined) ? sum(sizes) : undefined;
    this.#options.onProgress?.(sum(this.#parts.map(({ loaded }) => loaded)), total);
  }

  /** Closes a file that was read and found sound, which the cache then keeps. */
  async finish(reader: ByteReader): Promise<void> {
    const part = this.#open.get(reader);
    if (part && part.size !== part.loaded) {
      part.size = part.loaded;
      this.#advance(part, 0);
    }
    await abortable(this.close(reader, 'whole'), this.signal);
  }

  async close(reader: ByteReader, outcome: Outcome): Promise<void> {
    if (this.#open.delete(reader)) await reader.close(outcome);
  }

  /** Notes a file that is known not to exist, and that the model does without. */
  doWithout(url: URL): void {
    this.#absent.push(url);
  }

  /** Ends a load that went well. What is still open was read, and has only now proved sound. */
  async succeed(): Promise<void> {
    await Promise.all([...this.#open.keys()].map((reader) => this.finish(reader)));
    const cache = await this.#cache;
    if (cache) await Promise.all(this.#absent.map((url) => rememberAbsence(cache, url)));
    this.signal.throwIfAborted();
    await this.stop(new WebGemmError('disposed', 'the file was read to its end'));
  }

  /** Stops all that is under way, which rejects with `reason`. Safe twice. */
  async stop(reason: unknown): Promise<void> {
    // If so, a cached copy of what was open is not trusted again.
    const blamesFiles = !this.signal.aborted && isFaultOfFile(reason);
    this.#options.signal?.removeEventListener('abort', this.#onAbort);
    this.#controller.abort(reason);
    // The sources are let go, since an error's stack may keep this object for long.
    for (const { source, isOpened } of this.#parts.splice(0)) if (!isOpened) discard(source);
    await Promise.all([...this.#open.keys()].map((reader) => this.close(reader, blamesFiles ? 'broken' : 'abandoned')));
    const cache = blamesFiles && (await this.#cache);
    if (cache) await Promise.all(this.#absent.map((url) => forget(cache, url)));
  }
}
