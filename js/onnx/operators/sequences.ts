// Sequences of tensors, which loops fill. None of these operators is recorded.
import { WebGemmError } from 'webgemm';
import { type Node, type Operator, operator } from '../graph/node.js';
import { scoped } from '../run/evaluate.js';
import { concat, reshape, split, stack } from '../values/layout.js';
import { axisOf, ones } from '../values/shapes.js';
import { Value } from '../values/value.js';
import { chunks } from './shapes.js';

const onSequences = (inputs: Operator['inputs'] | number, build: (node: Node) => (...inputs: Value[]) => Value) =>
  operator(inputs, (node) => {
    const compute = build(node);
    return { waiting: (...values) => scoped(node.ctx, () => [compute(...values)]) };
  });

const sequenceOf = (node: Node, items: readonly Value[], type = node.typeOf(0)): Value =>
  new Value(node.ctx, type, [items.length], { items });

function itemsOf({ items }: Value): readonly Value[] {
  if (items) return items;
  throw new WebGemmError('invalid-argument', 'a tensor stands where a sequence is needed');
}

/** `last` is the greatest position that is allowed, and the default. */
function positionIn({ length }: readonly Value[], given: Value | undefined, last: number): number {
  const position = given?.item ?? last;
  if (position >= -length && position <= last && last >= 0) return position < 0 ? position + length : position;
  throw new WebGemmError('invalid-argument', `position ${position} is out of range for a sequence of ${length}`);
}

const SplitToSequence = onSequences([1, 2], (node) => {
  const [at, keepsAxis] = [node.int('axis', 0), node.flag('keepdims', true)];
  node.needsOnHost(1);
  return (x, given?: Value) => {
    const axis = axisOf(at, x.rank);
    const extent = x.dims[axis]!;
    const even = (length: number) => chunks(extent, length, Math.ceil(extent / Math.max(length, 1)));
    const parts = split(x, axis, !given ? ones(extent) : given.rank === 0 ? even(given.item) : given.list);
    return sequenceOf(node, given || keepsAxis ? parts : parts.map((part) => reshape(part, x.dims.toSpliced(axis, 1))));
  };
});

export const SEQUENCES = {
  SplitToSequence,
  SequenceEmpty: onSequences(0, (node) => {
    const type = node.type('dtype') ?? 'float32';
    node.gives(type);
    return () => sequenceOf(node, [], type);
  }),
  SequenceConstruct: onSequences([1, Infinity], (node) => {
    return (...items) => sequenceOf(node, items);
  }),
  SequenceLength: onSequences(1, (node) => {
    node.gives('int64');
    return (sequence) => sequence.onHost([], [itemsOf(sequence).length], 'int64');
  }),
  SequenceAt: onSequences(2, (node) => {
    node.needsOnHost(1);
    return (sequence, position) => {
      const items = itemsOf(sequence);
      return items[positionIn(items, position, items.length - 1)]!;
    };
  }),
  SequenceInsert: onSequences([2, 3], (node) => {
    node.needsOnHost(2);
    return (sequence, item, position?: Value) => {
      const items = itemsOf(sequence);
      return sequenceOf(node, items.toSpliced(positionIn(items, position, items.length), 0, item));
    };
  }),
  SequenceErase: onSequences([1, 2], (node) => {
    node.needsOnHost(1);
    return (sequence, position?: Value) => {
      const items = itemsOf(sequence);
      return sequenceOf(node, items.toSpliced(positionIn(items, position, items.length - 1), 1));
    };
  }),
  ConcatFromSequence: onSequences(1, (node) => {
    const [axis, addsAxis] = [node.requiredInt('axis'), node.flag('new_axis')];
    return (sequence) => (addsAxis ? stack : concat)(itemsOf(sequence), axis);
  }),
};
