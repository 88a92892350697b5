// Activations that exporters spell out. As one operation, a product can apply them as it stores its result.
import { gelu, hardSwish, silu, type Tensor } from 'webgemm';
import { both, either, fused, type Fusion, near, op, type Pattern, tag, when } from './patterns.js';

const x = tag('x');

/** In any order and grouping. */
const productOf = (a: Pattern, b: Pattern, c: Pattern): Pattern =>
  either(op('Mul', op('Mul', a, b), c), op('Mul', op('Mul', a, c), b), op('Mul', op('Mul', b, c), a));

const activation = (name: string, pattern: Pattern, apply: (x: Tensor) => Tensor): Fusion => ({
  roots: ['Mul'],
  pattern,
  // A constant of shape [1] would give a scalar an axis.
  replace: (match) => fused(name, match, (tagged) => (tagged.x!.rank > 0 ? apply(tagged.x!.tensor) : undefined)),
});

const geluWith = (sigmoidal: Pattern): Pattern => productOf(x, near(0.5), op('Add', sigmoidal, near(1)));

const overRootTwo = either(op('Div', x, near(Math.SQRT2)), op('Mul', x, near(Math.SQRT1_2)));

const [slope, cubic] = [near(Math.sqrt(2 / Math.PI)), near(0.044715)];
const cube = either(op('Pow', x, near(3)), op('Mul', op('Mul', x, x), x));
const tanhArgument = either(
  op('Mul', op('Add', x, op('Mul', cube, cubic)), slope),
  productOf(x, slope, op('Add', productOf(x, x, cubic), near(1))),
);

const isSixthAndHalf = when((name, { producers }) => {
  const { alpha, beta } = producers.get(name)?.attributes ?? {};
  return Math.abs((alpha as number) - 1 / 6) < 1e-7 && beta === 0.5;
});
const gate = both(isSixthAndHalf, op('HardSigmoid', x));

export const ACTIVATIONS: Fusion[] = [
  activation('Gelu', geluWith(op('Erf', overRootTwo)), gelu),
  activation('Gelu', geluWith(op('Tanh', tanhArgument)), (input) => gelu(input, { approximate: 'tanh' })),
  activation('Swish', op('Mul', x, op('Sigmoid', x)), silu),
  activation('HardSwish', op('Mul', x, gate), hardSwish),
];
