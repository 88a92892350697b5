// The files of one load: it opens them, adds up their progress, and leaves none open however it ends.
import { WebGemmError } from 'webgemm';
import * as check from '../../check.js';
import type { ReadOptions, Source } from '../types.js';
import { abortable, ByteReader } from './bytes.js';
import { downloadThrough, forget, openCache, rememberAbsence } from './cache.js';
import { type Chunks, discard, openChunks, type Outcome, readFailure, responseChunks, sizeAhead } from './chunks.js';

export const READ_OPTIONS = ['cache', 'signal', 'onProgress'] as const;
/** After these errors, a cached copy of what was open is not trusted again. */
const BLAMES_FILES = ['load-failed', 'too-large'];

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
    for (const part of this.#parts.slice(1)) {
      // Without an answer, the total is known only when the last file is open.
      sizeAhead(part.source, this.signal).then(
        (size) => part.isOpened || (part.size = size),
        () => {},
      );
    }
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
    const cache = /^https?:/.test(url.protocol) && (await this.#cache);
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
    const sum = (field: 'loaded' | 'size') => this.#parts.reduce((total, each) => total + (each[field] ?? NaN), 0);
    this.#options.onProgress?.(sum('loaded'), Number.isNaN(sum('size')) ? undefined : sum('size'));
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

  /** Notes a file that the model turned out to do without. */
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
    const blamesFiles = !this.signal.aborted && reason instanceof WebGemmError && BLAMES_FILES.includes(reason.code);
    this.#options.signal?.removeEventListener('abort', this.#onAbort);
    this.#controller.abort(reason);
    for (const { source, isOpened } of this.#parts) if (!isOpened) discard(source);
    await Promise.all([...this.#open.keys()].map((reader) => this.close(reader, blamesFiles ? 'broken' : 'abandoned')));
    const cache = blamesFiles && (await this.#cache);
    if (cache) await Promise.all(this.#absent.map((url) => forget(cache, url)));
  }
}
