// Wrong values to put in place of right ones, for the fuzzers.
import { describeError } from './tester.js';

const NUMBERS = [
  0,
  -0,
  1,
  -1,
  2,
  3,
  7,
  9,
  33,
  0.5,
  -1.5,
  NaN,
  Infinity,
  -Infinity,
  2 ** 31,
  -(2 ** 31) - 1,
  2 ** 32,
  2 ** 32 + 2,
  2 ** 53,
  1e300,
];
const OTHERS = [
  undefined,
  null,
  true,
  '',
  '2',
  'f32',
  'u8',
  'relu',
  'constructor',
  '__proto__',
  '\ud800',
  3n,
  Symbol('junk'),
  Math.abs,
  {},
  Object.create(null),
  { length: 2 },
  { shape: [2], dtype: 'f32' },
  [],
  [[]],
  [1, 1],
  [-1, -1],
  ['1'],
  [null],
  [0.5],
  [2 ** 16, 2 ** 16],
  new Float32Array(3),
  new Uint8Array(5),
  new BigInt64Array(2),
  new ArrayBuffer(3),
  new DataView(new ArrayBuffer(8)),
  new Map(),
];

/** `extras` are further values to draw from, such as tensors. */
export function junk(random, extras = []) {
  return random.pick(random.pick(extras.length > 0 ? [NUMBERS, OTHERS, extras] : [NUMBERS, OTHERS]));
}

/** A copy of `value` with one part, at any depth, replaced, removed or added. */
export function corrupt(random, value, extras) {
  if (typeof value === 'number' && random.chance(0.7)) return random.pick([random.pick(NUMBERS), value + 1, value - 1]);
  if (ArrayBuffer.isView(value) && random.chance())
    return value.subarray(random.int(0, 2), random.pick([undefined, -1]));
  const keys = Array.isArray(value) || value?.constructor === Object ? Object.keys(value) : [];
  if (keys.length === 0 || random.chance(0.05)) return junk(random, extras);
  const copy = Array.isArray(value) ? [...value] : { ...value };
  const key = random.pick(keys);
  const roll = random.real();
  if (roll < 0.1) delete copy[key];
  else if (roll < 0.2) copy[keys.length] = junk(random, extras);
  else copy[key] = corrupt(random, copy[key], extras);
  return copy;
}

const REFUSALS = ['invalid-argument', 'shape-mismatch', 'disposed', 'too-large', 'out-of-memory', 'unavailable'];

/** The result of `action`, or undefined if it is refused in good order. Any other error is a failure. */
export function attempt(t, label, action) {
  const judge = (error) =>
    t.ok(error instanceof t.g.WebGemmError && REFUSALS.includes(error.code), `${label} threw ${describeError(error)}`);
  try {
    const result = action();
    return result instanceof Promise ? result.catch(judge) : result;
  } catch (error) {
    return judge(error);
  }
}
