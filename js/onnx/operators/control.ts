// Branches and loops, and the sequences that loops fill. None of these is recorded, but the graphs within them are.
import { WebGemmError } from 'webgemm';
import { type Node, type Operator, operator } from '../graph/node.js';
import { scoped } from '../run/evaluate.js';
import type { ElementType } from '../values/elements.js';
import { concat, reshape, split, unsqueeze } from '../values/layout.js';
import { axisOf, indicesTo, ones } from '../values/shapes.js';
import { disposeAll, Value } from '../values/value.js';
import { chunks } from './shapes.js';

/** A loop that never ends must not hang the page. */
const MAX_ITERATIONS = 1 << 20;

const If = operator(1, (node) => {
  const branches = [node.graph('else_branch', []), node.graph('then_branch', [])];
  if (branches.some(({ outputTypes }) => outputTypes.length !== node.outputs.length)) {
    throw node.damaged(`needs branches of ${node.outputs.length} outputs`);
  }
  node.gives(...branches[1]!.outputTypes);
  node.needsOnHost(0);
  return { waiting: (...inputs) => branches[Number(inputs[0]!.item !== 0)]!.run([], inputs) };
});

function stack(node: Node, type: ElementType, items: readonly Value[]): Value {
  if (items.length === 0) return new Value(node.ctx, type, [0], { numbers: [] });
  return concat(
    items.map((item) => unsqueeze(item, 0)),
    0,
  );
}

const Loop = operator([0, Infinity], (node) => {
  while (node.inputs.length < 2) node.inputs.push('');
  const carriedCount = node.inputs.length - 2;
  const carriedTypes = indicesTo(carriedCount).map((i) => node.typeOf(i + 2));
  const body = node.graph('body', ['int64', 'bool', ...carriedTypes]);
  if (body.outputTypes.length <= carriedCount) throw node.damaged(`needs a body of over ${carriedCount} outputs`);
  const scannedTypes = body.outputTypes.slice(1 + carriedCount);
  const scalar = (type: ElementType, value: number) => new Value(node.ctx, type, [], { numbers: [value] });
  node.gives(...body.outputTypes.slice(1));
  node.needsOnHost(0, 1);

  /** As a tensor, the count of turns is no part of the body's recording. */
  async function turn(index: number, carried: Value[], inputs: Value[]): Promise<Value[]> {
    if (index === MAX_ITERATIONS) throw new WebGemmError('too-large', `it goes on past ${MAX_ITERATIONS} turns`);
    const count = scalar('int64', index).uploaded();
    return body.run([count, scalar('bool', 1), ...carried], inputs).finally(() => count.dispose());
  }

  async function waiting(...inputs: Value[]): Promise<Value[]> {
    const [limit, condition] = inputs as (Value | undefined)[];
    let carried = inputs.slice(2, 2 + carriedCount).map((value) => value.share());
    const scanned = scannedTypes.map((): Value[] => []);
    try {
      for (let index = 0, goesOn = condition?.item !== 0; goesOn && index < (limit?.item ?? Infinity); index++) {
        const [verdict, ...results] = await turn(index, carried, inputs);
        disposeAll(carried);
        carried = results.slice(0, carriedCount);
        results.slice(carriedCount).forEach((value, i) => scanned[i]!.push(value));
        try {
          goesOn = !condition || (await verdict!.read()).item !== 0;
        } finally {
          verdict!.dispose();
        }
      }
      return scoped(node.ctx, () => [...carried, ...scanned.map((items, i) => stack(node, scannedTypes[i]!, items))]);
    } finally {
      disposeAll([...carried, ...scanned.flat()]);
    }
  }
  return { waiting };
});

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

export const CONTROL = {
  If,
  Loop,
  SplitToSequence,
  SequenceEmpty: onSequences(0, (node) => {
    const type = node.type('dtype') ?? 'float32';
    node.gives(type);
    return () => sequenceOf(node, [], type);
  }),
  SequenceConstruct: onSequences(
    [1, Infinity],
    (node) =>
      (...items) =>
        sequenceOf(node, items),
  ),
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
    return (sequence) =>
      concat(
        itemsOf(sequence).map((item) => (addsAxis ? unsqueeze(item, axis) : item)),
        axis,
      );
  }),
};
