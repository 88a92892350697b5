// Views, and the operations that move elements.
import { PAD_MODES } from '#codes';
import { type HostArray, typedArray } from '../arrays.js';
import { Call } from '../call.js';
import * as check from '../check.js';
import type { Indices, Shape, Tensor, Weights } from '../types.js';

/** A view under another shape, one extent of which may be -1. It copies only if x's strides force it to. */
export function reshape(x: Tensor, shape: Shape): Tensor {
  const call = new Call('reshape', 'x', x);
  return call.make('reshape', call.tensor('x', x), check.integers('shape', shape));
}

/** A view whose axis i is x's axis `permutation[i]`. Without a permutation, the axes are reversed. */
export function transpose(x: Tensor, permutation?: readonly number[]): Tensor {
  const call = new Call('transpose', 'x', x);
  return call.make('transpose', call.tensor('x', x), check.optional(check.integers, 'permutation', permutation));
}

const bound: check.Check<number> = (name, value) =>
  value === Infinity || value === -Infinity ? value : check.integer(name, value);

/**
 * Python's slice of an axis, the first by default. With a positive `step` it is a view. With a negative one it is a copy,
 * which by default runs from the end to the start.
 */
export function slice(x: Tensor, options: { axis?: number; start?: number; end?: number; step?: number }): Tensor {
  const [call, given] = [new Call('slice', 'x', x), check.options(options, ['axis', 'start', 'end', 'step'])];
  const step = check.optional(check.integer, 'step', given.step) ?? 1;
  const far = step < 0 ? -Infinity : Infinity;
  const { axis = 0, start = -far, end = far } = given;
  const id = call.tensor('x', x);
  return call.make('slice', id, check.integer('axis', axis), bound('start', start), bound('end', end), step);
}

/**
 * x with one [before, after] of `pads` around each axis. They hold `value`, 0 by default, or else x's own elements:
 * mirrored about the end ones, those end ones, or the ones from the other end.
 */
export function pad(
  x: Tensor,
  pads: readonly (readonly [before: number, after: number])[],
  options?: { mode?: 'constant' | 'reflect' | 'edge' | 'wrap'; value?: number },
): Tensor {
  const [call, { mode = 'constant', value }] = [new Call('pad', 'x', x), check.options(options, ['mode', 'value'])];
  const amounts: number[] = [];
  const addPair = (name: string, pair: unknown) => amounts.push(...check.pair(name, pair, '[before, after]'));
  check.list('pads', pads, addPair, 'an array of [before, after]', check.MAX_AXES);
  const code = check.codeIn(PAD_MODES, 'mode', mode);
  if (mode !== 'constant') check.absent('value', value, `mode is '${mode}'`);
  const filling = check.optional(check.number, 'value', value) ?? 0;
  return call.make('pad', call.tensor('x', x), Float64Array.from(amounts), code, filling);
}

/** A view that repeats x to fill `shape`. */
export function broadcastTo(x: Tensor, shape: Shape): Tensor {
  const call = new Call('broadcastTo', 'x', x);
  return call.make('broadcastTo', call.tensor('x', x), check.integers('shape', shape));
}

const axisOf = (options: unknown): number =>
  check.optional(check.integer, 'axis', check.options(options, ['axis']).axis) ?? 0;

/** Joins tensors of one dtype along an axis, the first by default. */
export function concat(xs: readonly Tensor[], options?: { axis?: number }): Tensor {
  if (!Array.isArray(xs) || xs.length === 0) throw check.invalid('xs', xs, 'an array of at least one Tensor');
  const call = new Call('concat', 'xs[0]', xs[0]);
  return call.make(
    'concat',
    check.list('xs', xs, (name, x) => call.tensor(name, x), 'an array'),
    axisOf(options),
  );
}

const INDEX_ARRAYS = ['Int32Array', 'Uint32Array', 'Int16Array', 'Int8Array', 'Uint8Array', 'BigInt64Array'];
const EXPECTED_INDICES = `a Tensor, an array of integers, or one of ${INDEX_ARRAYS.join(', ')}`;

/** Indices as Rust takes them: a tensor's handle, unless numbers follow. */
function tensorOrNumbers(call: Call, name: string, value: unknown): [handle: number, numbers: HostArray | undefined] {
  if (Array.isArray(value)) return [0, typedArray(name, check.list(name, value, check.integer, EXPECTED_INDICES))];
  if (INDEX_ARRAYS.includes(check.tagOf(value))) return [0, typedArray(name, value)];
  return [call.tensor(name, value, EXPECTED_INDICES), undefined];
}

/**
 * NumPy's take along an axis, the first by default, with numbers or an i32 or u32 tensor. A negative index counts from the end.
 * One that is out of range throws if it is given as a number, and is clamped if it is in a tensor.
 */
export function gather(x: Tensor, indices: Indices, options?: { axis?: number }): Tensor {
  const call = new Call('gather', 'x', x);
  return call.make('gather', call.tensor('x', x), axisOf(options), ...tensorOrNumbers(call, 'indices', indices));
}

/**
 * ONNX's GatherElements, or NumPy's take_along_axis: each of `indices` picks an element of x along an axis, the first by
 * default, at its own place on the others. The result has their shape. They are i32 or u32, and are read as in `gather`.
 */
export function gatherElements(x: Tensor, indices: Tensor, options?: { axis?: number }): Tensor {
  const call = new Call('gatherElements', 'x', x);
  return call.make('gatherElements', call.tensor('x', x), call.tensor('indices', indices), axisOf(options));
}

const scatterReduction = check.oneOf('none', 'add');

/**
 * ONNX's ScatterElements: x, with each of `updates` put where `gatherElements` would find it. Of updates with one index
 * the last wins, or with 'add' all are added to x.
 */
export function scatterElements(
  x: Tensor,
  indices: Tensor,
  updates: Tensor,
  options?: { axis?: number; reduction?: 'none' | 'add' },
): Tensor {
  const [call, { axis = 0, reduction = 'none' }] = [
    new Call('scatterElements', 'x', x),
    check.options(options, ['axis', 'reduction']),
  ];
  return call.make(
    'scatterElements',
    call.tensor('x', x),
    call.tensor('indices', indices),
    call.tensor('updates', updates),
    check.integer('axis', axis),
    scatterReduction('reduction', reduction) === 'add',
  );
}

/**
 * The columns `ids` of the weights, as f32 of shape [...ids.shape, k], for a model whose output layer shares its
 * embedding table. Indices are as in `gather`.
 */
export function embedding(weights: Weights, ids: Indices): Tensor {
  const call = new Call('embedding', 'weights', weights, 'Weights');
  return call.make('embedding', call.tensorOrWeights('weights', weights), ...tensorOrNumbers(call, 'ids', ids));
}
