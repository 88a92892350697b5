// Operations on bits, as arithmetic on unsigned words, which wraps.
import * as core from 'webgemm';
import type { Context, Tensor } from 'webgemm';
import { type Operator, operator } from '../graph/node.js';
import { onHost } from '../values/arithmetic.js';
import { indicesTo } from '../values/shapes.js';
import { unary } from './elementwise.js';

const { add, div, mul, sub } = core;

const WORD_BITS = 32;

const wordsOf = (x: Tensor): Tensor => core.cast(x, 'u32');
const not = (x: Tensor): Tensor => sub(core.neg(x), 1);

/** The value of each bit of a word, and then 0 for all that lie beyond it. */
function powersOfTwo(ctx: Context): Tensor {
  const powers = indicesTo(WORD_BITS).map((bit) => 2 ** bit);
  return ctx.tensor([...powers, 0], undefined, 'u32');
}

function and(ctx: Context, a: Tensor, b: Tensor): Tensor {
  const powers = powersOfTwo(ctx);
  const bitsOf = (x: Tensor) => core.mod(div(core.reshape(x, [...x.shape, 1]), powers), 2);
  return core.sum(mul(mul(bitsOf(a), bitsOf(b)), powers), { axis: -1 });
}

/** `apply` takes the words, and those of their AND. */
const logic = (
  apply: (a: Tensor, b: Tensor, both: Tensor) => Tensor,
  host: (a: bigint, b: bigint) => bigint,
): Operator =>
  operator(2, (node) => {
    node.runsOnHost('keeps');
    return (a, b) => {
      const known = onHost(a.type, [a, b], (x, y) => Number(host(BigInt(x), BigInt(y))));
      if (known) return known;
      const [x, y] = [wordsOf(a.tensor), wordsOf(b.tensor)];
      return apply(x, y, and(node.ctx, x, y));
    };
  });

/** A shift by a negative amount, or by the whole width, leaves only the sign. */
const BitShift = operator(2, (node) => {
  node.required('direction', node.string('direction'));
  const isLeft = node.choice('direction', { LEFT: true, RIGHT: false });
  return ({ ctx, tensor: x }, amount) => {
    const power = core.gather(powersOfTwo(ctx), core.minimum(wordsOf(amount.tensor), WORD_BITS));
    if (isLeft) return mul(wordsOf(x), power);
    // The complement of a negative number has no sign to extend.
    const isNegative = core.less(x, 0);
    const complemented = (words: Tensor) => core.where(isNegative, not(words), words);
    return complemented(div(complemented(wordsOf(x)), power));
  };
});

export const BITWISE = {
  BitwiseNot: unary(not, (x) => -x - 1),
  BitwiseAnd: logic(
    (_a, _b, both) => both,
    (a, b) => a & b,
  ),
  BitwiseOr: logic(
    (a, b, both) => sub(add(a, b), both),
    (a, b) => a | b,
  ),
  BitwiseXor: logic(
    (a, b, both) => sub(add(a, b), mul(both, 2)),
    (a, b) => a ^ b,
  ),
  BitShift,
};
