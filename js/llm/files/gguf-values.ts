// Reads the numbers, strings and arrays that a GGUF file's header is made of.
import type { GgufValue } from '../types.js';
import type { ByteReader } from './bytes.js';
import { failure, limited } from '../../sources/failure.js';

/** Ten times the header of a vocabulary of 262,144 tokens. */
const MAX_HEADER_BYTES = 1 << 27;
const MAX_ITEMS = 1 << 22;
const MAX_NESTING = 8;
/** How many numbers are converted in one go. */
const BATCH = 1 << 14;

const [STRING, ARRAY] = [8, 9];
const LENGTH_BYTES = 8;

const narrow = (value: bigint): number | bigint => (Number.isSafeInteger(Number(value)) ? Number(value) : value);

type Scalar = readonly [bytes: number, get: (view: DataView, at: number) => GgufValue];
const SCALARS: Record<number, Scalar> = {
  0: [1, (view, at) => view.getUint8(at)],
  1: [1, (view, at) => view.getInt8(at)],
  2: [2, (view, at) => view.getUint16(at, true)],
  3: [2, (view, at) => view.getInt16(at, true)],
  4: [4, (view, at) => view.getUint32(at, true)],
  5: [4, (view, at) => view.getInt32(at, true)],
  6: [4, (view, at) => view.getFloat32(at, true)],
  7: [1, (view, at) => view.getUint8(at) !== 0],
  10: [8, (view, at) => narrow(view.getBigUint64(at, true))],
  11: [8, (view, at) => narrow(view.getBigInt64(at, true))],
  12: [8, (view, at) => view.getFloat64(at, true)],
};

/** Each method's `what` names the thing that is read, for errors. */
export class ValueReader {
  readonly #reader: ByteReader;
  /** A token may start with a byte order mark. */
  readonly #decoder = new TextDecoder('utf-8', { ignoreBOM: true });

  constructor(reader: ByteReader) {
    this.#reader = reader;
  }

  async #view(length: number, what: string): Promise<DataView<ArrayBuffer>> {
    const { name, position } = this.#reader;
    limited(name, `the end of ${what}`, position + length, MAX_HEADER_BYTES);
    return new DataView((await this.#reader.take(length, what)).buffer);
  }

  async uint32(what: string): Promise<number> {
    return (await this.#view(4, what)).getUint32(0, true);
  }

  /** A 64-bit count, length or offset. */
  async size(what: string, limit: number): Promise<number> {
    return limited(this.#reader.name, what, (await this.#view(8, what)).getBigUint64(0, true), limit);
  }

  async string(what: string, limit = MAX_HEADER_BYTES): Promise<string> {
    return this.#decoder.decode(await this.#view(await this.size(`the length of ${what}`, limit), what));
  }

  /** A type, and a value of it. */
  async value(what: string): Promise<GgufValue> {
    const [value] = await this.#values(await this.uint32(`the type of ${what}`), 1, what, 0);
    return value!;
  }

  async #values(type: number, count: number, what: string, depth: number): Promise<GgufValue[]> {
    if (type === STRING) return this.#strings(count, what);
    if (type === ARRAY) return this.#arrays(count, what, depth + 1);
    const scalar = SCALARS[type];
    if (!scalar) throw failure(this.#reader.name, `gives ${what} the unknown type ${type}`);
    const [bytes, get] = scalar;
    const view = await this.#view(count * bytes, what);
    const values: GgufValue[] = [];
    for (let i = 0; i < count; i++) {
      if (i % BATCH === BATCH - 1) await this.#reader.pause();
      values.push(get(view, i * bytes));
    }
    return values;
  }

  async #arrays(count: number, what: string, depth: number): Promise<GgufValue[]> {
    limited(this.#reader.name, `the nesting of ${what}`, depth, MAX_NESTING);
    const arrays: GgufValue[] = [];
    while (arrays.length < count) {
      const type = await this.uint32(`the type of ${what}`);
      arrays.push(await this.#values(type, await this.size(`the count of ${what}`, MAX_ITEMS), what, depth));
    }
    return arrays;
  }

  async #strings(count: number, what: string): Promise<string[]> {
    this.#reader.expect(this.#reader.position + count * LENGTH_BYTES, what);
    const strings: string[] = [];
    while (strings.length < count) {
      strings.push(await this.string(what));
      if (strings.length < count) this.#addStringsAtHand(strings, count);
    }
    return strings;
  }

  /** A vocabulary has too many strings to wait for each. */
  #addStringsAtHand(strings: string[], count: number): void {
    // A copy, since browsers do not decode shared memory.
    const bytes = this.#reader.window.slice();
    const view = new DataView(bytes.buffer);
    let at = 0;
    while (strings.length < count && at + LENGTH_BYTES <= bytes.length) {
      const end = at + LENGTH_BYTES + view.getUint32(at, true);
      if (end > bytes.length || view.getUint32(at + 4, true) !== 0) break;
      strings.push(this.#decoder.decode(bytes.subarray(at + LENGTH_BYTES, end)));
      at = end;
    }
    this.#reader.advance(at);
  }
}
