// A graph as this compiler sees it: steps in order, each of which knows how to run.
import type { Tensor } from 'webgemm';
import type { ElementType } from '../values/elements.js';
import type { Value } from '../values/value.js';
import type { Constant } from './constant.js';
import type { Resources } from './resources.js';

/** A tensor is given the type that its step declares. */
export type Result = Value | Tensor;
/** An optional input that is left out is undefined. */
export type Kernel = (...inputs: Value[]) => Result | readonly Result[];
/** One that may wait for the device, or differ from run to run. It owns its results, and disposes of all else. */
export type WaitingKernel = (...inputs: Value[]) => Promise<Value[]> | Value[];

/**
 * What the host can do of a step. 'dims' reads only its input's shape. 'keeps' gives at least as many elements as any
 * input has, so if the host needs its result it may as well have the inputs. 'shrinks' may take few from many.
 */
export type HostRole = 'dims' | 'keeps' | 'shrinks';

/** Prepares constants once, and gives the places of the inputs whose elements the kernel then does without. */
export type Packing = (constants: (Constant | undefined)[], step: Step, resources: Resources) => Promise<number[]>;

export interface Step {
  /** The operator, after its domain unless that is ONNX's own. */
  operator: string;
  /** What errors call it. */
  label: string;
  /** An empty name stands for an optional value that is left out. */
  inputs: string[];
  outputs: string[];
  types: ElementType[];
  /** As its operator read them, defaults included. */
  attributes: Record<string, unknown>;
  /** The places of the inputs whose elements it needs on the host. */
  hostInputs: number[];
  hostRole?: HostRole;
  packings: Packing[];
  /** If so, its kernel is a `WaitingKernel`, and is never recorded. */
  waits: boolean;
  kernel: Kernel | WaitingKernel;
}

export interface Graph {
  inputs: string[];
  outputs: string[];
  /** Each comes after those that give its inputs. */
  steps: Step[];
  constants: Map<string, Constant>;
}

export const hostInputsOf = (step: Step): string[] => step.hostInputs.flatMap((place) => step.inputs[place] || []);

/** `onHost` are the steps that the host must compute, and so needs all the inputs of. */
export const inputsOnHost = (step: Step, onHost: ReadonlySet<Step>): string[] =>
  onHost.has(step) ? step.inputs.filter(Boolean) : hostInputsOf(step);

/** How many inputs of steps, and outputs of the graph, name each value. */
export function countUses({ steps, outputs }: Graph): Map<string, number> {
  const uses = new Map<string, number>();
  for (const name of [...steps.flatMap((step) => step.inputs), ...outputs]) uses.set(name, (uses.get(name) ?? 0) + 1);
  return uses;
}

export const producersOf = ({ steps }: Graph): Map<string, Step> =>
  new Map(steps.flatMap((step) => step.outputs.map((name) => [name, step])));
