// Patterns of steps, and the means to put one step in the place of a match.
import type { Tensor } from 'webgemm';
import { evaluateAll } from '../../run/evaluate.js';
import type { Value } from '../../values/value.js';
import type { Constant } from '../constant.js';
import { hostInputsOf, type Step } from '../step.js';

/** The graph as it was before any fusion. */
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
  /** The step that each mark stands for. */
  marks: Readonly<Record<string, Step | undefined>>;
  /** Each comes after those that its own pattern matched, so they can run in this order. */
  steps: readonly Step[];
}

/** Every way to extend `match` so that it covers the value `name`. */
export type Pattern = (name: string, match: Match, view: View) => Match[];

/** Any value from outside the match. A tag that comes twice must stand for the same one. */
export const tag =
  (key: string): Pattern =>
  (name, match) =>
    name && (match.names[key] ?? name) === name ? [{ ...match, names: { ...match.names, [key]: name } }] : [];

export const both =
  (first: Pattern, second: Pattern): Pattern =>
  (name, match, view) =>
    first(name, match, view).flatMap((each) => second(name, each, view));

/** Names the last step of `inner`. A mark that comes twice must stand for the same one. */
export const marked = (key: string, inner: Pattern): Pattern =>
  both((name, match, { producers }) => {
    const step = producers.get(name);
    return (match.marks[key] ?? step) === step ? [{ ...match, marks: { ...match.marks, [key]: step } }] : [];
  }, inner);

export const when =
  (test: (name: string, view: View) => unknown): Pattern =>
  (name, match, view) =>
    test(name, view) ? [match] : [];

export const constant = (key: string): Pattern =>
  both(
    when((name, view) => view.constants.has(name)),
    tag(key),
  );

/** A value that follows from shapes and small constants. */
export const known = (key: string): Pattern =>
  both(
    when((name, view) => view.known.has(name)),
    tag(key),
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

/** A tag may fall on a value that the match itself makes, as in `x + x`. One step could not then stand for it. */
export const takesTagsFromOutside = ({ names, steps }: Match): boolean =>
  !steps.some(({ outputs }) => Object.values(names).some((name) => outputs.includes(name!)));

/** Whether a value within the match has another reader, so that its step could not be changed. */
export const isShared = ({ steps }: Match, { uses }: View): boolean =>
  steps.slice(0, -1).some(({ outputs }) => uses.get(outputs[0]!) !== 1);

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
    return result ?? evaluateAll(steps, inputs, given).get(root.outputs[0]!)!;
  }
  const hostInputs = inputs.flatMap((name, place) => (onHost.includes(name) ? place : []));
  return [{ ...root, operator, inputs, attributes: {}, hostInputs, hostRole: undefined, packings: [], kernel }];
}
