// Reference comparisons, logic and `where`.
import { operandsOf } from './elementwise.js';
import { spread } from './layout.js';
import { plain } from './plain.js';

const predicate = (holds) => (a, b) => {
  const { shape, left, right } = operandsOf(a, b);
  return plain(shape, 'u8', (i) => Number(holds(left[i], right[i])));
};

export const COMPARISONS = {
  equal: predicate((a, b) => a === b),
  notEqual: predicate((a, b) => a !== b),
  less: predicate((a, b) => a < b),
  lessEqual: predicate((a, b) => a <= b),
  greater: predicate((a, b) => a > b),
  greaterEqual: predicate((a, b) => a >= b),
};

export const CONNECTIVES = {
  logicalAnd: predicate((a, b) => a !== 0 && b !== 0),
  logicalOr: predicate((a, b) => a !== 0 || b !== 0),
  logicalXor: predicate((a, b) => (a !== 0) !== (b !== 0)),
};

export const logicalNot = (x) => plain(x.shape, 'u8', (i) => Number(x.data[i] === 0));

export function where(condition, a, b) {
  const { shape, dtype, left, right } = operandsOf(a, b, condition.shape);
  const truths = spread(condition, shape);
  return plain(shape, dtype, (i) => (truths[i] === 0 ? right[i] : left[i]));
}
