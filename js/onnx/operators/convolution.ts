// Convolutions of floats, and Col2Im.
import * as core from 'webgemm';
import type { Filter, Tensor } from 'webgemm';
import { type Node, operator } from '../graph/node.js';
import { sumOf, total, widened } from '../values/arithmetic.js';
import { channelsFirst, concat, entryOf, expand, padAxis, reshape, take } from '../values/layout.js';
import { along, extentsOf, indicesTo } from '../values/shapes.js';
import { countOf, type Value } from '../values/value.js';
import { alongLine, countAlong, Motion, overImage, type Slide, spanOf, tapsAlong, tapsOf } from './windows.js';

const pairOf = (list: number[] | undefined) =>
  list && (list.length === 1 ? list[0] : extentsOf('a list of steps', list, 2));

type FilterForm = 'plain' | 'transposed' | 'channels-last';

/** The filter, which is packed once if it is a constant of one or two dimensions. */
function filterOf(node: Node, { strides, dilations }: Motion, groups: number, form: FilterForm) {
  const tensorOf = (filter: Value) => (form === 'channels-last' ? channelsFirst(filter.tensor) : filter.tensor);
  const packed = node.packs([1], (resources, constant) => {
    const { value } = constant;
    if ((value.rank !== 3 && value.rank !== 4) || value.count === 0) return undefined;
    const options = {
      transposed: form === 'transposed',
      groups,
      strides: pairOf(strides),
      dilations: pairOf(dilations),
    };
    const pack = () => resources.hold(resources.ctx.scope(() => core.packFilter(tensorOf(value), options)));
    return resources.once(constant, JSON.stringify([form, options]), pack);
  });
  return (given: Value): Tensor | Filter => packed.value ?? tensorOf(given);
}

/** Applies a function of images to each plane of [n, c, depth, height, width]. */
function byPlane(volume: Tensor, apply: (images: Tensor) => Tensor): Tensor {
  const [n, c, depth, height, width] = extentsOf('the input', volume.shape, 5);
  const swapped = (x: Tensor) => core.transpose(x, [0, 2, 1, 3, 4]);
  const images = apply(core.reshape(swapped(volume), [n * depth, c, height, width]));
  return swapped(core.reshape(images, [n, depth, ...images.shape.slice(1)]));
}

const biasedVolume = (x: Tensor, bias: Tensor | undefined) => sumOf(x, bias && core.reshape(bias, along(1, 5)));

interface Channels {
  groups: number;
  bias?: Tensor;
}

/** The sum of a 2-D convolution for each depth of the filter. */
function conv3d(x: Tensor, filter: Tensor, slides: Slide[], { groups, bias }: Channels): Tensor {
  const [depth, options] = [slides[0]!, { groups, ...overImage(slides[1]!, slides[2]!) }];
  const taps = tapsAlong(x, 2, depth, countAlong(x.shape[2]!, depth));
  const terms = taps.map((tap, i) => byPlane(tap, (images) => core.conv2d(images, entryOf(filter, 2, i), options)));
  return biasedVolume(total(terms), bias);
}

export function convolutionOf(
  node: Node,
  form: FilterForm = 'plain',
): (x: Value, filter: Value, bias?: Value) => Tensor {
  const [motion, groups] = [new Motion(node), node.int('group', 1)];
  const packed = filterOf(node, motion, groups, form);
  return (x, given, bias) => {
    const [filter, options] = [packed(given), { groups, bias: bias?.tensor }];
    const slides = motion.slides(x.dims, filter.shape.slice(2));
    if (slides.length === 1) return core.conv1d(x.tensor, filter, { ...options, ...alongLine(slides[0]!) });
    if (slides.length === 2) return core.conv2d(x.tensor, filter, { ...options, ...overImage(slides[0]!, slides[1]!) });
    // No filter of three dimensions is packed.
    return conv3d(widened(x), core.cast(filter as Tensor, 'f32'), slides, options);
  };
}

/** A transposed convolution cuts its padding from the result, and then adds `extra` to the far end. */
type Spread = Slide & { extra: number };

const fullExtentOf = (extent: number, slide: Slide): number => (extent - 1) * slide.stride + spanOf(slide);

/** The padding that gives the result a wanted extent. */
function fitted(motion: Motion, spread: Spread, extent: number, wanted: number): Spread {
  const excess = fullExtentOf(extent, spread) + spread.extra - wanted;
  return { ...motion.padded(spread, Math.max(excess, 0)), extra: spread.extra + Math.max(-excess, 0) };
}

const planeOptions = (y: Spread, x: Spread) => ({ ...overImage(y, x), outputPadding: [y.extra, x.extra] as const });

/** Puts `stride - 1` planes of zeros after each plane. */
function spacedOut(volume: Tensor, stride: number): Tensor {
  const spaced = padAxis(core.reshape(volume, volume.shape.toSpliced(3, 0, 1)), 3, 0, stride - 1);
  return core.reshape(spaced, volume.shape.with(2, volume.shape[2]! * stride));
}

/** Each depth of the filter adds a transposed 2-D convolution to its own planes of the result. */
function convTranspose3d(x: Tensor, filter: Tensor, spreads: Spread[], { groups, bias }: Channels): Tensor {
  const [depth, options] = [spreads[0]!, { groups, ...planeOptions(spreads[1]!, spreads[2]!) }];
  const terms = indicesTo(depth.size).map((i) => {
    const planes = byPlane(x, (images) => core.convTranspose2d(images, entryOf(filter, 2, i), options));
    const offset = i * depth.dilation;
    return padAxis(spacedOut(planes, depth.stride), 2, offset, spanOf(depth) - offset + depth.extra);
  });
  const end = fullExtentOf(x.shape[2]!, depth) - depth.after + depth.extra;
  return biasedVolume(core.slice(total(terms), { axis: 2, start: depth.before, end }), bias);
}

const ConvTranspose = operator([2, 3], (node) => {
  const [motion, groups] = [new Motion(node), node.int('group', 1)];
  const [extras, outputShape] = [node.ints('output_padding'), node.ints('output_shape')];
  const packed = filterOf(node, motion, groups, 'transposed');
  const spreadsOf = (x: Value, sizes: readonly number[]): Spread[] =>
    motion.stated(x.dims, sizes).map((slide, axis) => {
      const [extent, spread] = [x.dims[axis + 2]!, { ...slide, extra: extras?.[axis] ?? 0 }];
      const wanted = outputShape?.at(axis - sizes.length) ?? (motion.same && extent * slide.stride);
      return wanted === undefined ? spread : fitted(motion, spread, extent, wanted);
    });
  return (x, given, bias?: Value) => {
    const [filter, options] = [packed(given), { groups, bias: bias?.tensor }];
    const spreads = spreadsOf(x, filter.shape.slice(2));
    const [first, second] = [spreads[0]!, spreads[1]];
    if (spreads.length === 3) return convTranspose3d(widened(x), widened(given), spreads, options);
    if (second) return core.convTranspose2d(x.tensor, filter, { ...options, ...planeOptions(first, second) });
    return core.convTranspose1d(x.tensor, filter, { ...options, ...alongLine(first), outputPadding: first.extra });
  };
});

/** Each channel has its own filter, and the state holds the samples that the next call will look back on. */
const CausalConvWithState = operator([2, 4], (node) => {
  const dilations = node.int('dilation', 1);
  const activation = node.choice('activation', { none: undefined, silu: 'silu', swish: 'silu' });
  node.gives(node.typeOf(0), node.typeOf(0));
  return (x, filter, bias?: Value, past?: Value) => {
    const [batch, channels, length] = extentsOf('the input', x.dims, 3);
    const held = (filter.dims.at(-1)! - 1) * dilations;
    const all = concat([past ?? expand(x.onHost([], [0]), [batch, channels, held]), x], 2);
    const options = { groups: channels, dilations, activation, bias: bias?.tensor };
    return [length > 0 ? core.conv1d(all.tensor, filter.tensor, options) : x, take(all, 2, length, held)];
  };
});

/** Adds each entry of the columns to the pixel that a window would have read it from. */
const Col2Im = operator(3, (node) => {
  const motion = new Motion(node);
  node.needsOnHost(1, 2);
  return (columns, { list: extents }, { list: sizes }) => {
    const [{ ctx }, [n, depth]] = [columns, extentsOf('the input', columns.dims, 3)];
    const [channels, pixels] = [depth / countOf(sizes), countOf(extents)];
    const places = core.reshape(ctx.arange(0, pixels), [1, 1, ...extents]);
    const slides = motion.slides(places.shape, sizes);
    const counts = slides.map((slide, axis) => countAlong(extents[axis]!, slide));
    // What falls on the padding goes to one more pixel, which is then left out.
    const targets = core.reshape(core.concat(tapsOf(places, slides, counts, pixels)), [1, -1]);
    const rows = reshape(columns, [n * channels, targets.shape[1]!]).tensor;
    const blank = ctx.full([n * channels, pixels + 1], 0, rows.dtype);
    const sums = core.scatterElements(blank, core.broadcastTo(targets, rows.shape), rows, {
      axis: 1,
      reduction: 'add',
    });
    return core.reshape(core.slice(sums, { axis: 1, end: pixels }), [n, channels, ...extents]);
  };
});

export const CONVOLUTION = { Conv: operator([2, 3], convolutionOf), ConvTranspose, CausalConvWithState, Col2Im };
