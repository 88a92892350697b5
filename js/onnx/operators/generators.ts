// Operators that make a tensor from little or nothing.
import * as core from 'webgemm';
import { type Node, type Operator, operator } from '../graph/node.js';
import { cast, total } from '../values/arithmetic.js';
import { dtypeOf, type ElementType, fitTo } from '../values/elements.js';
import { entry, expand, reshape, unsqueeze } from '../values/layout.js';
import { along, axisOf, indicesTo, requireRank } from '../values/shapes.js';
import { HOST_ELEMENTS, Value } from '../values/value.js';
import { diagonals } from './shapes.js';

const { add, mul } = core;

const Constant = operator(0, (node) => {
  const listed = (type: ElementType, one: number | undefined, many: number[] | undefined) =>
    (one !== undefined || many) && new Value(node.ctx, type, many ? [many.length] : [], { numbers: many ?? [one!] });
  const forms = [
    node.tensor('value'),
    listed('float32', node.float('value_float'), node.list('floats', 'value_floats')),
    listed('int64', node.int('value_int'), node.ints('value_ints')),
  ];
  // In any other form it has an attribute that is refused.
  const value = forms.find(Boolean) || listed('float32', 0, undefined);
  return () => value as Value;
});

const ConstantOfShape = operator(1, (node) => {
  const given = node.tensor('value');
  node.gives(given?.type ?? 'float32');
  node.needsOnHost(0);
  node.runsOnHost('keeps');
  return (shape) => expand(given ? reshape(given, []) : shape.onHost([], [0], 'float32'), shape.list);
});

const Range = operator(3, (node) => {
  node.ignore('stash_type');
  node.needsOnHost(0, 1, 2);
  node.runsOnHost('keeps');
  return (first, limit, delta) => {
    const [start, step, type] = [first.item, delta.item, first.type];
    const count = Math.max(0, Math.ceil((limit.item - start) / step));
    // A device has no float64.
    if (!(count <= HOST_ELEMENTS) && type !== 'float64')
      return first.ctx.arange(start, limit.item, step, dtypeOf(type));
    const numbers = indicesTo(count).map((i) => start + i * step);
    return first.onHost([count], numbers.map(fitTo(type)));
  };
});

const EyeLike = operator(1, (node) => {
  const offset = node.int('k', 0);
  node.gives(node.type('dtype') ?? node.typeOf(0));
  return (x) => {
    requireRank('input', x.dims, 2);
    return core.equal(diagonals(x), offset);
  };
});

const OneHot = operator(3, (node) => {
  const at = node.int('axis', -1);
  node.gives(node.typeOf(2));
  node.needsOnHost(1);
  return (given, depth, values) => {
    const [axis, count] = [axisOf(at, given.rank + 1), Math.trunc(depth.item)];
    const indices = cast(unsqueeze(given, axis), 'int32').tensor;
    const classes = core.reshape(given.ctx.arange(0, count), along(axis, given.rank + 1));
    const isOn = core.logicalOr(core.equal(indices, classes), core.equal(add(indices, count), classes));
    return core.where(isOn, entry(values, 0, 1).tensor, entry(values, 0, 0).tensor);
  };
});

/** A sum of cosines, with these amplitudes and alternating signs. */
const window = (read: (node: Node) => number[]): Operator =>
  operator(1, (node) => {
    const [amplitudes, isPeriodic] = [read(node), node.flag('periodic', true)];
    node.gives(node.type('output_datatype') ?? 'float32');
    node.needsOnHost(0);
    return ({ ctx, item: size }) => {
      const angles = mul(ctx.arange(0, size, 1, 'f32'), (2 * Math.PI) / (isPeriodic ? size : size - 1));
      const terms = amplitudes.map((amplitude, k) => mul(core.cos(mul(angles, k)), k % 2 ? -amplitude : amplitude));
      return total(terms);
    };
  });

export const GENERATORS = {
  Constant,
  ConstantOfShape,
  Range,
  EyeLike,
  OneHot,
  HannWindow: window(() => [0.5, 0.5]),
  HammingWindow: window((node) => {
    const [alpha, beta] = node.opset < 29 ? [25 / 46, 21 / 46] : [0.54, 0.46];
    return [node.float('alpha', alpha), node.float('beta', beta)];
  }),
  BlackmanWindow: window(() => [0.42, 0.5, 0.08]),
};
