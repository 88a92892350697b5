// Convolutions of floats.
import * as core from 'webgemm';
import type { Filter, Tensor } from 'webgemm';
import { type Node, operator } from '../graph/node.js';
import { take } from '../values/layout.js';
import { indicesTo } from '../values/shapes.js';
import type { Value } from '../values/value.js';
import { alongLine, Motion, overImage, type Slide, spanOf } from './windows.js';

/** The filter, which is packed once if it is a constant of one or two dimensions. */
function filterOf(node: Node, { strides, dilations }: Motion, groups: number, transposed: boolean) {
  const packed = node.packs([1], (resources, constant) => {
    const { value } = constant;
    if ((value.rank !== 3 && value.rank !== 4) || value.count === 0) return undefined;
    const pair = (list: number[] | undefined) =>
      list?.length === 1 ? list[0] : (list as [number, number] | undefined);
    const options = { transposed, groups, strides: pair(strides), dilations: pair(dilations) };
    const pack = () => resources.hold(resources.ctx.scope(() => core.packFilter(value.tensor, options)));
    return resources.once(constant, JSON.stringify(options), pack);
  });
  return (given: Value): Tensor | Filter => packed.value ?? given.tensor;
}

/** The sum of a 2-D convolution for each depth of the filter, with the depths of the result as a batch. */
function conv3d(x: Value, filter: Tensor, slides: Slide[], options: { groups: number; bias?: Tensor }): Tensor {
  const [depth, y, across] = slides as [Slide, Slide, Slide];
  const pads = x.dims.map((_, axis): [number, number] => (axis === 2 ? [depth.before, depth.after] : [0, 0]));
  const padded = x.onDevice(core.transpose(core.pad(x.tensor, pads), [0, 2, 1, 3, 4]));
  const count = Math.floor((padded.dims[1]! - spanOf(depth)) / depth.stride) + 1;
  const addTap = (c: Tensor | undefined, tap: number) => {
    const images = take(padded, 1, tap * depth.dilation, count, depth.stride).tensor;
    const plane = core.reshape(core.slice(filter, { axis: 2, start: tap, end: tap + 1 }), filter.shape.toSpliced(2, 1));
    const batch = core.reshape(images, [x.dims[0]! * count, ...images.shape.slice(2)]);
    return core.conv2d(batch, plane, {
      ...overImage(y, across),
      groups: options.groups,
      c,
      bias: c ? undefined : options.bias,
    });
  };
  const sum = indicesTo(depth.size).reduce(addTap, undefined)!;
  return core.transpose(core.reshape(sum, [x.dims[0]!, count, ...sum.shape.slice(1)]), [0, 2, 1, 3, 4]);
}

export function convolutionOf(node: Node): (x: Value, filter: Value, bias?: Value) => Tensor {
  const [motion, groups] = [new Motion(node), node.int('group', 1)];
  const packed = filterOf(node, motion, groups, false);
  return (x, given, bias) => {
    const [filter, options] = [packed(given), { groups, bias: bias?.tensor }];
    const slides = motion.slides(x.dims, filter.shape.slice(2));
    if (slides.length === 1) return core.conv1d(x.tensor, filter, { ...options, ...alongLine(slides[0]!) });
    if (slides.length === 2) return core.conv2d(x.tensor, filter, { ...options, ...overImage(slides[0]!, slides[1]!) });
    return conv3d(x, given.tensor, slides, options);
  };
}

const ConvTranspose = operator([2, 3], (node) => {
  const [motion, groups] = [new Motion(node), node.int('group', 1)];
  const [extra = [], outputShape] = [node.ints('output_padding'), node.ints('output_shape')];
  if (motion.kernelShape?.length === 3) node.refuse('three dimensions');
  const packed = filterOf(node, motion, groups, true);
  return (x, given, bias?: Value) => {
    const [filter, options] = [packed(given), { groups, bias: bias?.tensor }];
    const fitted = motion.stated(x.dims, filter.shape.slice(2)).map((stated, axis, { length }) => {
      const extent = x.dims[axis + 2]!;
      const wanted = outputShape?.at(axis - length) ?? (motion.same && extent * stated.stride);
      const added = extra[axis] ?? 0;
      const excess = wanted === undefined ? undefined : (extent - 1) * stated.stride + spanOf(stated) + added - wanted;
      const slide = excess === undefined ? stated : motion.padded(stated, Math.max(excess, 0));
      return { slide, added: added + Math.max(-(excess ?? 0), 0) };
    });
    const [first, second] = fitted as [(typeof fitted)[number], (typeof fitted)[number]?];
    if (!second) {
      return core.convTranspose1d(x.tensor, filter, {
        ...options,
        ...alongLine(first.slide),
        outputPadding: first.added,
      });
    }
    const outputPadding = [first.added, second.added] as const;
    return core.convTranspose2d(x.tensor, filter, {
      ...options,
      ...overImage(first.slide, second.slide),
      outputPadding,
    });
  };
});

export const CONVOLUTION = { Conv: operator([2, 3], convolutionOf), ConvTranspose };
