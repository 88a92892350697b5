// Functions that the core lacks, spelled with those that it has and fuses. They keep their precision near zero.
import * as core from 'webgemm';
import type { Tensor } from 'webgemm';

const { abs, add, div, exp, log, mul, sqrt, sub, where } = core;

export const tan = (x: Tensor) => div(core.sin(x), core.cos(x));
export const asin = (x: Tensor) => mul(core.atan(div(x, add(sqrt(mul(sub(1, x), add(x, 1))), 1))), 2);
export const acos = (x: Tensor) => mul(core.atan(sqrt(div(sub(1, x), add(x, 1)))), 2);
export const cosh = (x: Tensor) => add(exp(sub(x, Math.LN2)), exp(sub(-Math.LN2, x)));
export const sinh = (x: Tensor) => mul(core.tanh(x), cosh(x));
export const expm1 = (x: Tensor) => mul(core.tanh(mul(x, 0.5)), add(exp(x), 1));

/** Below this, four terms of a series reach the precision of f32. */
const SMALL = 0.25;

/** For a small x it is 2 atanh(x / (2 + x)), by that function's series. */
export function log1p(x: Tensor): Tensor {
  const ratio = div(x, add(x, 2));
  const square = mul(ratio, ratio);
  const series = [2 / 3, 2].reduce((sum, term) => add(mul(sum, square), term), add(mul(square, 2 / 7), 2 / 5));
  return where(core.less(abs(x), SMALL), mul(ratio, series), log(add(x, 1)));
}

export const atanh = (x: Tensor) => mul(sub(log1p(x), log1p(core.neg(x))), 0.5);

/** From here on, 1 is lost beside the square, which may also overflow. */
const LARGE = 4096;

const unlessLarge = (x: Tensor, result: Tensor) => where(core.greater(x, LARGE), add(log(x), Math.LN2), result);

export function asinh(x: Tensor): Tensor {
  const [size, square] = [abs(x), mul(x, x)];
  return mul(core.sign(x), unlessLarge(size, log1p(add(size, div(square, add(sqrt(add(square, 1)), 1))))));
}

export function acosh(x: Tensor): Tensor {
  const excess = sub(x, 1);
  return unlessLarge(x, log1p(add(excess, mul(sqrt(excess), sqrt(add(x, 1))))));
}

/** By repeated squaring. An exponent over 31 overflows unless the base is -1, 0 or 1, so only its parity counts. */
export function integerPower(base: Tensor, exponent: Tensor): Tensor {
  const size = core.minimum(abs(exponent), add(core.mod(exponent, 2), 30));
  const factorFor = (bit: number, square: Tensor) => where(core.mod(div(size, 2 ** bit), 2), square, 1);
  let [result, square] = [factorFor(0, base), base];
  for (let bit = 1; bit < 5; bit++) {
    square = mul(square, square);
    result = mul(result, factorFor(bit, square));
  }
  const isFraction = core.logicalAnd(core.less(exponent, 0), core.greater(abs(base), 1));
  return where(isFraction, 0, result);
}
