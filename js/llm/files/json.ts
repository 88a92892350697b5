// Parses the JSON of a model's files.
import { show, tagOf } from '../../check.js';
import { reasonOf } from '../../platform.js';
import { failure } from './failure.js';

export type JsonObject = Record<string, unknown>;

export const isObject = (value: unknown): value is JsonObject => tagOf(value) === 'Object';

/** `what` is the part of the file that `text` is, such as 'a header'. */
export function parseObject(file: string, text: string, what: string): JsonObject {
  let value: unknown;
  try {
    value = JSON.parse(text);
  } catch (cause) {
    throw failure(file, `has ${what} that is not valid JSON: ${reasonOf(cause)}`, cause);
  }
  if (!isObject(value)) throw failure(file, `has ${what} that is ${show(value)}, not a JSON object`);
  return value;
}
