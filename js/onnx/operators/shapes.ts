// Operators that read shapes, or only rearrange elements.
import * as core from 'webgemm';
import { show } from '../../check.js';
import { type Node, type Operator, operator } from '../graph/node.js';
import type { Kernel } from '../graph/step.js';
import { saturate } from '../values/elements.js';
import { INT32_MAX } from '../values/elements.js';
import { concat, expand, reshape, split, take, transpose, unsqueeze } from '../values/layout.js';
import { axisOf, extentsOf, indicesTo, mismatch, ones } from '../values/shapes.js';
import { countOf, type Value } from '../values/value.js';

/** The first input is moved as the others say. */
const moving = (inputs: Operator['inputs'] | number, role: 'keeps' | 'shrinks', build: (node: Node) => Kernel) =>
  operator(inputs, (node) => {
    node.needsOnHost(...indicesTo(node.inputs.length, 1));
    node.runsOnHost(role);
    return build(node);
  });

const measuring = (build: (node: Node) => Kernel): Operator =>
  operator(1, (node) => {
    node.gives('int64');
    node.runsOnHost('dims');
    return build(node);
  });

const Shape = measuring((node) => {
  const [start, end] = [node.int('start', 0), node.int('end')];
  return (x) => {
    const dims = x.dims.slice(start, end);
    return x.onHost([dims.length], dims, 'int64');
  };
});

const Reshape = moving(2, 'keeps', (node) => {
  const allowsZero = node.flag('allowzero');
  return (x, shape) => {
    const dims = shape.list.map((extent, axis) => (extent === 0 && !allowsZero ? x.dims[axis]! : extent));
    return reshape(x, dims);
  };
});

export function flatten(x: Value, at: number): Value {
  const axis = at === x.rank ? at : axisOf(at, x.rank);
  return reshape(x, [countOf(x.dims.slice(0, axis)), countOf(x.dims.slice(axis))]);
}

const Squeeze = moving([1, 2], 'keeps', (node) => {
  const fixed = node.ints('axes');
  return (x, given?: Value) => {
    const axes = (given?.list ?? fixed)?.map((axis) => axisOf(axis, x.rank));
    if (axes?.some((axis) => x.dims[axis] !== 1)) throw mismatch(`cannot squeeze ${show(axes)} of ${show(x.dims)}`);
    const dims = x.dims.filter((extent, axis) => (axes?.length ? !axes.includes(axis) : extent !== 1));
    return reshape(x, dims);
  };
});

const Unsqueeze = moving([1, 2], 'keeps', (node) => {
  const fixed = node.has(1) ? [] : node.required('axes', node.ints('axes'));
  return (x, given?: Value) => {
    const listed = given?.list ?? fixed;
    const axes = listed.map((axis) => axisOf(axis, x.rank + listed.length)).toSorted((a, b) => a - b);
    return axes.reduce((result, axis) => unsqueeze(result, axis), x);
  };
});

function sliceAxis(x: Value, axis: number, start: number, end: number, step: number): Value {
  if (step === 0) throw new core.WebGemmError('invalid-argument', `the step along axis ${axis} is 0`);
  const extent = x.dims[axis]!;
  const within = (at: number, least: number) =>
    Math.min(Math.max(at < 0 ? at + extent : at, least), step > 0 ? extent : extent - 1);
  // ONNX Runtime takes the greatest integer for the far end in either direction.
  const [first, stop] = [within(start, 0), step > 0 ? within(end, 0) : end >= INT32_MAX ? -1 : within(end, -1)];
  return take(x, axis, first, Math.max(0, Math.ceil((stop - first) / step)), step);
}

const Slice = moving([1, 5], 'shrinks', (node) => {
  // Before opset 10 these were attributes.
  const fixed = ['starts', 'ends', 'axes'].map((name) => node.ints(name));
  return (x, ...given: (Value | undefined)[]) => {
    const [starts = [], ends = [], axes, steps] = indicesTo(4).map((i) => given[i]?.list ?? fixed[i]);
    if ([ends, axes, steps].some((list) => list && list.length !== starts.length)) {
      throw mismatch(`starts, ends, axes and steps differ in length`);
    }
    const cut = (result: Value, start: number, i: number) =>
      sliceAxis(result, axisOf(axes?.[i] ?? i, x.rank), start, ends[i]!, steps?.[i] ?? 1);
    return starts.reduce(cut, x);
  };
});

/** Parts of `length`, of which the last may be shorter. */
export const chunks = (extent: number, length: number, count: number): number[] =>
  indicesTo(count).map((i) => Math.max(0, Math.min(length, extent - i * length)));

const Split = moving([1, 2], 'shrinks', (node) => {
  const [along, fixed, count] = [node.int('axis', 0), node.ints('split'), node.outputs.length];
  node.only('num_outputs', count);
  node.gives(...node.outputs.map(() => node.typeOf(0)));
  return (x, given?: Value) => {
    const axis = axisOf(along, x.rank);
    const lengths = given?.list ?? fixed ?? chunks(x.dims[axis]!, Math.ceil(x.dims[axis]! / count), count);
    if (lengths.length !== count) throw mismatch(`split is ${show(lengths)}, but there are ${count} outputs`);
    return split(x, axis, lengths);
  };
});

function tile(x: Value, repeats: readonly number[]): Value {
  if (repeats.length !== x.rank) throw mismatch(`repeats is ${show(repeats)}, but the shape is ${show(x.dims)}`);
  const repeatAxis = (result: Value, count: number, axis: number) => {
    const { dims } = result;
    if (count === 1) return result;
    if (dims[axis] === 1) return expand(result, dims.with(axis, count));
    const rows = reshape(result, [countOf(dims.slice(0, axis)), 1, countOf(dims.slice(axis))]);
    return reshape(expand(rows, [1, count, 1]), dims.with(axis, dims[axis]! * count));
  };
  return repeats.reduce(repeatAxis, x);
}

/** Moves square blocks between the depth and the plane. The mode says which part of the depth changes faster. */
const blockwise = (toSpace: boolean): Operator =>
  operator(1, (node) => {
    const block = node.requiredInt('blocksize');
    const isDepthLast = node.choice('mode', { DCR: true, CRD: false });
    return (x) => {
      const [n, c, h, w] = extentsOf('the input', x.dims, 4);
      if (toSpace) {
        const depth = c / block ** 2;
        const parts = reshape(x, isDepthLast ? [n, block, block, depth, h, w] : [n, depth, block, block, h, w]);
        const order = isDepthLast ? [0, 3, 4, 1, 5, 2] : [0, 1, 4, 2, 5, 3];
        return reshape(transpose(parts, order), [n, depth, h * block, w * block]);
      }
      const parts = reshape(x, [n, c, h / block, block, w / block, block]);
      const order = isDepthLast ? [0, 3, 5, 1, 2, 4] : [0, 1, 3, 5, 2, 4];
      return reshape(transpose(parts, order), [n, c * block ** 2, h / block, w / block]);
    };
  });

type Margins = [before: number, after: number][];

/** Takes off what the negative margins say. */
const cropped = (x: Value, margins: Margins): Value =>
  margins.reduce((result, [before, after], axis) => {
    const end = Math.max(x.dims[axis]! + Math.min(after, 0), 0);
    return sliceAxis(result, axis, Math.max(-before, 0), end, 1);
  }, x);

const Pad = operator([1, 4], (node) => {
  const mode = node.choice('mode', { constant: 'constant', reflect: 'reflect', edge: 'edge', wrap: 'wrap' });
  const [fixed = [], fixedValue] = [node.ints('pads'), node.float('value', 0)];
  node.needsOnHost(1, 2, 3);
  return (x, given?: Value, fill?: Value, along?: Value) => {
    const amounts = given?.list ?? fixed;
    const axes = along?.list.map((axis) => axisOf(axis, x.rank)) ?? indicesTo(x.rank);
    if (amounts.length !== 2 * axes.length) throw mismatch(`pads is ${show(amounts)}, for ${axes.length} axes`);
    const margins: Margins = x.dims.map(() => [0, 0]);
    for (const [i, axis] of axes.entries()) margins[axis] = [amounts[i]!, amounts[i + axes.length]!];
    const added: Margins = margins.map(([before, after]) => [Math.max(before, 0), Math.max(after, 0)]);
    // Only what is left is repeated, but a crop may reach on into a constant margin.
    if (mode !== 'constant') return core.pad(cropped(x, margins).tensor, added, { mode });
    const value = fill?.count ? fill.item : fixedValue;
    return cropped(
      x.onDevice(core.pad(x.tensor, added, { value: x.type === 'int64' ? saturate(value) : value })),
      margins,
    );
  };
});

const Trilu = operator([1, 2], (node) => {
  const keeps = node.flag('upper', true) ? core.greaterEqual : core.lessEqual;
  return (x, offset?: Value) => core.where(keeps(diagonals(x), offset?.operand ?? 0), x.tensor, 0);
});

/** Each column less each row, of the last two axes. */
export function diagonals({ ctx, dims }: Value): core.Tensor {
  const [rows, columns] = extentsOf('a matrix', dims.slice(-2), 2);
  return core.sub(ctx.arange(0, columns), core.reshape(ctx.arange(0, rows), [rows, 1]));
}

const Identity = operator(1, (node) => {
  node.givesItsInput();
  return (x) => x;
});

const Dropout = operator([1, 3], (node) => {
  node.ignore('ratio', 'seed');
  node.gives(node.typeOf(0), 'bool');
  node.needsOnHost(1, 2);
  if (!node.outputs[1] && !node.has(2)) node.givesItsInput();
  return (x, ratio?: Value, isTraining?: Value) => {
    if (isTraining?.item && ratio?.item !== 0) throw new core.WebGemmError('unavailable', 'training_mode is true');
    return [x, expand(x.onHost(ones(x.rank), [1], 'bool'), x.dims)];
  };
});

export const SHAPES = {
  Shape,
  Size: measuring(() => (x) => x.onHost([], [x.count], 'int64')),
  Identity,
  Dropout,
  Reshape,
  Flatten: moving(1, 'keeps', (node) => {
    const axis = node.int('axis', 1);
    return (x) => flatten(x, axis);
  }),
  Squeeze,
  Unsqueeze,
  Transpose: moving(1, 'keeps', (node) => {
    const order = node.ints('perm');
    return (x) => transpose(x, order ?? indicesTo(x.rank).toReversed());
  }),
  Expand: moving(2, 'keeps', () => (x, shape) => expand(x, shape.list)),
  Tile: moving(2, 'keeps', () => (x, repeats) => tile(x, repeats.list)),
  Slice,
  Split,
  Concat: operator([1, Infinity], (node) => {
    const axis = node.requiredInt('axis');
    node.runsOnHost('keeps');
    return (...parts) => concat(parts, axis);
  }),
  Pad,
  Trilu,
  DepthToSpace: blockwise(true),
  SpaceToDepth: blockwise(false),
};
