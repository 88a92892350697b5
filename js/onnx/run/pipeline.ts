// Runs the segments of a graph one after another, and frees each value after its last use.
import { disposeAll, type Value } from '../values/value.js';

export interface Segment {
  inputs: readonly string[];
  /** One may have the name of an input, which it then replaces. */
  outputs: readonly string[];
  /** It leaves its inputs to the caller, who also owns the results. */
  run(inputs: Value[]): Value[] | Promise<Value[]>;
  dispose?(): void;
}

export class Pipeline implements Segment {
  /** For each segment, the values that no later one needs. */
  readonly #lastUsedBy: string[][];

  constructor(
    readonly inputs: readonly string[],
    readonly outputs: readonly string[],
    private readonly segments: readonly Segment[],
    private readonly constants: ReadonlyMap<string, Value>,
  ) {
    const lastUse = new Map<string, number>();
    segments.forEach((segment, i) => [...segment.inputs, ...segment.outputs].forEach((name) => lastUse.set(name, i)));
    for (const name of outputs) lastUse.delete(name);
    this.#lastUsedBy = segments.map(() => []);
    for (const [name, i] of lastUse) this.#lastUsedBy[i]!.push(name);
  }

  async run(inputs: Value[]): Promise<Value[]> {
    const given = new Map(this.inputs.map((name, i) => [name, inputs[i]!]));
    const made = new Map<string, Value>();
    const find = (name: string) => made.get(name) ?? given.get(name) ?? this.constants.get(name)!;
    const free = (name: string) => {
      made.get(name)?.dispose();
      made.delete(name);
    };
    try {
      for (const [i, segment] of this.segments.entries()) {
        const results = await segment.run(segment.inputs.map(find));
        for (const [place, result] of results.entries()) {
          const name = segment.outputs[place];
          if (!name) result.dispose();
          else {
            free(name);
            made.set(name, result);
          }
        }
        this.#lastUsedBy[i]!.forEach(free);
      }
      return this.outputs.map((name) => find(name).share());
    } finally {
      disposeAll(made.values());
    }
  }

  dispose(): void {
    for (const segment of this.segments) segment.dispose?.();
  }
}
