// Random programs for compile(): graphs of calls whose values are small whole numbers, so that no fusion may change a bit.
import { describeCall } from './compare.js';
import { laidOut } from './inputs.js';
import { reference } from './reference/index.js';
import { isFloat, plain, range } from './reference/plain.js';
import { mapLeaves } from './tester.js';
import { denseWeights } from './weights.js';

/** Each program is checked on this many sets of inputs. */
export const ROUNDS = 2;
const EXTENTS = [1, 2, 3, 4, 4, 6, 8, 9, 17];
/** f16 holds every whole number up to this. */
const LIMIT = 2048;

/** An input or the result of a step, with its value in each round. */
export class Node {
  constructor(index, values) {
    Object.assign(this, { index, values, shape: values[0].shape, dtype: values[0].dtype });
  }
}

/** Functions that each give `[op, ...arguments]` on `x`. `operand(shape, dtype)` gives a node or a constant. */
function candidates(random, x, operand) {
  const { shape, dtype } = x;
  const [rank, float, k, n] = [shape.length, isFloat(dtype), shape.at(-1), random.pick(EXTENTS)];
  const axis = random.int(0, rank - 1);
  const maybe = (make) => (random.chance(0.3) ? make() : undefined);
  const fitting = () => shape.slice(random.int(0, rank)).map((extent) => (random.chance(0.3) ? 1 : extent));
  const other = () => random.pick([() => x, () => random.int(0, 3), () => operand(shape), () => operand(fitting())])();
  const binary = () => [random.pick(['add', 'add', 'sub', 'mul', 'maximum']), ...random.shuffled([x, other()])];
  const epilogue = () => ({ bias: maybe(() => operand([n])), activation: maybe(() => 'relu') });
  const groups = shape[1];
  return [
    [6, binary],
    [2, () => [random.pick(['neg', 'abs', 'relu', 'relu6']), x]],
    [
      2,
      () => [
        random.pick(['less', 'greaterEqual', 'equal', 'notEqual', 'logicalXor']),
        ...random.shuffled([x, other()]),
      ],
    ],
    [1, () => ['where', operand(fitting(), 'u8'), ...random.shuffled([x, other()])]],
    [!float && 3, () => ['where', x, operand(shape, 'f32'), maybe(() => operand(fitting(), 'f32')) ?? 2]],
    [float, () => ['div', x, random.pick([0.5, -1])]],
    [1, () => ['cast', x, random.pick(['f32', 'f32', 'f16', 'i32', 'i8'])]],
    [1, () => ['transpose', x, random.shuffled(range(rank))]],
    [1, () => ['reshape', x, random.pick([[-1], random.shuffled(shape), [1, ...shape]])]],
    [1, () => ['broadcastTo', x, [2, ...shape]]],
    [rank > 0, () => ['slice', x, { axis, start: random.int(0, 1) }]],
    [rank > 0, () => ['concat', [x, operand(shape), x].slice(random.int(0, 1)), { axis }]],
    [rank > 0 && shape[axis] > 0, () => ['gather', x, [0, -1], { axis }]],
    [rank > 0, () => ['sum', x, { axis, keepDims: random.chance() }]],
    [float && rank > 0 && 2, () => ['matmul', x, operand([k, n]), { alpha: maybe(() => 2), ...epilogue() }]],
    [float && rank > 1 && 2, () => ['matmul', x, x, { transposeB: true }]],
    [float && k > 0, () => ['matmul', x, denseWeights(random.integers([k, n]), 'kn'), epilogue()]],
    [
      float && rank === 4 && k * groups * shape[2] > 0 && 3,
      () => ['conv2d', x, operand([n, groups, 1, 1]), epilogue()],
    ],
    [
      float && rank === 4 && k * groups * shape[2] > 0 && 3,
      () => ['conv2d', x, operand([groups, 1, 3, 3]), { groups, padding: 1 }],
    ],
  ].flatMap(([weight, make]) => Array(Number(weight)).fill(make));
}

const isExact = ({ data, shape, dtype }) =>
  shape.length <= 5 && data.length <= 5000 && data.every((value) => Math.abs(value) <= (dtype === 'i8' ? 127 : LIMIT));

export class Program {
  nodes = [];
  inputs = [];
  steps = [];
  #random;

  constructor(random, length, dtypes) {
    this.#random = random;
    const shape = range(random.int(1, 4)).map((axis) => random.pick(axis < 2 ? EXTENTS : EXTENTS.slice(0, 5)));
    let last = this.#addInput(random.shuffled(shape), random.pick(dtypes));
    while (this.steps.length < length)
      last = this.#addStep(random.chance(0.8) ? last : random.pick(this.nodes)) ?? last;
    this.results = [last, ...range(random.int(0, 2)).map(() => random.pick(this.nodes))];
  }

  #addNode(values) {
    this.nodes.push(new Node(this.nodes.length, values));
    return this.nodes.at(-1);
  }

  #addInput(shape, dtype) {
    const layout = this.#random.chance() ? 0 : this.#random.int(0, 7);
    this.inputs.push(this.#addNode(range(ROUNDS).map(() => laidOut(this.#random.integers(shape, dtype), layout))));
    return this.inputs.at(-1);
  }

  #operand(shape, dtype) {
    const random = this.#random;
    const fitting = this.nodes.filter((node) => node.dtype === dtype && `${node.shape}` === `${shape}`);
    if (fitting.length > 0 && random.chance(0.6)) return random.pick(fitting);
    return random.chance() ? this.#addInput(shape, dtype) : laidOut(random.integers(shape, dtype), random.int(0, 7));
  }

  #addStep(x) {
    const [op, ...args] = this.#random.pick(
      candidates(this.#random, x, (shape, dtype = x.dtype) => this.#operand(shape, dtype)),
    )();
    const inRound = (round) => mapLeaves(args, (leaf) => (leaf instanceof Node ? leaf.values[round] : leaf));
    const results = range(ROUNDS).map((round) => reference[op](...inRound(round)));
    if (!results.every(isExact)) return undefined;
    const node = this.#addNode(results.map(({ shape, dtype, data }) => plain(shape, dtype, data)));
    this.steps.push({ op, args, node });
    return node;
  }

  toString() {
    const name = (leaf) => (leaf instanceof Node ? `v${leaf.index}` : leaf);
    const lines = [
      ...this.inputs.map((node) => `${name(node)} = ${describeCall('input', [node.values[0]])}`),
      ...this.steps.map(({ op, args, node }) => `${name(node)} = ${describeCall(op, mapLeaves(args, name))}`),
    ];
    return `${lines.join('; ')}; return ${this.results.map(name)}`;
  }
}
