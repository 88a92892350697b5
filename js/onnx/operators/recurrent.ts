// Recurrent layers. The inputs' share of all steps is one product, and each step then adds that of its state.
import * as core from 'webgemm';
import type { Tensor, Weights } from 'webgemm';
import { show } from '../../check.js';
import type { Constant } from '../graph/constant.js';
import { type Node, type Operator, operator } from '../graph/node.js';
import type { Resources } from '../graph/resources.js';
import { floatsOf, loadWeights } from '../graph/weights.js';
import { widened } from '../values/arithmetic.js';
import { reshape, take, transpose } from '../values/layout.js';
import { indicesTo, requireRank } from '../values/shapes.js';
import type { Value } from '../values/value.js';
import { ACTIVATION_FUNCTIONS } from './activations.js';

const { add, mul, sub } = core;

type Matrix = Tensor | Weights;

/** What one direction computes with. */
interface Direction {
  /** The matrices for the state, one for each group of gates. */
  recurrent: Matrix[];
  /** The bias of the state's share, or zeros. */
  bias: Tensor;
  peepholes: Tensor[] | undefined;
  activations: core.Unary[];
}

interface Cell {
  /** How many gates share each product with the state. */
  groups: number[];
  activations: string[];
  /** How many tensors the state has. The first is the output. */
  states: number;
  /** Whether the state's bias can be added to the inputs' share, once for all steps. */
  joinsBiases: boolean;
  /** `gates` is the inputs' share of one step. */
  step(gates: Tensor, state: Tensor[], direction: Direction): Tensor[];
}

/** Equal parts of the last axis. */
function parts(x: Tensor, count: number): Tensor[] {
  const width = x.shape.at(-1)! / count;
  return indicesTo(count).map((i) => core.slice(x, { axis: -1, start: i * width, end: (i + 1) * width }));
}

const RNN_CELL: Cell = {
  groups: [1],
  activations: ['Tanh'],
  states: 1,
  joinsBiases: true,
  step: (gates, [h], { recurrent, activations }) => [activations[0]!(core.matmul(h!, recurrent[0]!, { c: gates }))],
};

const LSTM_CELL: Cell = {
  groups: [4],
  activations: ['Sigmoid', 'Tanh', 'Tanh'],
  states: 2,
  joinsBiases: true,
  step(gates, [h, c], { recurrent, peepholes, activations }) {
    const [squash, candidate, output] = activations as [core.Unary, core.Unary, core.Unary];
    const sums = parts(core.matmul(h!, recurrent[0]!, { c: gates }), 4);
    // ONNX's order is input, output, forget and cell.
    const gate = (i: number, cell: Tensor) => squash(peepholes ? add(sums[i]!, mul(peepholes[i]!, cell)) : sums[i]!);
    const cell = add(mul(gate(2, c!), c!), mul(gate(0, c!), candidate(sums[3]!)));
    return [mul(gate(1, cell), output(cell)), cell];
  },
};

const gruCell = (resetsLast: boolean): Cell => ({
  groups: resetsLast ? [3] : [2, 1],
  activations: ['Sigmoid', 'Tanh'],
  states: 1,
  joinsBiases: !resetsLast,
  step(gates, [h], { recurrent, bias, activations }) {
    const [squash, candidate] = activations as [core.Unary, core.Unary];
    const fromInput = parts(gates, 3);
    const fromState = parts(core.matmul(h!, recurrent[0]!, resetsLast ? { bias } : {}), resetsLast ? 3 : 2);
    const [update, reset] = [0, 1].map((i) => squash(add(fromInput[i]!, fromState[i]!))) as [Tensor, Tensor];
    const recalled = resetsLast ? mul(reset, fromState[2]!) : core.matmul(mul(reset, h!), recurrent[1]!);
    const fresh = candidate(add(fromInput[2]!, recalled));
    return [add(fresh, mul(update, sub(h!, fresh)))];
  },
});

/** Those of all directions in turn. Each takes the parameters that it needs from the lists. */
function activationsOf(node: Node, defaults: string[]): core.Unary[] {
  const given = {
    alpha: node.list('floats', 'activation_alpha'),
    beta: node.list('floats', 'activation_beta'),
    gamma: [],
  };
  const [left, limit] = [structuredClone(given), node.float('clip')];
  const names = node.list('strings', 'activations') ?? defaults;
  return names.map((name) => {
    const read = Object.entries(ACTIVATION_FUNCTIONS).find(
      ([known]) => known.toLowerCase() === name.toLowerCase(),
    )?.[1];
    if (!read) node.refuse(`the activation ${show(name)}`);
    const apply = read?.((parameter, fallback) => left[parameter]?.shift() ?? fallback) ?? core.tanh;
    return limit === undefined ? apply : (x) => apply(core.clamp(x, -limit, limit));
  });
}

/** For each direction, the [k, n] matrices that the rows of [directions, gates * hidden, k] make, group by group. */
function matricesOf<T>(
  given: Value,
  groups: number[],
  make: (direction: number, firstRow: number, rows: number) => T,
): T[][] {
  requireRank('a matrix of the layer', given.dims, 3);
  const rowsPerGate = given.dims[1]! / groups.reduce((sum, gates) => sum + gates);
  return indicesTo(given.dims[0]!).map((direction) =>
    groups.map((gates, i) => make(direction, i && groups[0]! * rowsPerGate, gates * rowsPerGate)),
  );
}

function matrices(node: Node, place: number, groups: number[]): (given: Value) => Matrix[][] {
  async function pack(resources: Resources, { value }: Constant): Promise<Weights[][]> {
    const [all, k] = [await floatsOf(value), value.dims[2]!];
    const loads = matricesOf(value, groups, (direction, firstRow, n) => {
      const start = (direction * value.dims[1]! + firstRow) * k;
      return () =>
        loadWeights(resources, { format: 'dense', layout: 'nk', k, n, data: all.subarray(start, start + n * k) });
    });
    const packed = loads.map((): Weights[] => []);
    for (const [i, each] of loads.entries()) for (const load of each) packed[i]!.push(await load());
    return packed;
  }
  const packed = node.packs([place], pack);
  const view = (given: Value) => (direction: number, firstRow: number, rows: number) =>
    core.transpose(reshape(take(take(given, 0, direction, 1), 1, firstRow, rows), [rows, -1]).tensor);
  return (given) => packed.value ?? matricesOf(given, groups, view(given));
}

/** Runs one direction over [steps, batch, gates]. Past its length, a sequence keeps its state and gives zeros. */
function run(
  cell: Cell,
  gates: Tensor,
  initial: Tensor[],
  direction: Direction,
  lengths: Value | undefined,
  order: number[],
) {
  const outputs: Tensor[] = [];
  let state = initial;
  for (const step of order) {
    const own = core.reshape(core.slice(gates, { start: step, end: step + 1 }), gates.shape.slice(1));
    const next = cell.step(own, state, direction);
    const isWithin = lengths && core.greater(reshape(lengths, [-1, 1]).tensor, step);
    outputs[step] = isWithin ? core.where(isWithin, next[0]!, 0) : next[0]!;
    state = isWithin ? next.map((each, i) => core.where(isWithin, each, state[i]!)) : next;
  }
  return [core.reshape(core.concat(outputs), [order.length, 1, ...initial[0]!.shape]), ...state];
}

const DIRECTIONS = { forward: [false], reverse: [true], bidirectional: [false, true] };

const recurrentLayer = (inputs: number, read: (node: Node) => Cell): Operator =>
  operator([3, inputs], (node) => {
    const [cell, reversals, isBatchFirst] = [read(node), node.choice('direction', DIRECTIONS), node.flag('layout')];
    const count = cell.activations.length;
    const activations = activationsOf(
      node,
      reversals.flatMap(() => cell.activations),
    );
    const gateCount = cell.groups.reduce((sum, gates) => sum + gates);
    const [inputMatrices, stateMatrices] = [matrices(node, 1, [gateCount]), matrices(node, 2, cell.groups)];
    // The matrices show it.
    node.ignore('hidden_size');
    node.gives(...indicesTo(1 + cell.states).map(() => node.typeOf(0)));
    const stepsFirst = (x: Value) => (isBatchFirst ? transpose(x, [1, 0, 2]) : x);

    return (given, w, r, biases?: Value, lengths?: Value, ...rest: (Value | undefined)[]) => {
      requireRank('X', given.dims, 3);
      const [x, forInputs, forState] = [widened(stepsFirst(given)), inputMatrices(w), stateMatrices(r)];
      const [[steps, batch], hidden] = [x.shape as [number, number], forState[0]![0]!.shape[0]!];
      const results = reversals.map((isReversed, i) => {
        const own = (all: Value) => widened(reshape(take(all, 0, i, 1), all.dims.slice(1)));
        const [inputBias, bias] = parts(biases ? own(biases) : given.ctx.full([2 * gateCount * hidden], 0), 2) as [
          Tensor,
          Tensor,
        ];
        const gates = core.matmul(x, forInputs[i]![0]!, { bias: cell.joinsBiases ? add(inputBias, bias) : inputBias });
        const initial = indicesTo(cell.states).map((j) =>
          rest[j] ? own(stepsFirst(rest[j])) : given.ctx.full([batch, hidden], 0),
        );
        const peepholes = rest[2] && parts(own(rest[2]), 3);
        const direction = { recurrent: forState[i]!, bias, peepholes, activations: activations.slice(i * count) };
        return run(
          cell,
          gates,
          initial,
          direction,
          lengths,
          isReversed ? indicesTo(steps).toReversed() : indicesTo(steps),
        );
      });
      const all = core.concat(
        results.map(([outputs]) => outputs!),
        { axis: 1 },
      );
      const finals = indicesTo(cell.states).map((j) =>
        core.reshape(core.concat(results.map((result) => result[j + 1]!)), [results.length, batch, hidden]),
      );
      if (!isBatchFirst) return [all, ...finals];
      return [core.transpose(all, [2, 0, 1, 3]), ...finals.map((final) => core.transpose(final, [1, 0, 2]))];
    };
  });

export const RECURRENT = {
  RNN: recurrentLayer(6, () => RNN_CELL),
  GRU: recurrentLayer(6, (node) => gruCell(node.flag('linear_before_reset'))),
  LSTM: recurrentLayer(8, (node) => {
    node.only('input_forget', 0);
    return LSTM_CELL;
  }),
};
