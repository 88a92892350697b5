// Reference float products, as naive loops.
import { applyFunction } from './elementwise.js';
import { broadcastShapes, gather, lastTwoSwapped, reshape, spread, transpose } from './layout.js';
import { addsExactly, EPSILON, grainOf, largest, Plain, PlainWeights, sizeOf, sumError } from './plain.js';

const flipped = (x) => transpose(x, lastTwoSwapped(x.shape.length));

/** The shape of `a @ b` as NumPy has it, and a function that maps each output's row and column to a number. */
export function pairUp(a, b) {
  const rows = a.shape.length === 1 ? reshape(a, [1, a.shape[0]]) : a;
  const columns = b.shape.length === 1 ? reshape(b, [1, b.shape[0]]) : flipped(b);
  const [[m, k], n] = [rows.shape.slice(-2), columns.shape.at(-2)];
  const batch = broadcastShapes(rows.shape.slice(0, -2), columns.shape.slice(0, -2));
  const lines = (x, count) => {
    const data = spread(x, [...batch, count, k]);
    return Array.from({ length: sizeOf(batch) * count }, (_, line) => data.subarray(line * k, (line + 1) * k));
  };
  const [left, right] = [lines(rows, m), lines(columns, n)];
  const shape = [...batch, ...(a.shape.length > 1 ? [m] : []), ...(b.shape.length > 1 ? [n] : [])];
  const mapOutputs = (visit) => {
    const out = new Float64Array(sizeOf(shape));
    for (let i = 0; i < out.length; i++) {
      out[i] = visit(left[Math.floor(i / n)], right[Math.floor(i / (m * n)) * n + (i % n)], i);
    }
    return out;
  };
  return { shape, k, mapOutputs };
}

function dot(row, column) {
  let sum = 0;
  for (let i = 0; i < row.length; i++) sum += row[i] * column[i];
  return sum;
}

function dotOfMagnitudes(row, column, floor) {
  let sum = 0;
  for (let i = 0; i < row.length; i++) sum += Math.abs(row[i]) * (Math.abs(column[i]) + floor);
  return sum;
}

/** Seven standard deviations of the error that rounding `row` to 8 bits brings. */
const int8Error = (row, column) => 2 * (largest(row) / 127) * Math.sqrt(dot(column, column));

/** Adds the epilogue's `terms` to scaled sums, and then applies the activation. */
export function finish({ shape, dtype, data, slack }, terms, activation) {
  const parts = [data, ...terms];
  const sums = data.map((_, i) => parts.reduce((sum, part) => sum + part[i], 0));
  const exact = addsExactly(
    parts.reduce((sum, part) => sum + largest(part), 0),
    Math.min(...parts.map(grainOf)),
  );
  const rounding = (i) => (exact ? 0 : 8 * EPSILON * parts.reduce((sum, part) => sum + Math.abs(part[i]), 0));
  return applyFunction(
    activation,
    new Plain(
      shape,
      dtype,
      sums,
      sums.map((_, i) => (slack?.[i] ?? 0) + rounding(i)),
    ),
  );
}

const EXTREMES = { 'min-sum': Math.min, 'max-sum': Math.max };

const extremeSum = (extreme) => (row, column) =>
  row.reduce((best, value, i) => extreme(best, Math.fround(value + column[i])), extreme());

export function matmul(a, b, options = {}) {
  const { transposeA, transposeB, c, bias, activation, compute } = options;
  const [alpha, beta] = [Math.fround(options.alpha ?? 1), Math.fround(options.beta ?? 1)];
  const matrix = b instanceof PlainWeights ? b.matrix : b;
  const { shape, k, mapOutputs } = pairUp(transposeA ? flipped(a) : a, transposeB ? flipped(matrix) : matrix);
  const extreme = EXTREMES[options.semiring];
  if (extreme) return new Plain(shape, a.dtype, mapOutputs(extremeSum(extreme)));
  const quantized = b instanceof PlainWeights && (b.source.format !== 'dense' || b.source.quantize);
  // A kernel may sum codes and offsets apart, and then its terms are as large as the largest weight's.
  const floor = quantized ? 2 * largest(matrix.data) : 0;
  const bound = k * largest(a.data) * (largest(matrix.data) + floor);
  const exact = addsExactly(bound, grainOf(a.data) * grainOf(matrix.data) * grainOf([alpha]));
  const errorOf = (row, column) =>
    Math.abs(alpha) *
    (sumError(k) * dotOfMagnitudes(row, column, floor) + (compute === 'int8' ? int8Error(row, column) : 0));
  const slack = exact && compute !== 'int8' ? undefined : mapOutputs(errorOf);
  const data = mapOutputs((row, column) => alpha * dot(row, column));
  const terms = [c && beta !== 0 && spread(c, shape).map((value) => beta * value), bias && spread(bias, shape)];
  return finish({ shape, dtype: a.dtype, data, slack }, terms.filter(Boolean), activation);
}

export function embedding({ matrix }, ids) {
  const { shape, data } = gather(transpose(matrix), ids);
  const slack = grainOf(matrix.data) ? undefined : spread(8 * EPSILON * largest(matrix.data), shape);
  return new Plain(shape, 'f32', data, slack);
}
