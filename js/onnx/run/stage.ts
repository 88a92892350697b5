// Runs a block: as a replay if its shapes are known, through a split if they keep changing, and else by recording it.
import type { Value } from '../values/value.js';
import type { Block } from './block.js';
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
    const key = inputs.map(keyOf).join(' ');
    const [isRepeated, earlier] = [key === this.#lastKey, this.#lastTrace];
    this.#lastKey = key;
    this.#lastTrace = undefined;
    if (!this.#recordings.has(key)) {
      const outputs = !isRepeated && this.#split?.suits(inputs) && (await this.#runSplit(this.#split, inputs));
      if (outputs) return outputs;
      await this.#record(key, inputs, earlier);
    }
    return this.#recordings.replay(key, inputs);
  }

  /** A split rests on guesses. If it fails, a recording gives the results, or the true error. */
  async #runSplit({ pipeline }: Split, inputs: Value[]): Promise<Value[] | undefined> {
    try {
      return await pipeline.run(inputs);
    } catch {
      pipeline.dispose();
      return (this.#split = undefined);
    }
  }

  async #record(key: string, inputs: Value[], earlier: Trace | undefined): Promise<void> {
    await this.#recordings.add(key, inputs, (trace) => (this.#lastTrace = trace));
    const split = earlier && splitBlock(this.#block, earlier, this.#lastTrace!);
    if (!split) return;
    this.#split?.pipeline.dispose();
    this.#split = split;
  }

  dispose(): void {
    this.#recordings.dispose();
    this.#split?.pipeline.dispose();
  }
}
