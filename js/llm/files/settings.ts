// Checked reading of a model's settings, from GGUF's metadata or from config.json.
import { show } from '../../check.js';
import { failure, limited } from '../../sources/failure.js';
import { isObject, type JsonObject } from './json.js';

const MAX_COUNT = 1 << 24;

type Primitives = { string: string; number: number; boolean: boolean };

/** A getter with no `fallback` refuses a missing key. Null counts as missing. */
export class Settings {
  readonly file: string;
  readonly #prefix: string;
  readonly #lookUp: (key: string) => unknown;

  /** `prefix` goes before each key in errors. */
  constructor(file: string, prefix: string, lookUp: (key: string) => unknown) {
    this.file = file;
    this.#prefix = prefix;
    this.#lookUp = lookUp;
  }

  static ofJson(file: string, json: JsonObject, prefix = ''): Settings {
    return new Settings(file, prefix, (key) => (Object.hasOwn(json, key) ? json[key] : undefined));
  }

  static ofGguf(file: string, metadata: ReadonlyMap<string, unknown>, prefix = ''): Settings {
    return new Settings(file, prefix, (key) => metadata.get(prefix + key));
  }

  /** The same, with values for the keys that are left out. A null stays null. */
  withDefaults(defaults: JsonObject): Settings {
    const lookUp = this.#lookUp;
    return new Settings(this.file, this.#prefix, (key) => (lookUp(key) === undefined ? defaults[key] : lookUp(key)));
  }

  get(key: string): unknown {
    return this.#lookUp(key) ?? undefined;
  }

  has(key: string): boolean {
    return this.get(key) !== undefined;
  }

  refusal(key: string, expected: string): Error {
    const name = this.#prefix + key;
    if (!this.has(key)) return failure(this.file, `lacks ${name}, which must be ${expected}`);
    return failure(this.file, `gives ${name} as ${show(this.get(key))}, but it must be ${expected}`);
  }

  #checked<T>(key: string, fallback: T | undefined, expected: string, isValid: (value: unknown) => boolean): T {
    const value = this.get(key) ?? fallback;
    if (!isValid(value)) throw this.refusal(key, expected);
    return value as T;
  }

  count(key: string, fallback?: number, limit = MAX_COUNT): number {
    const isCount = (value: unknown) => Number.isInteger(value) && (value as number) > 0;
    return limited(this.file, this.#prefix + key, this.#checked(key, fallback, 'a positive integer', isCount), limit);
  }

  positive(key: string, fallback?: number): number {
    return this.#checked(key, fallback, 'a positive number', isPositive);
  }

  /** For a setting that 0 turns off, as leaving it out does. */
  unlessOff(key: string, kind: 'count' | 'positive'): number | undefined {
    return this.has(key) && this.get(key) !== 0 ? this[kind](key) : undefined;
  }

  flag(key: string, fallback: boolean): boolean {
    return this.#checked(key, fallback, 'true or false', (value) => typeof value === 'boolean');
  }

  choice<const T extends string>(key: string, choices: readonly T[], fallback?: T): T {
    const expected = `one that is supported: ${choices.join(', ')}`;
    return this.#checked(key, fallback, expected, (value) => choices.includes(value as T));
  }

  list<T>(key: string, length: number, items: string, isItem: (item: unknown) => boolean): T[] {
    const isList = (value: unknown) => Array.isArray(value) && value.length === length && value.every(isItem);
    return this.#checked<T[]>(key, undefined, `a list of ${length} ${items}`, isList);
  }

  optional<T extends keyof Primitives>(key: string, type: T): Primitives[T] | undefined {
    return this.#checked(key, undefined, `a ${type}`, (value) => value === undefined || typeof value === type);
  }

  /** A list of at least `least` items. */
  listOf<T extends keyof Primitives>(key: string, type: T, least = 0): readonly Primitives[T][] {
    const isList = (value: unknown) =>
      Array.isArray(value) && value.length >= least && value.every((item) => typeof item === type);
    return this.#checked<Primitives[T][]>(key, undefined, `a list of ${least ? `${least} ` : ''}${type}s`, isList);
  }

  /** The settings in the object under `key`. There are none if it is missing. */
  section(key: string): Settings {
    return Settings.ofJson(this.file, this.#checked(key, {}, 'an object', isObject), `${this.#prefix}${key}.`);
  }

  /** Refuses a setting that would change the model in a way that we do not compute. */
  refuseIfSet(key: string, feature: string): void {
    if (this.get(key)) throw this.refusal(key, `left out, since there is no support for ${feature}`);
  }
}

export const isPositive = (value: unknown): boolean => Number.isFinite(value) && (value as number) > 0;
