// Runs a block: as a replay if its shapes are known, through a split if they keep changing, and else by recording it.
import type { Value } from '../values/value.js';
import type { Block } from './block.js';
import { WRONG_GUESS } from './guesses.js';
import type { Segment } from './pipeline.js';
import { keyOf, Recordings, type Trace } from './recordings.js';
import { type Split, splitBlock } from './split.js';

export class Stage implements Segment {
  readonly inputs: readonly string[];
  readonly outputs: readonly string[];
  readonly #block: Block;
  readonly #recordings: Recordings;
  #split: Split | undefined;
  #lastKey: string | undefined;
  /** That of the last run, if it had to record. */
  #lastTrace: Trace | undefined;

  constructor(block: Block) {
    ({ inputs: this.inputs, outputs: this.outputs } = block);
    this.#block = block;
    this.#recordings = new Recordings(block);
  }

  async run(inputs: Value[]): Promise<Value[]> {
    const key = keyOf(inputs);
    const [lastKey, lastTrace] = [this.#lastKey, this.#lastTrace];
    [this.#lastKey, this.#lastTrace] = [key, undefined];
    if (this.#recordings.has(key)) return this.#recordings.replay(key, inputs);

    // Shapes that come twice in a row have stopped changing, and are worth a recording.
    const outputs = key === lastKey ? undefined : await this.#runSplit(inputs);
    if (outputs) return outputs;

    this.#lastTrace = await this.#recordings.add(key, inputs);
    if (lastTrace) this.#replaceSplit(splitBlock(this.#block, lastTrace, this.#lastTrace) ?? this.#split);
    return this.#recordings.replay(key, inputs);
  }

  /** It gives nothing if there is no split for these inputs, or its guesses prove wrong. */
  async #runSplit(inputs: Value[]): Promise<Value[] | undefined> {
    try {
      return this.#split?.suits(inputs) ? await this.#split.pipeline.run(inputs) : undefined;
    } catch (error) {
      if ((error as Error).cause !== WRONG_GUESS) throw error;
      this.#replaceSplit(undefined);
      return undefined;
    }
  }

  #replaceSplit(split: Split | undefined): void {
    if (split !== this.#split) this.#split?.pipeline.dispose();
    this.#split = split;
  }

  dispose(): void {
    this.#recordings.dispose();
    this.#replaceSplit(undefined);
  }
}
