// Pooling and resizing.
import { COORDINATES, INTERPOLATIONS, ROUNDINGS } from '#codes';
import { Call } from '../call.js';
import * as check from '../check.js';
import type { Interpolation, Padding, Padding1d, Pair, Shape, Tensor } from '../types.js';
import { type Axes, motionOf, perAxis } from './motion.js';

/** The options of all pooling. `Step` is a number for each axis, and `Margins` those around each. */
export interface PoolOptions<Step, Margins> {
  window: Step;
  /** The window by default. */
  strides?: Step;
  padding?: Margins;
  dilations?: Step;
  /** Rounds the result's extents up, as PyTorch does: the last window may overhang, but never starts after x ends. */
  ceil?: boolean;
}

const POOL_OPTIONS = ['window', 'strides', 'padding', 'dilations', 'ceil'] as const;

function pool(kind: 'max' | 'avg', axes: Axes, x: Tensor, options: unknown): Tensor {
  const call = new Call(`${kind}Pool${axes}d`, 'x', x);
  const given = check.options(options, kind === 'max' ? POOL_OPTIONS : [...POOL_OPTIONS, 'countPadding']);
  const { window, strides = window, padding, dilations, ceil = false, countPadding = false } = given;
  const [height, width] = perAxis(axes, 'window', window, 1);
  return call.make(
    'pool',
    call.tensor('x', x),
    height!,
    width!,
    motionOf(axes, { padding, strides, dilations }),
    check.boolean('ceil', ceil),
    kind === 'max' ? undefined : check.boolean('countPadding', countPadding),
  );
}

/** The greatest value in each window of a float NCHW image. Padding never wins. */
export function maxPool2d(x: Tensor, options: PoolOptions<Pair, Padding>): Tensor {
  return pool('max', 2, x, options);
}

/** As `maxPool2d`, for a signal of [N, C, L]. */
export function maxPool1d(x: Tensor, options: PoolOptions<number, Padding1d>): Tensor {
  return pool('max', 1, x, options);
}

/** The mean of each window of a float NCHW image. With `countPadding`, the padding counts as zeros. */
export function avgPool2d(x: Tensor, options: PoolOptions<Pair, Padding> & { countPadding?: boolean }): Tensor {
  return pool('avg', 2, x, options);
}

/** As `avgPool2d`, for a signal of [N, C, L]. */
export function avgPool1d(x: Tensor, options: PoolOptions<number, Padding1d> & { countPadding?: boolean }): Tensor {
  return pool('avg', 1, x, options);
}

const RESIZE_OPTIONS = ['mode', 'coordinates', 'rounding', 'scales', 'cubicA', 'excludeOutside', 'antialias'] as const;
const finiteNumbers: check.Check<Float64Array> = (name, value) =>
  check.list(name, value, check.finite, 'an array of numbers', check.MAX_AXES);

/**
 * ONNX's Resize, to a `shape` of x's rank. 'nearest' keeps any dtype. The other modes keep a float's, and give f32 for
 * integers. An option that the mode has no use for is refused.
 */
export function resize(
  x: Tensor,
  shape: Shape,
  options?: {
    /** 'linear' by default. */
    mode?: Interpolation;
    /** How a position of the result is found in x. 'half-pixel' by default. */
    coordinates?: 'half-pixel' | 'half-pixel-symmetric' | 'pytorch-half-pixel' | 'align-corners' | 'asymmetric';
    /** For 'nearest'. 'half-down' by default. */
    rounding?: 'half-down' | 'half-up' | 'floor' | 'ceil';
    /** One for each axis, which positions are divided by. By default each is the new extent over the old. */
    scales?: readonly number[];
    /** For 'cubic'. -0.75 by default. */
    cubicA?: number;
    /** Gives no weight to what lies beyond x, which otherwise repeats its edges. */
    excludeOutside?: boolean;
    /** Widens the filter along an axis that shrinks, so that every element counts. */
    antialias?: boolean;
  },
): Tensor {
  const [call, given] = [new Call('resize', 'x', x), check.options(options, RESIZE_OPTIONS)];
  const { mode = 'linear', coordinates = 'half-pixel', rounding = 'half-down', cubicA = -0.75 } = given;
  const { excludeOutside = false, antialias = false } = given;
  const [code, reason] = [check.codeIn(INTERPOLATIONS, 'mode', mode), `mode is ${check.show(mode)}`];
  if (mode !== 'cubic') check.absent('cubicA', given.cubicA, reason);
  if (mode !== 'nearest') check.absent('rounding', given.rounding, reason);
  else if (antialias || excludeOutside) check.absent(antialias ? 'antialias' : 'excludeOutside', true, reason);
  return call.make(
    'resize',
    call.tensor('x', x),
    check.integers('shape', shape),
    code,
    check.codeIn(COORDINATES, 'coordinates', coordinates),
    check.codeIn(ROUNDINGS, 'rounding', rounding),
    check.optional(finiteNumbers, 'scales', given.scales),
    check.finite('cubicA', cubicA),
    check.boolean('excludeOutside', excludeOutside),
    check.boolean('antialias', antialias),
  );
}
