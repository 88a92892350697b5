// Reference rope, attention and KV cache.
import { concat, slice, spread } from './layout.js';
import { EPSILON, filled, plain, Plain, range, sumError } from './plain.js';

/** How far an angle of `rope` may be off. */
const ANGLE_ERROR = 1e-3;

export function rope(x, options = {}) {
  const [tokens, headSize] = x.shape.slice(-2);
  const { base = 10000, frequencies, size = headSize, interleaved, offset = 0 } = options;
  const firsts = spread(offset.data?.length === 1 ? offset.data[0] : offset, x.shape.slice(0, -2));
  const [data, slack] = [Float64Array.from(x.data), new Float64Array(x.data.length)];
  for (let row = 0; row * headSize < data.length; row++) {
    const position = firsts[Math.floor(row / tokens)] + (row % tokens);
    for (let pair = 0; pair < size / 2; pair++) {
      const angle = position * (frequencies?.data[pair] ?? base ** ((-2 * pair) / size));
      const i = row * headSize + (interleaved ? 2 * pair : pair);
      const j = i + (interleaved ? 1 : size / 2);
      data[i] = x.data[i] * Math.cos(angle) - x.data[j] * Math.sin(angle);
      data[j] = x.data[i] * Math.sin(angle) + x.data[j] * Math.cos(angle);
      slack[i] = slack[j] = ANGLE_ERROR * Math.hypot(x.data[i], x.data[j]);
    }
  }
  return new Plain(x.shape, x.dtype, data, slack);
}

const slackOf = (x) => new Plain(x.shape, x.dtype, x.slack ?? new Float64Array(x.data.length));
const withSlack = (change, ...xs) => Object.assign(change(...xs), { slack: change(...xs.map(slackOf)).data });

/** Holds its keys and values unrounded, as any other result is. */
export class PlainCache {
  constructor(options) {
    const { batch = 1, heads, headSize, dtype = 'f16' } = options;
    this.options = options;
    this.keys = this.values = filled([batch, heads, 0, headSize], 0, dtype);
  }

  get length() {
    return this.keys.shape[2];
  }

  append(keys, values) {
    const join = (...parts) => concat(parts, { axis: 2 });
    [this.keys, this.values] = [withSlack(join, this.keys, keys), withSlack(join, this.values, values)];
  }

  read() {
    return { keys: this.keys, values: this.values };
  }

  truncate(length) {
    const cut = (x) => slice(x, { axis: 2, end: length });
    [this.keys, this.values] = [withSlack(cut, this.keys), withSlack(cut, this.values)];
  }
}

/** The keys and values that the queries see: turned, and rounded by the cache if there is one. */
function keysAndValues(k, v, { cache, rope: turning }) {
  const turned = turning ? rope(k, { ...turning, offset: cache?.length ?? 0 }) : k;
  if (!cache) return [turned, v];
  cache.append(turned, v);
  return Object.values(cache.read()).map(({ shape, dtype, data }) => plain(shape, dtype, data));
}

/** The scaled product of a query and a key, and how far off it may be. */
function scoreOf(query, key, { scale, softcap, rope: turning }) {
  let [sum, magnitude] = [0, 0];
  for (let i = 0; i < query.length; i++) {
    sum += query[i] * key[i];
    magnitude += Math.abs(query[i] * key[i]);
  }
  // The errors of the angles, and of keeping turned values as f16, have random signs and so mostly cancel.
  const relative = sumError(query.length) + (turning ? (4 * ANGLE_ERROR) / Math.sqrt(query.length) : 0);
  const error = Math.abs(scale) * magnitude * relative;
  if (softcap === undefined) return { score: scale * sum, error };
  return { score: softcap * Math.tanh((scale * sum) / softcap), error: error + 4 * EPSILON * softcap };
}

/** Adds the mean of the seen `value`s, weighted by the softmax of their scores, to `data`, and its error to `slack`. */
function mix(seen, data, slack) {
  const top = seen.reduce((most, { score }) => Math.max(most, score), -Infinity);
  const total = seen.reduce((sum, { score }) => sum + Math.exp(score - top), 0);
  const weightOf = ({ score }) => Math.exp(score - top) / total;
  const errorOf = ({ score, error }) => Math.expm1(Math.min(error + 8 * EPSILON * Math.abs(score), 9));
  const shared = seen.reduce((sum, key) => sum + weightOf(key) * errorOf(key), 1e-5 + sumError(seen.length));
  for (const key of seen) {
    const [weight, error] = [weightOf(key), shared + errorOf(key)];
    for (let i = 0; i < data.length; i++) {
      data[i] += weight * key.value[i];
      slack[i] += weight * error * Math.abs(key.value[i]) + 1e-37;
    }
  }
}

export function attention(q, newKeys, newValues, options = {}) {
  const [k, v] = keysAndValues(newKeys, newValues, options);
  const [[batch, heads, tokens, d], [, kvHeads, keys, dv]] = [q.shape, v.shape];
  const { causal, window = Infinity } = options;
  const scoring = { ...options, scale: Math.fround(options.scale ?? 1 / Math.sqrt(d)) };
  const queries = options.rope ? rope(q, { ...options.rope, offset: keys - tokens }) : q;
  const masks = spread(options.mask ?? 0, [batch, heads, tokens, keys]);
  const rowOf = (values, row, length) => values.subarray(row * length, (row + 1) * length);

  const rows = batch * heads * tokens;
  const [data, slack] = [new Float64Array(rows * dv), new Float64Array(rows * dv)];
  for (const row of range(rows)) {
    const [item, head] = [Math.floor(row / tokens / heads), Math.floor(row / tokens) % heads];
    const firstKey = (item * kvHeads + Math.floor((head * kvHeads) / heads)) * keys;
    const position = (row % tokens) + keys - tokens;
    const [query, mask] = [rowOf(queries.data, row, d), rowOf(masks, row, keys)];
    const seen = range(keys)
      .filter((key) => mask[key] !== -Infinity && (!causal || (key <= position && key > position - window)))
      .map((key) => {
        const { score, error } = scoreOf(query, rowOf(k.data, firstKey + key, d), scoring);
        return { score: score + mask[key], error, value: rowOf(v.data, firstKey + key, dv) };
      });
    mix(seen, rowOf(data, row, dv), rowOf(slack, row, dv));
  }
  return new Plain([batch, heads, tokens, dv], q.dtype, data, slack);
}
