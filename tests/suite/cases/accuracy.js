// Measures the worst error of the functions and of compute: 'int8', prints it, and holds it to the documented bounds.
import { ACTIVATIONS, FUNCTIONS as EXACT } from '../reference/elementwise.js';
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
  erf: { exact: EXACT.erf, span: 6, unit: relative, bound: 5e-7 },
  sin: { exact: Math.sin, span: 1e5, unit: mixed, bound: 3e-7 },
  cos: { exact: Math.cos, span: 1e5, unit: mixed, bound: 3e-7 },
  atan: { exact: Math.atan, span: 50, unit: relative, bound: 5e-7 },
  softplus: { exact: EXACT.softplus, span: 80, unit: relative, bound: 5e-7 },
  elu: { exact: (x) => EXACT.elu(x), span: 20, unit: relative, bound: 5e-7 },
};
/**
 * For activations close to a normal distribution, of which one in 32 may be an outlier that is so many times larger:
 * the root mean square of the error, over that of the exact product without the enlarging.
 */
const INT8_BOUNDS = { 1: 0.012, 10: 0.05, 100: 0.5 };

const norm = (values) => Math.sqrt(values.reduce((sum, value) => sum + value * value, 0));
const percent = (share) => `${(100 * share).toFixed(2)}%`;

/** The error of a product with rounded activations, relative to the result, and to the result without outliers. */
async function int8Error(t, m, weights, factor) {
  const bell = () => t.random.real() + t.random.real() - t.random.real() - t.random.real();
  const others = plain([m, 1024], 'f32', bell);
  const a = plain(others.shape, 'f32', (i) => others.data[i] * (i % 32 === 5 ? factor : 1));
  const wanted = reference.matmul(a, weights).data;
  const { data } = await t.read(t.own(t.ctx.scope(() => t.call('matmul', a, weights, { compute: 'int8' }))));
  const error = norm(wanted.map((value, i) => data[i] - value));
  return { all: error / norm(wanted), others: error / norm(reference.matmul(others, weights).data) };
}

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
    const lines = [];
    for (const [factor, bound] of Object.entries(INT8_BOUNDS)) {
      const errors = [];
      for (const build of [QUANTIZED.q4, QUANTIZED.int8]) {
        for (const m of [1, 32]) errors.push(await int8Error(t, m, build(t.random, 1024, 64), Number(factor)));
      }
      const [ofOthers, ofAll] = ['others', 'all'].map((key) => Math.max(...errors.map((error) => error[key])));
      lines.push(`outliers ×${factor}: ${percent(ofAll)} (${percent(ofOthers)})`);
      t.ok(ofOthers <= bound, `with outliers ×${factor}, the error is ${ofOthers}; the bound is ${bound}`);
    }
    t.notes.push(`${t.name}, of the result (and of that without outliers): ${lines.join(', ')}`);
  }),
};
