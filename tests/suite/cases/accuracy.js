// Measures the worst error of the functions and of compute: 'int8', prints it, and holds it to the documented bounds.
import { ACTIVATIONS } from '../reference/elementwise.js';
import { reference } from '../reference/index.js';
import { plain } from '../reference/plain.js';
import { eachVariant } from '../tester.js';
import { QUANTIZED } from '../weights.js';

const relative = (wanted) => Math.abs(wanted);
/** Absolute up to 1, and relative beyond. */
const mixed = (wanted) => Math.max(1, Math.abs(wanted));

const FUNCTIONS = {
  exp: { exact: Math.exp, span: 80, unit: relative, bound: 3e-7 },
  log: { exact: Math.log, span: 80, from: Math.exp, unit: mixed, bound: 3e-7 },
  tanh: { exact: Math.tanh, span: 12, unit: mixed, bound: 5e-7 },
  sigmoid: { exact: ACTIVATIONS.sigmoid, span: 20, unit: mixed, bound: 3e-7 },
  gelu: { exact: ACTIVATIONS.gelu, span: 12, unit: mixed, bound: 5e-7 },
  'gelu-tanh': { exact: ACTIVATIONS['gelu-tanh'], span: 12, unit: mixed, bound: 5e-7 },
};
/** The root mean square of the error, over that of the exact product, for activations close to a normal distribution. */
const INT8_BOUND = 0.012;

const norm = (values) => Math.sqrt(values.reduce((sum, value) => sum + value * value, 0));

export default {
  async 'of the functions'(t) {
    const count = t.byDepth(20000, 100000);
    const lines = [];
    for (const [name, { exact, span, from = Number, unit, bound }] of Object.entries(FUNCTIONS)) {
      // Half of the points cover the span evenly, and half crowd toward zero.
      const x = plain([count], 'f32', (i) => from(span * t.random.real(-1, 1) ** (i % 2 ? 1 : 5)));
      const result = t.ctx.scope(() =>
        name === 'gelu-tanh' ? t.call('gelu', x, { approximate: 'tanh' }) : t.call(name, x),
      );
      const { data } = await t.read(t.own(result));
      const errors = x.data.map(exact).map((wanted, i) => Math.abs(data[i] - wanted) / unit(wanted));
      const worst = errors.reduce((most, error) => Math.max(most, error));
      lines.push(`${name} ${worst.toExponential(1)}`);
      t.ok(worst <= bound, `${name} is off by ${worst} at ${x.data[errors.indexOf(worst)]}; the bound is ${bound}`);
    }
    t.notes.push(`Worst errors: ${lines.join(', ')}`);
  },

  "of compute: 'int8'": eachVariant('integer', async (t) => {
    let worst = 0;
    for (const build of [QUANTIZED.q4, QUANTIZED.int8]) {
      for (const m of [1, 32]) {
        const a = plain([m, 1024], 'f32', () => t.random.real() + t.random.real() - t.random.real() - t.random.real());
        const weights = build(t.random, 1024, 64);
        const wanted = reference.matmul(a, weights).data;
        const { data } = await t.read(t.own(t.ctx.scope(() => t.call('matmul', a, weights, { compute: 'int8' }))));
        worst = Math.max(worst, norm(wanted.map((value, i) => data[i] - value)) / norm(wanted));
      }
    }
    t.notes.push(`${t.name}: ${(100 * worst).toFixed(2)}% of the result's root mean square`);
    t.ok(worst <= INT8_BOUND, `the error is ${worst}; the bound is ${INT8_BOUND}`);
  }),
};
