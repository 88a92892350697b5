// The parser that takes JSON in slices, against JSON.parse.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { ObjectParser } from '../../../js/llm/files/json.ts';
import { Random } from '../../suite/random.js';
import { utf8 } from './writers.js';

const LETTERS = ['"', '\\', ',', '[', ']', '{', '}', ':', 'a', '7', '語', '😀', '\n', '__proto__'];

function randomValue(random, size) {
  const string = () => Array.from({ length: random.int(0, 4) }, () => random.pick(LETTERS)).join('');
  if (size < 2) return random.pick([string(), random.real(), null, true, [], {}]);
  const count = random.pick([2, 3, Math.ceil(size / 2), size]);
  const items = Array.from({ length: count }, () => randomValue(random, Math.floor(size / count)));
  return random.chance() ? items : Object.fromEntries(items.map((item, i) => [string() + (i % 3 ? i : ''), item]));
}

function parseInPieces(random, text) {
  const [parser, bytes] = [new ObjectParser('file', 'a text'), utf8(text)];
  const longest = random.pick([9, 5000, 200_000]);
  for (let at = 0; at < bytes.length;) parser.push(bytes.subarray(at, (at += random.int(1, longest))));
  return parser.end();
}

test('large JSON, in pieces of any size, gives what JSON.parse does', () => {
  const random = new Random('json');
  for (let round = 0; round < 8; round++) {
    const value = { first: randomValue(random, 15_000), 'se"cond': randomValue(random, 15_000) };
    const text = JSON.stringify(value, null, random.pick([0, 1]));
    assert.ok(JSON.stringify(parseInPieces(random, text)) === JSON.stringify(value), `round ${round}`);
  }
});

test('large JSON that is cut short, or nested without end, is refused', () => {
  const random = new Random('cut json');
  const text = JSON.stringify({ value: randomValue(random, 30_000) });
  for (let round = 0; round < 10; round++) {
    assert.throws(() => parseInPieces(random, text.slice(0, random.int(0, text.length - 1))), /not valid JSON/);
  }
  assert.throws(() => parseInPieces(random, '['.repeat(1000)), { code: 'too-large', message: /nesting/ });
});
