// One step of each kind of recurrent layer.
import * as core from 'webgemm';
import type { Tensor } from 'webgemm';
import { sumOf } from '../../values/arithmetic.js';
import { indicesTo } from '../../values/shapes.js';

const { add, mul, sub } = core;

/** Multiplies by one of a layer's matrices, and adds `c` and `bias`. */
export type Product = (x: Tensor, addends?: { c?: Tensor; bias?: Tensor }) => Tensor;

/** What one direction computes with. */
export interface Direction {
  /** The products with the state, one for each group of gates. */
  recurrent: Product[];
  /** The bias of the state's share. */
  bias: Tensor;
  peepholes: Tensor[] | undefined;
  activations: core.Unary[];
  /** Limits the sum of a gate. */
  clip: core.Unary;
}

export interface Cell {
  /** How many gates share each product with the state. */
  groups: number[];
  /** The default ones. */
  activations: string[];
  /** How many tensors the state has. The first is the output. */
  states: number;
  /** Whether the state's bias can be added to the inputs' share, once for all steps. */
  joinsBiases: boolean;
  /** `gates` is the inputs' share of one step. */
  step(gates: Tensor, state: Tensor[], direction: Direction): Tensor[];
}

/** Equal parts of the last axis. */
export function partsOf(x: Tensor, count: number): Tensor[] {
  const width = x.shape.at(-1)! / count;
  return indicesTo(count).map((i) => core.slice(x, { axis: -1, start: i * width, end: (i + 1) * width }));
}

export const RNN_CELL: Cell = {
  groups: [1],
  activations: ['Tanh'],
  states: 1,
  joinsBiases: true,
  step: (gates, [h], { recurrent, activations, clip }) => [activations[0]!(clip(recurrent[0]!(h!, { c: gates })))],
};

/** The order of an LSTM's gates. */
const [INPUT, OUTPUT, FORGET, CANDIDATE] = [0, 1, 2, 3];

export const LSTM_CELL: Cell = {
  groups: [4],
  activations: ['Sigmoid', 'Tanh', 'Tanh'],
  states: 2,
  joinsBiases: true,
  step(gates, [h, c], { recurrent, peepholes, activations: [ofGates, ofCandidate, ofCell], clip }) {
    const sums = partsOf(recurrent[0]!(h!, { c: gates }), 4);
    const gate = (i: number, cell: Tensor) => ofGates!(clip(sumOf(sums[i]!, peepholes && mul(peepholes[i]!, cell))));
    const candidate = ofCandidate!(clip(sums[CANDIDATE]!));
    const cell = add(mul(gate(FORGET, c!), c!), mul(gate(INPUT, c!), candidate));
    return [mul(gate(OUTPUT, cell), ofCell!(cell)), cell];
  },
};

/** The order of a GRU's gates. */
const [UPDATE, RESET, HIDDEN] = [0, 1, 2];

/** The reset gate applies to the state, or with `resetsLast` to the state's product. */
export const gruCell = (resetsLast: boolean): Cell => ({
  groups: resetsLast ? [3] : [2, 1],
  activations: ['Sigmoid', 'Tanh'],
  states: 1,
  joinsBiases: !resetsLast,
  step(gates, [h], { recurrent, bias, activations: [ofGates, ofCandidate], clip }) {
    const fromInput = partsOf(gates, 3);
    const fromState = resetsLast ? partsOf(recurrent[0]!(h!, { bias }), 3) : partsOf(recurrent[0]!(h!), 2);
    const gate = (i: number) => ofGates!(clip(add(fromInput[i]!, fromState[i]!)));
    const recalled = resetsLast ? mul(gate(RESET), fromState[HIDDEN]!) : recurrent[1]!(mul(gate(RESET), h!));
    const candidate = ofCandidate!(clip(add(fromInput[HIDDEN]!, recalled)));
    return [add(candidate, mul(gate(UPDATE), sub(h!, candidate)))];
  },
});
