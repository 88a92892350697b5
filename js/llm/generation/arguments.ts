// Checks the arguments of a generation, and fills in the defaults.
import { WebGemmError } from 'webgemm';
import * as check from '../../check.js';
import type { Message } from '../text/index.js';
import type { LanguageModel } from '../types.js';

export interface Sampling {
  temperature: number;
  /** Infinity for no limit. */
  topK: number;
  topP: number;
  minP: number;
  repetitionPenalty: number;
  seed: number;
}

export interface ReplySettings extends Sampling {
  maxTokens: number;
  stop: readonly string[];
  signal: AbortSignal | undefined;
}

const numberThatIs = (expected: string, test: (value: number) => boolean) =>
  check.checker<number>(expected, (value) => typeof value === 'number' && test(value));

const count = numberThatIs('an integer from 0 up, or Infinity', (value) => value >= 0 && Math.floor(value) === value);
const share = numberThatIs('a number from 0 to 1', (value) => value >= 0 && value <= 1);
const notNegative = numberThatIs('a finite number from 0 up', (value) => value >= 0 && value < Infinity);
const positive = numberThatIs('a finite number above 0', (value) => value > 0 && value < Infinity);
const safeInteger = numberThatIs('a safe integer', Number.isSafeInteger);

export const string = check.checker<string>('a string', (value) => typeof value === 'string');

/** A copy, so that the caller may change the array while a generation waits. */
function arrayOf<T>(name: string, value: unknown, item: check.Check<T>, expected: string): T[] {
  if (!Array.isArray(value)) throw check.invalid(name, value, expected);
  return Array.from(value, (given, i) => item(`${name}[${i}]`, given));
}

const stopString = check.checker<string>(
  'a string of one or more whole characters',
  (value) => typeof value === 'string' && value !== '' && value.isWellFormed(),
);

export function settingsOf(options: unknown): ReplySettings {
  const {
    maxTokens = Infinity,
    temperature = 0.8,
    topK = 40,
    topP = 0.95,
    minP = 0,
    repetitionPenalty = 1,
    seed = Math.floor(Math.random() * 2 ** 32),
    stop = [],
    signal,
  } = check.options(options, [
    'maxTokens',
    'temperature',
    'topK',
    'topP',
    'minP',
    'repetitionPenalty',
    'seed',
    'stop',
    'signal',
  ]);
  return {
    maxTokens: count('maxTokens', maxTokens),
    temperature: notNegative('temperature', temperature),
    topK: count('topK', topK) || Infinity,
    topP: share('topP', topP),
    minP: share('minP', minP),
    repetitionPenalty: positive('repetitionPenalty', repetitionPenalty),
    seed: safeInteger('seed', seed),
    stop: arrayOf('stop', stop, stopString, 'an array of strings'),
    signal: check.optional(check.signal, 'signal', signal),
  };
}

const message: check.Check<Message> = (name, value) => {
  const { role, content } = check.record(name, value);
  return { role: string(`${name}.role`, role), content: string(`${name}.content`, content) };
};

export function messagesOf(value: unknown): Message[] {
  const expected = 'an array of at least one { role, content }';
  const messages = arrayOf('messages', value, message, expected);
  if (messages.length === 0) throw check.invalid('messages', value, expected);
  return messages;
}

type Info = LanguageModel['info'];

export function tokensOf(name: string, value: unknown, info: Info, expected = 'an array of tokens'): number[] {
  const isToken = (id: number) => Number.isInteger(id) && id >= 0 && id < info.vocabularySize;
  return arrayOf(name, value, numberThatIs(`an integer from 0 to ${info.vocabularySize - 1}`, isToken), expected);
}

/** Tokens for the model to run on. */
export function promptOf(name: string, value: unknown, info: Info, expected?: string): number[] {
  if (Array.isArray(value) && value.length > info.contextLength) {
    const lengths = `${name} has ${value.length} tokens, over the context length of ${info.contextLength}`;
    throw new WebGemmError('too-large', lengths);
  }
  const tokens = tokensOf(name, value, info, expected);
  if (tokens.length === 0) throw new WebGemmError('invalid-argument', `${name} has 0 tokens, but needs at least 1`);
  return tokens;
}
