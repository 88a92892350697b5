// How a window moves over the axes after the first two, as convolutions and pooling state it.
import * as core from 'webgemm';
import type { Shape, Tensor } from 'webgemm';
import { show } from '../../check.js';
import type { Node } from '../graph/node.js';
import { padAxis } from '../values/layout.js';
import { indicesTo, mismatch } from '../values/shapes.js';

/** Along one axis. */
export interface Slide {
  size: number;
  stride: number;
  dilation: number;
  before: number;
  after: number;
}

export const spanOf = ({ size, dilation }: Slide): number => (size - 1) * dilation + 1;

/** How many windows fit along an axis. */
export const countAlong = (extent: number, slide: Slide): number =>
  Math.floor((slide.before + extent + slide.after - spanOf(slide)) / slide.stride) + 1;

/** For each place in a window along `axis`, what `count` windows see there. Beyond the ends that is `fill`. */
export function tapsAlong(x: Tensor, axis: number, slide: Slide, count: number, fill = 0): Tensor[] {
  const { size, stride, dilation, before } = slide;
  const reach = (count - 1) * stride + 1;
  const padded = padAxis(x, axis, before, Math.max(reach + spanOf(slide) - 1 - before - x.shape[axis]!, 0), fill);
  return indicesTo(size).map((i) =>
    core.slice(padded, { axis, start: i * dilation, end: i * dilation + reach, step: stride }),
  );
}

/** The same for all the axes after the first two, in row-major order. */
export const tapsOf = (x: Tensor, slides: Slide[], counts: Shape, fill = 0): Tensor[] =>
  slides.reduce((taps, slide, i) => taps.flatMap((tap) => tapsAlong(tap, i + 2, slide, counts[i]!, fill)), [x]);

export class Motion {
  readonly strides: number[] | undefined;
  readonly dilations: number[] | undefined;
  readonly kernelShape: number[] | undefined;
  /** Which end of an axis takes the odd one, if the padding is to keep its extent. */
  readonly same: 'upper' | 'lower' | undefined;
  readonly #pads: number[] | undefined;

  constructor(node: Node) {
    this.strides = node.ints('strides');
    this.dilations = node.ints('dilations');
    this.kernelShape = node.ints('kernel_shape');
    this.same = node.choice('auto_pad', {
      NOTSET: undefined,
      '': undefined,
      VALID: undefined,
      SAME_UPPER: 'upper',
      SAME_LOWER: 'lower',
    });
    const pads = node.ints('pads');
    this.#pads = node.string('auto_pad') === 'VALID' ? undefined : pads;
  }

  /** Shares out an axis's padding between its ends. */
  padded(slide: Slide, total: number): Slide {
    const before = this.same === 'upper' ? Math.floor(total / 2) : total - Math.floor(total / 2);
    return { ...slide, before, after: total - before };
  }

  /** With the stated padding. `dims` is the input's whole shape. */
  stated(dims: Shape, sizes: readonly number[]): Slide[] {
    const rank = sizes.length;
    if (dims.length !== rank + 2 || rank < 1 || rank > 3) {
      throw mismatch(
        `the input has shape ${show(dims)} and the window ${show(sizes)}, but it may have 1 to 3 axes, two fewer`,
      );
    }
    return sizes.map((size, axis) => ({
      size,
      stride: this.strides?.[axis] ?? 1,
      dilation: this.dilations?.[axis] ?? 1,
      before: this.#pads?.[axis] ?? 0,
      after: this.#pads?.[axis + rank] ?? 0,
    }));
  }

  slides(dims: Shape, sizes: readonly number[]): Slide[] {
    return this.stated(dims, sizes).map((slide, axis) => {
      const extent = dims[axis + 2]!;
      const reach = (Math.ceil(extent / slide.stride) - 1) * slide.stride + spanOf(slide);
      return this.same ? this.padded(slide, Math.max(0, reach - extent)) : slide;
    });
  }
}

export const STILL: Slide = { size: 1, stride: 1, dilation: 1, before: 0, after: 0 };

/** The core's options, for one axis. */
export const alongLine = ({ stride, dilation, before, after }: Slide) =>
  ({ strides: stride, dilations: dilation, padding: [before, after] }) as const;

/** The core's options, for two axes. */
export const overImage = (y: Slide, x: Slide) =>
  ({
    strides: [y.stride, x.stride],
    dilations: [y.dilation, x.dilation],
    padding: [y.before, y.after, x.before, x.after],
  }) as const;
