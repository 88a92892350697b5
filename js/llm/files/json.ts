// Parses JSON as it arrives, a slice at a time: one call of JSON.parse on a large tokenizer would hold up the page.
import { show, tagOf } from '../../check.js';
import { reasonOf } from '../../platform.js';
import { failure, limited } from '../../sources/failure.js';

export type JsonObject = Record<string, unknown>;

export const isObject = (value: unknown): value is JsonObject => tagOf(value) === 'Object';

const SLICE_LENGTH = 1 << 16;
const MAX_DEPTH = 64;
const [QUOTE, BACKSLASH, COMMA, OPEN_LIST, CLOSE_LIST, OPEN_OBJECT, CLOSE_OBJECT] = Array.from('"\\,[]{}', (letter) =>
  letter.charCodeAt(0),
);

/** A list or an object that is open. `key` is the string before it as it was written, which in an object is its key. */
interface Level {
  isList: boolean;
  key: string;
}

/** Adds `addition` to `target`. Each of the `levels` inside them is the last item of one, and the first of the other. */
function merge(target: unknown, addition: unknown, [level, ...inner]: Level[]): void {
  if (Array.isArray(target)) {
    const items = addition as unknown[];
    if (level) merge(target.at(-1), items.shift(), inner);
    for (const item of items) target.push(item);
    return;
  }
  // With no prototype, '__proto__' is a key like any other.
  const [own, more] = [Object.setPrototypeOf(target, null) as JsonObject, addition as JsonObject];
  if (level) {
    const key = JSON.parse(level.key) as string;
    merge(own[key], more[key], inner);
    delete more[key];
  }
  Object.assign(own, more);
}

/** It cuts the text at commas, and closes and reopens the brackets around each cut, so that every slice is JSON. */
export class ObjectParser {
  readonly #file: string;
  readonly #what: string;
  readonly #decoder = new TextDecoder();
  readonly #levels: Level[] = [];
  /** The levels that were open at the last cut. */
  #reopened: Level[] = [];
  /** The text since that cut, in the pieces that were scanned. */
  #slice = '';
  #value: unknown;
  #isInString = false;
  #isEscaped = false;
  /** The latest string, as far as it lies in earlier pieces. */
  #string = '';

  /** `what` is the part of the file that the text is, such as 'a header'. */
  constructor(file: string, what: string) {
    this.#file = file;
    this.#what = what;
  }

  push(bytes: Uint8Array): void {
    // A copy, since browsers do not decode shared memory.
    const text = this.#decoder.decode(bytes.slice(), { stream: true });
    let [sliceStart, stringStart, stringEnd] = [0, 0, 0];
    const latestString = () => this.#string + text.slice(stringStart, this.#isInString ? undefined : stringEnd);
    for (let at = 0; at < text.length; at++) {
      const code = text.charCodeAt(at);
      if (this.#isInString) {
        this.#isInString = this.#isEscaped || code !== QUOTE;
        this.#isEscaped = !this.#isEscaped && code === BACKSLASH;
        stringEnd = at + 1;
      } else if (code === QUOTE) {
        this.#isInString = true;
        this.#string = '';
        stringStart = at;
      } else if (code === OPEN_LIST || code === OPEN_OBJECT) {
        const depth = this.#levels.push({ isList: code === OPEN_LIST, key: latestString() });
        limited(this.#file, 'the nesting of its JSON', depth, MAX_DEPTH);
      } else if (code === CLOSE_LIST || code === CLOSE_OBJECT) {
        this.#levels.pop();
      } else if (code === COMMA && this.#levels.length > 0 && this.#slice.length + at - sliceStart > SLICE_LENGTH) {
        this.#cut(text.slice(sliceStart, at));
        sliceStart = at + 1;
      }
    }
    this.#string = latestString();
    this.#slice += text.slice(sliceStart);
  }

  #cut(rest: string): void {
    const closing = this.#levels.map(({ isList }) => (isList ? ']' : '}')).reverse();
    this.#parse(this.#slice + rest + closing.join(''));
    this.#slice = '';
    this.#reopened = [...this.#levels];
  }

  #parse(slice: string): void {
    const levels = this.#reopened;
    const opening = levels.map(({ isList, key }, i) => {
      const isInObject = i > 0 && !levels[i - 1]!.isList;
      return `${isInObject ? `${key}:` : ''}${isList ? '[' : '{'}`;
    });
    try {
      const value: unknown = JSON.parse(opening.join('') + slice);
      if (levels.length === 0) this.#value = value;
      else merge(this.#value, value, levels.slice(1));
    } catch (cause) {
      throw failure(this.#file, `has ${this.#what} that is not valid JSON: ${reasonOf(cause)}`, cause);
    }
  }

  end(): JsonObject {
    this.#parse(this.#slice + this.#decoder.decode());
    if (isObject(this.#value)) return this.#value;
    throw failure(this.#file, `has ${this.#what} that is ${show(this.#value)}, not a JSON object`);
  }
}
