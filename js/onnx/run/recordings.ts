// The recordings of a block: one for each combination of its inputs' shapes, and of the values that the host knows.
import type { Compiled, Shape, Tensor } from 'webgemm';
import type { ElementType } from '../values/elements.js';
import { Value } from '../values/value.js';
import type { Block } from './block.js';

/** The least recently used goes first. */
const MAX_RECORDINGS = 32;

/** All that a recording depends on, of one value. */
export interface Signature {
  type: ElementType;
  dims: Shape;
  numbers: readonly number[] | undefined;
}

/** The signature of each value of a block, as it was recorded. */
export type Trace = Map<string, Signature>;

/** A result that the host knows stays the same on every replay. */
type Recording = Compiled<[Tensor[]], (Value | { type: ElementType; tensor: Tensor })[]>;

const signatureOf = ({ type, dims, numbers }: Value): Signature => ({ type, dims, numbers });

const numberKey = (value: number) => (Object.is(value, -0) ? '-0' : value);

/** It is the same for inputs that one recording serves. */
export const keyOf = (inputs: readonly Signature[]): string =>
  inputs.map(({ dims, numbers }) => (numbers ? `${dims}=${numbers.map(numberKey)}` : `${dims}`)).join(' ');

const tensorsOf = (inputs: readonly Value[]): Tensor[] =>
  inputs.flatMap((input) => (input.numbers ? [] : input.tensor));

export class Recordings {
  readonly #block: Block;
  readonly #kept = new Map<string, Recording>();

  constructor(block: Block) {
    this.#block = block;
  }

  has(key: string): boolean {
    return this.#kept.has(key);
  }

  /** Records, and compiles the pipelines side by side. */
  async add(key: string, inputs: readonly Value[]): Promise<Trace> {
    // The body outlives this call, and must not keep the trace alive.
    const traces: Trace[] = [];
    const recording = this.#compile(inputs.map(signatureOf), (trace) => traces.splice(0, 1, trace));
    try {
      await recording.prepare(tensorsOf(inputs));
    } catch (error) {
      recording.dispose();
      throw error;
    }
    this.#kept.set(key, recording);
    if (this.#kept.size > MAX_RECORDINGS) this.#forget(this.#kept.keys().next().value!);
    return traces.pop()!;
  }

  #compile(signatures: Signature[], onTrace: (trace: Trace) => void): Recording {
    const block = this.#block;
    const { ctx } = block.shared;
    return ctx.compile((tensors: Tensor[]) => {
      let next = 0;
      const inputs = signatures.map(
        ({ type, dims, numbers }) => new Value(ctx, type, dims, numbers ? { numbers } : { tensor: tensors[next++] }),
      );
      const values = block.evaluate(inputs);
      onTrace(new Map(Array.from(values, ([name, value]) => [name, signatureOf(value)])));
      return block
        .outputsOf(values)
        .map((value) => (value.numbers ? value.share() : { type: value.type, tensor: value.share().tensor }));
    });
  }

  replay(key: string, inputs: readonly Value[]): Value[] {
    const recording = this.#kept.get(key)!;
    this.#kept.delete(key);
    this.#kept.set(key, recording);
    const { ctx } = this.#block.shared;
    return recording(tensorsOf(inputs)).map((result) =>
      result instanceof Value ? result : new Value(ctx, result.type, result.tensor.shape, result),
    );
  }

  #forget(key: string): void {
    this.#kept.get(key)!.dispose();
    this.#kept.delete(key);
  }

  dispose(): void {
    for (const key of this.#kept.keys()) this.#forget(key);
  }
}
