// Branches and loops. None of these is recorded, but the graphs within them are.
import { type Context, WebGemmError } from 'webgemm';
import { show } from '../../check.js';
import { type Node, operator } from '../graph/node.js';
import { scoped } from '../run/evaluate.js';
import type { ElementType } from '../values/elements.js';
import { entry, stack } from '../values/layout.js';
import { axisOf, indicesTo, limitedCount, mismatch } from '../values/shapes.js';
import { disposeAll, Value } from '../values/value.js';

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

/** How the values of all turns lie in one tensor. */
interface Stacking {
  axis: number;
  isReversed: boolean;
}

/** What a loop holds between turns: the values that it carries on, and those that it has collected. */
class Turns {
  carried: Value[];
  readonly #collected: { type: ElementType; items: Value[] }[];

  /** `types` are those of all that a turn gives. */
  constructor(initial: Value[], types: ElementType[]) {
    this.carried = initial.map((value) => value.share());
    this.#collected = types.slice(initial.length).map((type) => ({ type, items: [] }));
  }

  /** Takes over what a turn gave. */
  add(results: Value[]): void {
    disposeAll(this.carried);
    this.carried = results.slice(0, this.carried.length);
    results.slice(this.carried.length).forEach((value, i) => this.#collected[i]!.items.push(value));
  }

  results(ctx: Context, stackings: Stacking[] = []): Value[] {
    const stacked = () =>
      this.#collected.map(({ type, items }, i) => {
        if (items.length === 0) return new Value(ctx, type, [0], { numbers: [] });
        return stack(stackings[i]?.isReversed ? items.toReversed() : items, stackings[i]?.axis ?? 0);
      });
    return scoped(ctx, () => [...this.carried, ...stacked()]);
  }

  dispose(): void {
    disposeAll([...this.carried, ...this.#collected.flatMap(({ items }) => items)]);
  }
}

const Loop = operator([0, Infinity], (node) => {
  while (node.inputs.length < 2) node.inputs.push('');
  const carriedCount = node.inputs.length - 2;
  const carriedTypes = indicesTo(carriedCount).map((i) => node.typeOf(i + 2));
  const body = node.graph('body', ['int64', 'bool', ...carriedTypes]);
  if (body.outputTypes.length <= carriedCount) throw node.damaged(`needs a body of over ${carriedCount} outputs`);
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
    const [limit, condition] = inputs;
    const turns = new Turns(inputs.slice(2, 2 + carriedCount), body.outputTypes.slice(1));
    try {
      for (let index = 0, goesOn = condition?.item !== 0; goesOn && index < (limit?.item ?? Infinity); index++) {
        const [verdict, ...results] = await turn(index, turns.carried, inputs);
        turns.add(results);
        try {
          goesOn = (await verdict!.read()).item !== 0;
        } finally {
          verdict!.dispose();
        }
      }
      return turns.results(node.ctx);
    } finally {
      turns.dispose();
    }
  }
  return { waiting };
});

function stackingsOf(node: Node, side: 'input' | 'output', count: number): Stacking[] {
  const [axes, directions] = [node.ints(`scan_${side}_axes`), node.ints(`scan_${side}_directions`)];
  return indicesTo(count).map((i) => ({ axis: axes?.[i] ?? 0, isReversed: Boolean(directions?.[i]) }));
}

const Scan = operator([0, Infinity], (node) => {
  if (node.opset < 9) node.refuse(`opset ${node.opset}`);
  const count = node.inputs.length;
  const carriedCount = count - node.requiredInt('num_scan_inputs');
  if (carriedCount < 0 || carriedCount >= count) throw node.damaged(`needs to scan 1 to ${count} of its inputs`);
  const types = indicesTo(count).map((place) => node.typeOf(place));
  const body = node.graph('body', types);
  if (body.outputTypes.length < carriedCount) throw node.damaged(`needs a body of ${carriedCount} outputs or more`);
  const sources = stackingsOf(node, 'input', count - carriedCount);
  const targets = stackingsOf(node, 'output', body.outputTypes.length - carriedCount);
  node.gives(...body.outputTypes);

  async function waiting(...inputs: Value[]): Promise<Value[]> {
    const scanned = sources.map(({ axis, isReversed }, i) => {
      const x = inputs[carriedCount + i]!;
      return { x, axis: axisOf(axis, x.rank), isReversed };
    });
    const lengths = scanned.map(({ x, axis }) => x.dims[axis]!);
    const length = limitedCount(lengths[0]!);
    if (lengths.some((other) => other !== length)) throw mismatch(`it scans inputs of lengths ${show(lengths)}`);
    // On the device, so that one recording of the body serves every turn.
    const entriesAt = (index: number) =>
      scanned.map(({ x, axis, isReversed }) => entry(x, axis, isReversed ? length - 1 - index : index).uploaded());
    const turns = new Turns(inputs.slice(0, carriedCount), body.outputTypes);
    try {
      for (let index = 0; index < length; index++) {
        const entries = scoped(node.ctx, () => entriesAt(index));
        turns.add(await body.run([...turns.carried, ...entries], inputs).finally(() => disposeAll(entries)));
      }
      return turns.results(node.ctx, targets);
    } finally {
      turns.dispose();
    }
  }
  return { waiting };
});

export const CONTROL = { If, Loop, Scan };
