// Patterns of steps, and the means to put one step in the place of a match.
import type { Tensor } from 'webgemm';
import { evaluateAll } from '../../run/evaluate.js';
import type { Value } from '../../values/value.js';
import type { Constant } from '../constant.js';
import { hostInputsOf, type Step } from '../step.js';

/** The graph up to the step that is being matched. */
export interface View {
  producers: Map<string, Step>;
  constants: Map<string, Constant>;
  /** The values that the host can compute before any data is known. */
  known: Set<string>;
  /** How many inputs and outputs name each value. */
  uses: Map<string, number>;
}

export interface Match {
  /** The value that each tag stands for. */
  names: Readonly<Record<string, string | undefined>>;
  /** In an order in which they can run. */
  steps: readonly Step[];
}

/** Every way to extend `match` so that it covers the value `name`. */
export type Pattern = (name: string, match: Match, view: View) => Match[];

/** Any value. A tag that comes twice must stand for the same one. */
export const tag =
  (key: string, inner?: Pattern): Pattern =>
  (name, match, view) => {
    if (!name || (match.names[key] ?? name) !== name) return [];
    const tagged = { ...match, names: { ...match.names, [key]: name } };
    return inner ? inner(name, tagged, view) : [tagged];
  };

export const when =
  (test: (name: string, view: View) => unknown): Pattern =>
  (name, match, view) =>
    test(name, view) ? [match] : [];

export const constant = (key: string): Pattern =>
  tag(
    key,
    when((name, view) => view.constants.has(name)),
  );

/** A value that follows from shapes and small constants. */
export const known = (key: string): Pattern =>
  tag(
    key,
    when((name, view) => view.known.has(name)),
  );

export function scalarOf(name: string, { constants }: View): Value | undefined {
  const given = constants.get(name);
  return given?.numbers?.length === 1 && given.value.rank <= 1 ? given.value : undefined;
}

/** A constant that is this number, as nearly as its type can be. */
export const near = (number: number): Pattern =>
  when((name, view) => {
    const value = scalarOf(name, view);
    return value && Math.abs(value.item - number) <= Math.abs(number) * (value.type === 'float16' ? 1e-3 : 1e-6);
  });

export const either =
  (...patterns: Pattern[]): Pattern =>
  (name, match, view) =>
    patterns.flatMap((pattern) => pattern(name, match, view));

/** `inner`, with `wrap` around it or not. */
export const maybe = (wrap: (inner: Pattern) => Pattern, inner: Pattern): Pattern => either(wrap(inner), inner);

const COMMUTATIVE = new Set(['Add', 'Mul']);

/** The first result of a step whose inputs start with `inputs`. */
export const op =
  (operator: string, ...inputs: Pattern[]): Pattern =>
  (name, match, view) => {
    const step = view.producers.get(name);
    if (step?.operator !== operator || step.outputs[0] !== name) return [];
    const orders = COMMUTATIVE.has(operator) ? [inputs, inputs.toReversed()] : [inputs];
    const inTurn = (matches: Match[], pattern: Pattern, i: number) =>
      matches.flatMap((each) => pattern(step.inputs[i] ?? '', each, view));
    return orders
      .flatMap((order) => order.reduce(inTurn, [match]))
      .map((each) => (each.steps.includes(step) ? each : { ...each, steps: [...each.steps, step] }));
  };

export interface Fusion {
  /** The operators that a match can end with. */
  roots: readonly string[];
  pattern: Pattern;
  /** The steps to put in the place of the last one, unless this match does not suit after all. */
  replace(match: Match, view: View): Step[] | undefined;
}

export const stepOf = (match: Match, key: string, view: View): Step => view.producers.get(match.names[key]!)!;

/** The tagged values that a match takes from outside. */
export type Tagged = Record<string, Value | undefined>;

/**
 * One step for all of a match. Shapes are known only as it runs, so `attempt` may give nothing, and the matched steps
 * then run after all. Those of them that something else reads stay in the graph too.
 */
export function fused(
  operator: string,
  { names, steps }: Match,
  attempt: (tagged: Tagged) => Tensor | undefined,
): Step[] {
  const root = steps.at(-1)!;
  const made = new Set(steps.flatMap((step) => step.outputs));
  const inputs = [...new Set(steps.flatMap((step) => step.inputs))].filter((name) => name && !made.has(name));
  const onHost = steps.flatMap(hostInputsOf);
  const places = Object.entries(names).map(([key, name]) => [key, inputs.indexOf(name!)] as const);
  function kernel(...given: Value[]) {
    const result = attempt(Object.fromEntries(places.map(([key, place]) => [key, given[place]])));
    if (result) return result;
    const values = new Map(inputs.map((name, i) => [name, given[i]!]));
    evaluateAll(steps, values);
    return values.get(root.outputs[0]!)!;
  }
  const hostInputs = inputs.flatMap((name, place) => (onHost.includes(name) ? place : []));
  return [{ ...root, operator, inputs, attributes: {}, hostInputs, hostRole: undefined, packings: [], kernel }];
}
