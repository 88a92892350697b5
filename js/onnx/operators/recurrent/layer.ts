// Recurrent layers. The inputs' share of all steps is one product, and each step then adds that of its state.
import * as core from 'webgemm';
import type { Tensor } from 'webgemm';
import { show } from '../../../check.js';
import { type Node, operator } from '../../graph/node.js';
import type { Kernel } from '../../graph/step.js';
import { widened } from '../../values/arithmetic.js';
import { entry, entryOf, reshape, transpose } from '../../values/layout.js';
import { extentsOf, indicesTo } from '../../values/shapes.js';
import type { Value } from '../../values/value.js';
import { ACTIVATION_FUNCTIONS } from '../activations.js';
import { type Cell, type Direction, gruCell, LSTM_CELL, partsOf, RNN_CELL } from './cells.js';
import { floatMatrices, type MatrixReader } from './matrices.js';

/** Those of all directions in turn. Each takes the parameters that it needs from the lists. */
function activationsOf(node: Node, defaults: string[]): core.Unary[] {
  const listOf = (name: string) => [...(node.list('floats', `activation_${name}`) ?? [])];
  const left = { alpha: listOf('alpha'), beta: listOf('beta'), gamma: [] };
  const names = node.list('strings', 'activations') ?? defaults;
  if (names.length < defaults.length) throw node.damaged(`needs ${defaults.length} activations`);
  return names.map((name) => {
    const known = Object.entries(ACTIVATION_FUNCTIONS).find(([each]) => each.toLowerCase() === name.toLowerCase());
    if (!known) node.refuse(`the activation ${show(name)}`);
    return known?.[1]((parameter, fallback) => left[parameter].shift() ?? fallback) ?? core.tanh;
  });
}

function clipOf(node: Node): core.Unary {
  const limit = node.float('clip');
  return (x) => (limit === undefined ? x : core.clamp(x, -limit, limit));
}

const stacked = (items: Tensor[], axis: number): Tensor =>
  core.concat(
    items.map((item) => core.reshape(item, item.shape.toSpliced(axis, 0, 1))),
    { axis },
  );

/** One direction's way through the steps. */
interface Pass {
  /** [steps, batch, gates * hidden]: the inputs' share. */
  gates: Tensor;
  initial: Tensor[];
  /** [batch, 1]. Past its length, a sequence keeps its state and gives zeros. */
  lengths: Tensor | undefined;
  isReversed: boolean;
}

/** Gives the outputs of all steps, and then the last state. */
function run(cell: Cell, direction: Direction, { gates, initial, lengths, isReversed }: Pass): Tensor[] {
  const steps = indicesTo(gates.shape[0]!);
  const outputs: Tensor[] = [];
  let state = initial;
  for (const step of isReversed ? steps.toReversed() : steps) {
    const next = cell.step(entryOf(gates, 0, step), state, direction);
    const isWithin = lengths && core.greater(lengths, step);
    outputs[step] = isWithin ? core.where(isWithin, next[0]!, 0) : next[0]!;
    state = isWithin ? next.map((each, i) => core.where(isWithin, each, state[i]!)) : next;
  }
  // As in ONNX Runtime, an empty sequence ends with zeros.
  return [stacked(outputs, 0), ...state.map((each) => (lengths ? core.where(lengths, each, 0) : each))];
}

const DIRECTIONS = { forward: [false], reverse: [true], bidirectional: [false, true] };

function layerOf(node: Node, cell: Cell, read: MatrixReader): Kernel {
  const [{ ctx }, reversals, isBatchFirst] = [node, node.choice('direction', DIRECTIONS), node.flag('layout')];
  const defaults = reversals.flatMap(() => cell.activations);
  const [activations, clip] = [activationsOf(node, defaults), clipOf(node)];
  const gateCount = cell.groups.reduce((sum, gates) => sum + gates);
  const [inputMatrices, stateMatrices] = [read(node, 1, [gateCount]), read(node, 2, cell.groups)];
  // The matrices show it.
  node.ignore('hidden_size');
  node.gives(...indicesTo(1 + cell.states).map(() => node.typeOf(0)));
  const batchSecond = (x: Value) => (isBatchFirst ? transpose(x, [1, 0, 2]) : x);

  return (...inputs: (Value | undefined)[]) => {
    const [given, , , biases, givenLengths, h, c, peepholes] = inputs;
    const [x, forInputs, forState] = [widened(batchSecond(given!)), inputMatrices(inputs), stateMatrices(inputs)];
    const [[, batch], hidden] = [extentsOf('the input', x.shape, 3), forState[0]![0]!.depth];
    const lengths = givenLengths && reshape(givenLengths, [-1, 1]).tensor;

    function runDirection(isReversed: boolean, i: number): Tensor[] {
      const own = (all: Value | undefined, shape: number[]) => (all ? widened(entry(all, 0, i)) : ctx.full(shape, 0));
      const [inputBias, stateBias] = partsOf(own(biases, [2 * gateCount * hidden]), 2);
      const direction = {
        recurrent: forState[i]!.map(({ multiply }) => multiply),
        bias: stateBias!,
        peepholes: peepholes && partsOf(own(peepholes, []), 3),
        activations: activations.slice(i * cell.activations.length),
        clip,
      };
      const gates = forInputs[i]![0]!.multiply(x, {
        bias: cell.joinsBiases ? core.add(inputBias!, stateBias!) : inputBias,
      });
      const initial = [h, c].slice(0, cell.states).map((state) => own(state && batchSecond(state), [batch, hidden]));
      return run(cell, direction, { gates, initial, lengths, isReversed });
    }

    const passes = reversals.map(runDirection);
    const ofAll = (place: number) => passes.map((results) => results[place]!);
    const outputs = stacked(ofAll(0), 1);
    const finals = indicesTo(1 + cell.states, 1).map((place) => stacked(ofAll(place), isBatchFirst ? 1 : 0));
    return [isBatchFirst ? core.transpose(outputs, [2, 0, 1, 3]) : outputs, ...finals];
  };
}

export function lstmOf(node: Node, read: MatrixReader): Kernel {
  node.only('input_forget', 0);
  return layerOf(node, LSTM_CELL, read);
}

export const RECURRENT = {
  RNN: operator([3, 6], (node) => layerOf(node, RNN_CELL, floatMatrices)),
  GRU: operator([3, 6], (node) => layerOf(node, gruCell(node.flag('linear_before_reset')), floatMatrices)),
  LSTM: operator([3, 8], (node) => lstmOf(node, floatMatrices)),
};
