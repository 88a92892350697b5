// Reads one file from its start to its end, in steps that let the page run.
import { WebGemmError } from 'webgemm';
import { abortable, Pacer } from '../../sources/waiting.js';
import { type Chunks, type Outcome, readFailure } from '../../sources/chunks.js';
import { failure } from '../../sources/failure.js';
import { type Expected, refuseImpostor, START_BYTES } from '../../sources/impostors.js';

/** The most that a parser sees at once, which bounds its time between two looks at the clock. */
const WINDOW_BYTES = 1 << 17;
/** Up to this length, a file is taken at its word. */
const TRUSTED_BYTES = 1 << 24;
/** A longer part gets its array once one in this many of its bytes has arrived. */
const PROOF_SHARE = 8;

const EMPTY = new Uint8Array();

export class ByteReader {
  readonly name: string;
  /** The bytes that were taken or skipped. */
  position = 0;
  readonly #chunks: Chunks;
  readonly #signal: AbortSignal;
  readonly #onChunk: (length: number) => void;
  /** What is unread of the latest chunk. */
  #rest: Uint8Array = EMPTY;
  readonly #pacer = new Pacer();

  constructor(name: string, chunks: Chunks, signal: AbortSignal, onChunk: (length: number) => void) {
    this.name = name;
    this.#chunks = chunks;
    this.#signal = signal;
    this.#onChunk = onChunk;
  }

  /** Unread bytes that are at hand, for a parser of many small items. It passes over those that it uses with `advance`. */
  get window(): Uint8Array {
    return this.#rest.subarray(0, WINDOW_BYTES);
  }

  advance(length: number): void {
    this.#rest = this.#rest.subarray(length);
    this.position += length;
  }

  /** Lets the page run, if it is time to. */
  async pause(): Promise<void> {
    await this.#pacer.pause();
    this.#signal.throwIfAborted();
  }

  /** Waits until `window` holds something. False at the end of the file. */
  async hasMore(): Promise<boolean> {
    while (true) {
      await this.pause();
      if (this.#rest.length > 0) return true;
      const reading = this.#chunks.next().catch((error: unknown) => Promise.reject(readFailure(this.name, error)));
      const chunk = await abortable(reading, this.#signal);
      if (!chunk) return false;
      this.#rest = chunk;
      this.#onChunk(chunk.length);
    }
  }

  /** Refuses what would reach past the end of the file, if that is known. */
  expect(end: number, what: string): void {
    const { size, isSizeExact } = this.#chunks;
    if (isSizeExact && size !== undefined && end > size) throw this.#cut(size, end, what);
  }

  #cut(size: number, end: number, what: string): Error {
    return failure(this.name, `is cut short or damaged: it has ${size} bytes, but ${what} would end at byte ${end}`);
  }

  /** `end` is that of the whole of `what`, which these bytes may be only the start of. */
  async #consume(length: number, end: number, what: string, use?: (piece: Uint8Array) => void): Promise<void> {
    this.expect(end, what);
    for (let left = length; left > 0;) {
      if (!(await this.hasMore())) throw this.#cut(this.position, end, what);
      const piece = this.window.subarray(0, left);
      use?.(piece);
      this.advance(piece.length);
      left -= piece.length;
    }
  }

  /** Passes over the next bytes. `see` gets them in pieces, which it must not keep. */
  skip(length: number, what: string, see?: (piece: Uint8Array) => void): Promise<void> {
    return this.#consume(length, this.position + length, what, see);
  }

  /** The next bytes, in an array of their own. A false length costs little more memory than the bytes that do come. */
  async take(length: number, what: string): Promise<Uint8Array<ArrayBuffer>> {
    const end = this.position + length;
    const pieces: Uint8Array[] = [];
    const proof = length > TRUSTED_BYTES ? Math.ceil(length / PROOF_SHARE) : 0;
    if (proof > 0) await this.#consume(proof, end, what, (piece) => pieces.push(piece.slice()));

    const bytes = allocate(this.name, length, what);
    let filled = 0;
    const append = (piece: Uint8Array) => {
      bytes.set(piece, filled);
      filled += piece.length;
    };
    while (pieces.length > 0) {
      append(pieces.shift()!);
      await this.pause();
    }
    await this.#consume(length - proof, end, what, append);
    return bytes;
  }

  /** The next bytes, or fewer if the file ends first. */
  async takeUpTo(length: number): Promise<Uint8Array> {
    const bytes = new Uint8Array(length);
    let filled = 0;
    while (filled < length && (await this.hasMore())) {
      const piece = this.window.subarray(0, length - filled);
      bytes.set(piece, filled);
      this.advance(piece.length);
      filled += piece.length;
    }
    return bytes.subarray(0, filled);
  }

  close(outcome: Outcome): Promise<void> {
    this.#rest = EMPTY;
    return this.#chunks.close(outcome);
  }
}

function allocate(file: string, length: number, what: string): Uint8Array<ArrayBuffer> {
  try {
    return new Uint8Array(length);
  } catch (cause) {
    throw new WebGemmError('out-of-memory', `there is no room for the ${length} bytes of ${what} of ${file}`, {
      cause,
    });
  }
}

/** As `refuseImpostor`, for a binary file whose `first` bytes were wrong, and are too few to tell by. */
export async function refuseImpostorAfter(reader: ByteReader, first: Uint8Array, expected: Expected): Promise<void> {
  const more = await reader.takeUpTo(START_BYTES - first.length);
  refuseImpostor(reader.name, Uint8Array.of(...first, ...more), expected);
}
