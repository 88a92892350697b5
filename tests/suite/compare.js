// Compares what the package read back with what was expected, and describes calls and differences.
import { PlainCache } from './reference/attention.js';
import { isFloat, Plain, PlainWeights, STORE } from './reference/plain.js';

/** A short form of any argument, for a failure's message. */
export function describe(value) {
  if (value instanceof Plain) {
    const { view, dtype, shape } = value;
    if (!view) return `${dtype}[${shape}]`;
    return `${view.op}(${describe(view.base)}, ${describe(view.argument)})`;
  }
  if (value instanceof PlainWeights) return `weights(${describe(value.source)})`;
  if (value instanceof PlainCache) return `kvCache(${describe(value.options)}) then holding ${value.length}`;
  if (ArrayBuffer.isView(value)) return `${value.constructor.name}(${value.length})`;
  if (Array.isArray(value)) return `[${value.slice(0, 12).map(describe)}${value.length > 12 ? ',…' : ''}]`;
  if (typeof value === 'function')
    return String(value)
      .replace(/^(async )?\(\) =>\s*/, '')
      .replace(/\s+/g, ' ')
      .slice(0, 200);
  if (value?.dispose && value.shape) return `${value.dtype ?? 'weights'}[${value.shape}]`;
  if (value && typeof value === 'object') {
    const entries = Object.entries(value).filter(([, item]) => item !== undefined);
    return `{${entries.map(([key, item]) => `${key}: ${describe(item)}`).join(', ')}}`;
  }
  if (typeof value === 'bigint') return `${value}n`;
  return typeof value === 'string' ? `'${value.slice(0, 60)}'` : String(value);
}

export const describeCall = (op, args) => `${op}(${args.map(describe).join(', ')})`;

/** Whether `got` is what the dtype keeps of some value within `slack` of `wanted`. */
function within(got, wanted, slack, dtype) {
  if (!isFloat(dtype)) return Math.abs(got - wanted) <= slack;
  const store = STORE[dtype];
  if (!Number.isFinite(wanted)) return Object.is(got, wanted);
  return got >= store(wanted - slack) && got <= store(wanted + slack);
}

function coordinates(flat, shape) {
  let rest = flat;
  return shape
    .toReversed()
    .map((extent) => {
      const coordinate = rest % extent;
      rest = Math.floor(rest / extent);
      return coordinate;
    })
    .toReversed();
}

/**
 * Says how `got` differs from `expected`, or returns undefined. `expected.data` may be one number for all elements,
 * and `expected.accepts(got, wanted)` may stand in for `slack`.
 */
export function difference(got, expected) {
  const { shape, dtype, data, slack, accepts } = expected;
  if (got.dtype !== dtype || `${got.shape}` !== `${shape}`)
    return `got ${got.dtype}[${got.shape}], expected ${dtype}[${shape}]`;
  const values = got.data;
  const wrong = [];
  let [count, last] = [0, 0];
  for (let i = 0; i < values.length; i++) {
    const wanted = typeof data === 'number' ? data : data[i];
    if (values[i] === wanted) continue;
    if (accepts ? accepts(values[i], wanted) : within(values[i], wanted, slack?.[i] ?? 0, dtype)) continue;
    last = i;
    if (count++ >= 3) continue;
    const margin = slack?.[i] ? ` ± ${slack[i].toPrecision(2)}` : '';
    wrong.push(`at [${coordinates(i, shape)}] got ${values[i]}, expected ${wanted}${margin}`);
  }
  if (count === 0) return undefined;
  return `${count} of ${values.length} wrong: ${wrong.join('; ')}${count > 3 ? `; last at [${coordinates(last, shape)}]` : ''}`;
}
