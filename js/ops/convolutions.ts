// Convolutions of images and of signals, and their packed filters.
import { Call } from '../call.js';
import * as check from '../check.js';
import { WebGemmError } from '../error.js';
import { Handle } from '../handle.js';
import type { Runtime } from '../runtime.js';
import type { Activation, Filter, Padding, Padding1d, Pair, PerChannel, Shape, Tensor } from '../types.js';
import { activationCode, integerResultType } from './epilogue.js';
import { type Axes, motionOf, perAxis } from './motion.js';

class FilterHandle extends Handle implements Filter {
  readonly shape: Shape;
  readonly #shape: Shape;
  readonly #packing: string;

  constructor(runtime: Runtime, id: number, shape: Shape, packing: string) {
    super(runtime, id);
    this.shape = this.#shape = shape;
    this.#packing = packing;
  }

  get [Symbol.toStringTag](): string {
    return 'Filter';
  }

  /** The filter's own shape, if it was packed for `packing`. */
  static shapeFor(filter: FilterHandle, packing: string): Shape {
    if (filter.#packing === packing) return filter.#shape;
    throw new WebGemmError('invalid-argument', `filter was packed for ${filter.#packing}, but this is ${packing}`);
  }
}

/** All that the packed form of a filter may depend on, in words. */
function describePacking(transposed: boolean, motion: Float64Array, groups: number): string {
  const axes = motion[0]!;
  const [strides, dilations] = [7, 9].map((end) => motion.subarray(end - axes, end).join(' × '));
  return `conv${transposed ? 'Transpose' : ''}${axes}d with strides ${strides}, dilations ${dilations} and groups ${groups}`;
}

const groupsOf = (given: { groups?: unknown }): number => check.optional(check.integer, 'groups', given.groups) ?? 1;

/**
 * A copy of a constant filter in the form that this back end reads the fastest. One of three axes is for the 1-D
 * convolutions. Only a convolution with these same options takes it. Filters are never scoped.
 */
export function packFilter(
  filter: Tensor,
  options?: { transposed?: boolean; strides?: Pair; dilations?: Pair; groups?: number },
): Filter {
  const call = new Call('packFilter', 'filter', filter);
  call.runtime.refuseInBody('packFilter()');
  const given = check.options(options, ['transposed', 'strides', 'dilations', 'groups']);
  const transposed = check.optional(check.boolean, 'transposed', given.transposed) ?? false;
  const source = call.tensor('filter', filter);
  const shape = Object.freeze(call.runtime.describe(source)[1]);
  const [motion, groups] = [motionOf(shape.length === 3 ? 1 : 2, given), groupsOf(given)];
  const id = call.confirm().call('packFilter', source, motion, groups, transposed);
  call.label(shape);
  return new FilterHandle(call.runtime, id, shape, describePacking(transposed, motion, groups));
}

const SHARED_OPTIONS = ['padding', 'strides', 'dilations', 'groups', 'bias'] as const;

function convolve(name: string, axes: Axes, transposed: boolean, x: Tensor, filter: unknown, options: unknown): Tensor {
  const call = new Call(name, 'x', x);
  const given = check.options(options, [...SHARED_OPTIONS, transposed ? 'outputPadding' : 'c', 'activation']);
  const isPacked = Handle.is(filter) && filter instanceof FilterHandle;
  const id = call.tensor('x', x);
  const filterId = isPacked ? call.handle('filter', filter) : call.tensor('filter', filter, 'a Tensor or a Filter');
  const [motion, groups, { outputPadding = 0 }] = [motionOf(axes, given), groupsOf(given), given];
  const packedFrom = isPacked ? FilterHandle.shapeFor(filter, describePacking(transposed, motion, groups)) : [];
  return call.make(
    'convolve',
    id,
    filterId,
    motion,
    groups,
    call.optional('c', given.c),
    call.optional('bias', given.bias),
    activationCode(given.activation),
    Float64Array.from(packedFrom),
    Float64Array.from(transposed ? perAxis(axes, 'outputPadding', outputPadding, 0) : []),
  );
}

/** The options of every float convolution. `Step` is a number for each axis, and `Margins` those around each. */
export interface ConvolutionOptions<Step, Margins> {
  padding?: Margins;
  strides?: Step;
  dilations?: Step;
  groups?: number;
  /** One value for each output channel. */
  bias?: Tensor;
  activation?: Activation;
}

/**
 * Cross-correlates an NCHW image with an OIHW filter. The result has x's dtype. `c` broadcasts to it, and is added before
 * the activation, as a residual connection is.
 */
export function conv2d(
  x: Tensor,
  filter: Tensor | Filter,
  options?: ConvolutionOptions<Pair, Padding> & { c?: Tensor },
): Tensor {
  return convolve('conv2d', 2, false, x, filter, options);
}

/** As `conv2d`, for a signal of [N, C, L] and a filter of [O, C / groups, k]. */
export function conv1d(
  x: Tensor,
  filter: Tensor | Filter,
  options?: ConvolutionOptions<number, Padding1d> & { c?: Tensor },
): Tensor {
  return convolve('conv1d', 1, false, x, filter, options);
}

/**
 * The transpose of `conv2d`, with a filter of [C, O / groups, height, width], as in PyTorch and ONNX. `padding` is cut
 * from the result, and `outputPadding` is added to its bottom and right.
 */
export function convTranspose2d(
  x: Tensor,
  filter: Tensor | Filter,
  options?: ConvolutionOptions<Pair, Padding> & { outputPadding?: Pair },
): Tensor {
  return convolve('convTranspose2d', 2, true, x, filter, options);
}

/** As `convTranspose2d`, for a signal of [N, C, L] and a filter of [C, O / groups, k]. */
export function convTranspose1d(
  x: Tensor,
  filter: Tensor | Filter,
  options?: ConvolutionOptions<number, Padding1d> & { outputPadding?: number },
): Tensor {
  return convolve('convTranspose1d', 1, true, x, filter, options);
}

const requantizeMode = check.oneOf('float');

/**
 * `conv2d` of (x - xZeroPoint) with (filter - filterZeroPoint), exact in i32, for u8 or i8 on either side. Padding counts
 * as the zero point. Then, as in `matmulInteger`: bias, requantize, and a saturating cast to `dtype`.
 */
export function conv2dInteger(
  x: Tensor,
  filter: Tensor,
  options?: Omit<ConvolutionOptions<Pair, Padding>, 'activation'> & {
    /** One value of x's dtype. */
    xZeroPoint?: number | Tensor;
    /** One value of the filter's dtype, or one for each output channel. */
    filterZeroPoint?: PerChannel;
    /** As in ONNX's QLinearConv. `scale` is one value, or one for each output channel. */
    requantize?: { mode: 'float'; scale: PerChannel; zeroPoint?: number };
    /** 'i32' by default. */
    dtype?: 'i32' | 'i16' | 'i8' | 'u8' | 'f32';
  },
): Tensor {
  const call = new Call('conv2dInteger', 'x', x);
  const given = check.options(options, [...SHARED_OPTIONS, 'xZeroPoint', 'filterZeroPoint', 'requantize', 'dtype']);
  const { xZeroPoint = 0, filterZeroPoint = 0, requantize } = given;
  const ids = [call.tensor('x', x), call.tensor('filter', filter)] as const;
  const pairs = [...call.value('xZeroPoint', xZeroPoint), ...call.value('filterZeroPoint', filterZeroPoint)];
  pairs.push(call.optional('bias', given.bias) ?? -1, 0);
  const { mode, scale, zeroPoint = 0 } = check.options(requantize, ['mode', 'scale', 'zeroPoint'], 'requantize');
  if (requantize !== undefined) {
    requantizeMode('requantize.mode', mode);
    pairs.push(...call.value('requantize.scale', scale));
  }
  return call.make(
    'conv2dInteger',
    ...ids,
    motionOf(2, given),
    groupsOf(given),
    Float64Array.from(pairs),
    check.integer('requantize.zeroPoint', zeroPoint),
    check.optional(integerResultType, 'dtype', given.dtype) ?? 'i32',
  );
}
