// Checks of each argument's JavaScript type. What its value means is checked in Rust.
import { WebGemmError } from './error.js';

/** The built-in name of a value's type, which is the same in every realm. */
export const tagOf = (value: unknown): string => Object.prototype.toString.call(value).slice(8, -1);

/** A short description of any value. */
export function show(value: unknown, depth = 0): string {
  if (typeof value === 'string') return `'${value.length > 80 ? `${value.slice(0, 80)}…` : value}'`;
  if (typeof value === 'bigint') return `${value}n`;
  if (Array.isArray(value) && depth < 2) {
    const items = Array.from(value.slice(0, 10), (item) => show(item, depth + 1));
    return `[${items.join(', ')}${value.length > 10 ? ', …' : ''}]`;
  }
  if (Object(value) !== value) return String(value);
  return `${/^[AEIO]/.test(tagOf(value)) ? 'an' : 'a'} ${tagOf(value)}`;
}

export function invalid(name: string, value: unknown, expected: string): WebGemmError {
  return new WebGemmError('invalid-argument', `${name} is ${show(value)}, but must be ${expected}`);
}

export type Check<T> = (name: string, value: unknown) => T;

export const checker =
  <T>(expected: string, test: (value: unknown) => boolean): Check<T> =>
  (name, value) => {
    if (test(value)) return value as T;
    throw invalid(name, value, expected);
  };

export const number = checker<number>('a number', (value) => typeof value === 'number');
export const finite = checker<number>('a finite number', Number.isFinite);
export const single = checker<number>(
  'a finite number that an f32 can hold',
  (value) => typeof value === 'number' && Number.isFinite(Math.fround(value)),
);
export const integer = checker<number>('an integer', Number.isInteger);
export const boolean = checker<boolean>('true or false', (value) => typeof value === 'boolean');
export const callable = checker<(...args: unknown[]) => unknown>('a function', (value) => typeof value === 'function');
export const signal = checker<AbortSignal>('an AbortSignal', (value) => value instanceof AbortSignal);

export const oneOf = <const T extends string>(...choices: T[]): Check<T> =>
  checker(`one of ['${choices.join("', '")}']`, (value) => choices.includes(value as T));

/** The dtypes that one operation can store. */
export const resultType = (...dtypes: string[]): Check<string> =>
  checker(`one of ${show(dtypes)}; use cast for another`, (value) => dtypes.includes(value as string));

/** `undefined` means absent. */
export const optional = <T>(check: Check<T>, name: string, value: unknown): T | undefined =>
  value === undefined ? undefined : check(name, value);

/** The number that stands for a name in one of the tables of `#codes`. */
export const codeIn = (table: Record<string, number>, name: string, value: unknown): number =>
  table[oneOf(...Object.keys(table))(name, value)]!;

/** Refuses an option that would have no effect. */
export function absent(name: string, value: unknown, reason: string): void {
  if (value !== undefined) throw invalid(name, value, `left out, since ${reason}`);
}

/** The longest list of indices or tensors that one call takes. */
const MAX_LIST = 1 << 24;
/** The longest shape or list of axes that is passed on to Rust, which copies it without asking for room. */
export const MAX_AXES = 256;

export function list(
  name: string,
  value: unknown,
  check: Check<number>,
  expected: string,
  limit = MAX_LIST,
): Float64Array {
  if (!Array.isArray(value)) throw invalid(name, value, expected);
  if (value.length > limit) {
    throw new WebGemmError('too-large', `${name} has ${value.length} items, over the limit of ${limit}`);
  }
  const items = new Float64Array(value.length);
  for (let i = 0; i < items.length; i++) {
    const item: unknown = value[i];
    items[i] = check === integer && Number.isInteger(item) ? (item as number) : check(`${name}[${i}]`, item);
  }
  return items;
}

export const integers: Check<Float64Array> = (name, value) =>
  list(name, value, integer, 'an array of integers', MAX_AXES);

export const axes: Check<Float64Array> = (name, value) =>
  Array.isArray(value) ? integers(name, value) : Float64Array.of(integer(name, value));

/** Two integers, which `expected` describes. */
export function pair(name: string, value: unknown, expected: string): [number, number] {
  if (!Array.isArray(value) || value.length !== 2) throw invalid(name, value, expected);
  return [integer(`${name}[0]`, value[0]), integer(`${name}[1]`, value[1])];
}

/** `length` integers. One may stand for all of them, and each of a pair for half. */
export function tuple(name: string, value: unknown, length: 2 | 4): number[] {
  const isList = Array.isArray(value) && (value.length === 2 || value.length === length);
  if (!isList && typeof value !== 'number') {
    throw invalid(name, value, `an integer, or ${length === 2 ? '2' : '2 or 4'} of them`);
  }
  const given = isList ? integers(name, value) : [integer(name, value)];
  return Array.from({ length }, (_, i) => given[Math.floor((i * given.length) / length)]!);
}

export function record(name: string, value: unknown): Record<string, unknown> {
  if (tagOf(value) !== 'Object') throw invalid(name, value, 'an object');
  return value as Record<string, unknown>;
}

const NONE = {};

/** An object with no other keys than `known`, or nothing. */
export function options<const K extends string>(
  value: unknown,
  known: readonly K[],
  name = 'options',
): Partial<Record<K, unknown>> {
  if (value === undefined) return NONE;
  const given = record(name, value);
  for (const key in given) {
    if (!known.includes(key as K) && given[key] !== undefined) {
      const message = `${name} has the unknown key ${show(key)} (set to ${show(given[key])}); it takes ${known.join(', ')}`;
      throw new WebGemmError('invalid-argument', message);
    }
  }
  return given as Partial<Record<K, unknown>>;
}
