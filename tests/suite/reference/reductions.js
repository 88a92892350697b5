// Reference reductions, and the operations that work along rows: cumsum, topK, softmax and the norms.
import { axisOf, spread, transpose } from './layout.js';
import { addsExactly, EPSILON, grainOf, isFloat, largest, plain, Plain, range, sizeOf, sumError } from './plain.js';

/** Splits a tensor of `shape` into rows along `axis` (a number, a list, or undefined for all), and joins them again. */
export function rowsAlong(shape, axis) {
  const axes = range(shape.length);
  const named = [axis ?? axes].flat().map((one) => axisOf(one, shape.length));
  const [kept, reduced] = [axes.filter((one) => !named.includes(one)), axes.filter((one) => named.includes(one))];
  const order = [...kept, ...reduced];
  const [outer, inner] = [kept, reduced].map((some) => some.map((one) => shape[one]));
  return {
    reducedShape: (keepDims) => (keepDims ? shape.map((extent, one) => (named.includes(one) ? 1 : extent)) : outer),
    split(values) {
      const [{ data }, length] = [transpose(new Plain(shape, 'f32', values), order), sizeOf(inner)];
      return range(sizeOf(outer)).map((row) => data.subarray(row * length, (row + 1) * length));
    },
    join(rows, dtype, rowShape = inner) {
      const data = new Float64Array(rows.length * sizeOf(rowShape));
      rows.forEach((row, index) => data.set(row, index * row.length));
      const joined = transpose(
        new Plain([...outer, ...rowShape], dtype, data),
        axes.map((one) => order.indexOf(one)),
      );
      return new Plain(joined.shape, dtype, joined.data);
    },
  };
}

const total = (row) => row.reduce((sum, value) => sum + value, 0);
const highest = (row) => row.reduce((most, value) => Math.max(most, value), -Infinity);
const squares = (row) => row.map((value) => value * value);

/** A fold gives a row's value and its slack. */
function summed(terms) {
  const magnitude = total(terms.map(Math.abs));
  return [total(terms), addsExactly(magnitude, grainOf(terms)) ? 0 : magnitude * sumError(terms.length)];
}

const FLOAT_FOLDS = {
  sum: summed,
  l1: (row) => summed(row.map(Math.abs)),
  sumSquare: (row) => summed(squares(row)),
  max: (row) => [highest(row), 0],
  min: (row) => [-highest(row.map((value) => -value)), 0],
  maxAbs: (row) => [largest(row), 0],
  prod(row) {
    const product = row.reduce((so, value) => so * value, 1);
    return [product, Math.abs(product) * row.length * EPSILON];
  },
  mean(row) {
    const [sum, slack] = summed(row);
    return [sum / row.length, (slack + 6 * EPSILON * Math.abs(sum)) / row.length];
  },
  l2(row) {
    const norm = Math.sqrt(total(squares(row)));
    return [norm, norm * (sumError(row.length) + 6 * EPSILON)];
  },
  logSumExp(row) {
    const top = highest(row);
    const value = Number.isFinite(top) ? top + Math.log(total(row.map((x) => Math.exp(x - top)))) : top;
    return [value, 1e-5 + sumError(row.length) + 8 * EPSILON * Math.abs(value)];
  },
};

/** These wrap at 32 bits at every step, since float64 would lose the low bits. */
const INTEGER_FOLDS = {
  sum: (row) => row.reduce((sum, value) => (sum + value) | 0, 0),
  l1: (row) => row.reduce((sum, value) => (sum + Math.abs(value)) | 0, 0),
  sumSquare: (row) => row.reduce((sum, value) => (sum + Math.imul(value, value)) | 0, 0),
  prod: (row) => row.reduce((product, value) => Math.imul(product, value), 1),
};

function reduction(name) {
  return (x, { axis, keepDims } = {}) => {
    const along = rowsAlong(x.shape, axis);
    const [rows, shape] = [along.split(x.data), along.reducedShape(keepDims)];
    if (isFloat(x.dtype)) {
      const folds = rows.map(FLOAT_FOLDS[name]);
      return new Plain(shape, x.dtype, ...[0, 1].map((part) => Float64Array.from(folds, (fold) => fold[part])));
    }
    const dtype = x.dtype === 'u32' || name === 'max' || name === 'min' ? x.dtype : 'i32';
    return plain(shape, dtype, rows.map(INTEGER_FOLDS[name] ?? ((row) => FLOAT_FOLDS[name](row)[0])));
  };
}

export const REDUCTIONS = Object.fromEntries(Object.keys(FLOAT_FOLDS).map((name) => [name, reduction(name)]));

/** The running totals of a row, each without its own term if `exclusive`. */
function runningTotals(row, add, { exclusive, reverse }) {
  const totals = new Float64Array(row.length);
  for (let step = 0, sum = 0; step < row.length; step++) {
    const i = reverse ? row.length - 1 - step : step;
    totals[i] = exclusive ? sum : add(sum, row[i]);
    sum = add(sum, row[i]);
  }
  return totals;
}

export function cumsum(x, { axis = -1, ...direction } = {}) {
  const along = rowsAlong(x.shape, axis);
  const scan = (add) =>
    along.join(
      along.split(x.data).map((row) => runningTotals(row, add, direction)),
      x.dtype,
    ).data;
  if (!isFloat(x.dtype))
    return plain(
      x.shape,
      x.dtype === 'u32' ? 'u32' : 'i32',
      scan((sum, value) => (sum + value) | 0),
    );
  const [grain, error] = [grainOf(x.data), sumError(x.shape.at(axis))];
  const magnitudes = scan((sum, value) => sum + Math.abs(value));
  const slack = magnitudes.map((magnitude) => (addsExactly(magnitude, grain) ? 0 : magnitude * error));
  return new Plain(
    x.shape,
    x.dtype,
    scan((sum, value) => sum + value),
    slack,
  );
}

function truth(test) {
  return (x, { axis, keepDims } = {}) => {
    const along = rowsAlong(x.shape, axis);
    const answers = along.split(x.data).map((row) => Number(row[test]((value) => value !== 0)));
    return plain(along.reducedShape(keepDims), 'u8', answers);
  };
}
export const any = truth('some');
export const all = truth('every');

/** Whether `a` strictly beats `b`. NaN beats every number. */
const beats = (a, b, sign) => (Number.isNaN(a) ? !Number.isNaN(b) : sign * a > sign * b);

function argBest(sign) {
  return (x, { axis, keepDims } = {}) => {
    const along = rowsAlong(x.shape, axis);
    const bestOf = (row) => row.reduce((best, value, index) => (beats(value, row[best], sign) ? index : best), 0);
    return plain(along.reducedShape(keepDims), 'i32', along.split(x.data).map(bestOf));
  };
}
export const argmax = argBest(1);
export const argmin = argBest(-1);

export function topK(x, k, { axis = -1, largest: wantsLargest = true } = {}) {
  const [along, sign] = [rowsAlong(x.shape, axis), wantsLargest ? 1 : -1];
  const rows = along.split(x.data);
  const ranks = rows.map((row) =>
    range(row.length)
      .toSorted((i, j) => beats(row[j], row[i], sign) - beats(row[i], row[j], sign))
      .slice(0, k),
  );
  const values = ranks.map((rank, row) => rank.map((index) => rows[row][index]));
  return { values: along.join(values, x.dtype, [k]), indices: along.join(ranks, 'i32', [k]) };
}

export function softmax(x, { axis = -1, scale = 1, mask = 0 } = {}) {
  const [along, masks] = [rowsAlong(x.shape, axis), spread(mask, x.shape)];
  const logits = x.data.map((value, i) => Math.fround(scale) * value + masks[i]);
  const rows = along.split(logits).map((row) => {
    const top = highest(row);
    if (top === -Infinity) return row.map(() => 0);
    const weights = row.map((value) => Math.exp(value - top));
    const sum = total(weights);
    return weights.map((weight) => weight / sum);
  });
  const result = along.join(rows, x.dtype);
  const error = 1e-5 + sumError(x.shape.at(axis));
  result.slack = result.data.map((value, i) => value && value * (error + 8 * EPSILON * Math.abs(logits[i])) + 1e-37);
  return result;
}

export function logSoftmax(x, { axis = -1 } = {}) {
  const along = rowsAlong(x.shape, axis);
  const rows = along.split(x.data).map((row) => {
    const top = highest(row);
    if (top === -Infinity) return row;
    const logSum = Math.log(total(row.map((value) => Math.exp(value - top))));
    return row.map((value) => value - top - logSum);
  });
  const result = along.join(rows, x.dtype);
  result.slack = result.data.map((value) => 4 * EPSILON * Math.abs(value) + 1e-6 + sumError(x.shape.at(axis)));
  return result;
}

export function normalize(x, { axis = -1, p = 2, epsilon = 1e-12 } = {}) {
  const along = rowsAlong(x.shape, axis);
  const rows = along.split(x.data).map((row) => {
    const length = total(row.map((value) => Math.abs(value) ** p)) ** (1 / p);
    return row.map((value) => value / Math.max(length, epsilon));
  });
  const result = along.join(rows, x.dtype);
  result.slack = result.data.map((value) => Math.abs(value) * (1e-6 + sumError(rows[0].length)));
  return result;
}

function norm(centres) {
  return (x, { axis = -1, scale = 1, bias = 0, epsilon = 1e-5 } = {}) => {
    const along = rowsAlong(x.shape, axis);
    const rows = along.split(x.data).map((row) => {
      const mean = centres ? total(row) / row.length : 0;
      const deviation = Math.sqrt(total(row.map((value) => (value - mean) ** 2)) / row.length + epsilon);
      const values = row.map((value) => (value - mean) / deviation);
      // The f32 mean is off by a few roundings of the inputs, which counts when they lie far from 0.
      const meanError = centres ? (8 * EPSILON * largest(row)) / deviation : 0;
      return { values, errors: values.map((value) => meanError + Math.abs(value) * (2e-6 + sumError(row.length))) };
    });
    const [values, errors] = ['values', 'errors'].map(
      (part) =>
        along.join(
          rows.map((row) => row[part]),
          x.dtype,
        ).data,
    );
    const [scales, biases] = [spread(scale, x.shape), spread(bias, x.shape)];
    const data = values.map((value, i) => value * scales[i] + biases[i]);
    const slack = errors.map((error, i) => error * Math.abs(scales[i]) + 2 * EPSILON * Math.abs(biases[i]));
    return new Plain(x.shape, x.dtype, data, slack);
  };
}
export const layerNorm = norm(true);
export const rmsNorm = norm(false);
