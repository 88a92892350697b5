// Checks and times one case of `--shapes` beside its yardstick. It runs in the page or process that has the context.
import { add, createContext, gather, reshape, slice, type Context, type Tensor } from 'webgemm';
import type { Environment } from '../libraries/library.ts';
import { bind, operationJob, readAndDispose } from '../libraries/webgemm.ts';
import { callsPerBatch, clock, roundsFor, typical, warmUp, type Batch, type Effort } from '../measure/timing.ts';
import { outputAt } from '../reference/outputs.ts';
import { check, sampleIndices } from '../reference/reference.ts';
import { operandShapes, sizeOf } from '../workloads/extents.ts';
import { makeOperands, type Operand } from '../workloads/operands.ts';
import { randomFloats, seededRandom } from '../workloads/random.ts';
import type { SingleWorkload } from '../workloads/workloads.ts';
import type { Yardstick } from './families.ts';
import { plainLoop } from './plain-loops.ts';
import { cheapSamples } from './samples.ts';

/** Milliseconds a call. */
export interface ShapeTimes {
  ms: number;
  yardstickMs: number;
}

/** Operands start at multiples of this many values, so that they are aligned as tensors of their own would be. */
const ALIGNMENT = 64;

/** A GPU lowers its clocks while a case is compiled and checked, so it then works for as long, up to this. */
const MAX_GPU_WARM_UP_MS = 150;

/** The two take turns, so that both meet the same noise. */
async function inTurns(ours: Batch, yardstick: Batch, effort: Effort): Promise<ShapeTimes> {
  const [ourMs, yardstickMs] = [await warmUp(ours, effort), await warmUp(yardstick, effort)];
  const [ourSamples, yardstickSamples]: [number[], number[]] = [[], []];
  for (let round = 0; round < roundsFor(ourMs, effort); round++) {
    yardstickSamples.push(await yardstick(callsPerBatch(yardstickMs, effort)));
    ourSamples.push(await ours(callsPerBatch(ourMs, effort)));
  }
  return { ms: typical(ourSamples), yardstickMs: typical(yardstickSamples) };
}

export class ShapeMeter {
  readonly #ctx: Context;
  /** The operands of every case against an add are views of these values, which are made and uploaded once. */
  readonly #values: Float32Array<ArrayBuffer>;
  readonly #resident: Tensor;

  /** `values` is the size of the largest operand to come. */
  static async open({ backend, threads }: Environment, values: number): Promise<ShapeMeter> {
    return new ShapeMeter(await createContext(backend === 'wasm' ? { backend, threads } : { backend }), values);
  }

  constructor(ctx: Context, values: number) {
    this.#ctx = ctx;
    // A broadcast operand may be half as large again.
    this.#values = randomFloats(1.5 * values, 4, seededRandom(1));
    this.#resident = ctx.tensor(this.#values);
  }

  /** Throws if a result is wrong. */
  measure(w: SingleWorkload, against: Yardstick, effort: Effort): Promise<ShapeTimes> {
    return against === 'add' ? this.#againstAdd(w, effort) : this.#againstLoop(w, effort);
  }

  async #againstAdd(w: SingleWorkload, effort: Effort): Promise<ShapeTimes> {
    if (!('shape' in w)) throw new Error(`${w.id} has no one shape to add to`);
    const start = performance.now();
    const { operands, tensors } = this.#views(operandShapes(w));
    const flat = slice(this.#resident, { end: sizeOf(w.shape) });
    try {
      const call = bind(w, tensors);
      const indices = cheapSamples(w);
      // Only the samples are read back.
      const samples = await readAndDispose(this.#ctx.scope(() => gather(reshape(call(), [-1]), indices)));
      check(w, [...samples], indices.map(outputAt(w, operands)), indices);
      const ours = this.#batch(() => call().dispose());
      const yardstick = this.#batch(() => add(flat, 1).dispose());
      if (this.#ctx.backend === 'webgpu') {
        await warmUp(yardstick, { ...effort, warmUpMs: Math.min(performance.now() - start, MAX_GPU_WARM_UP_MS) });
      }
      return await inTurns(ours, yardstick, effort);
    } finally {
      for (const view of [flat, ...tensors]) view.dispose();
    }
  }

  async #againstLoop(w: SingleWorkload, effort: Effort): Promise<ShapeTimes> {
    const operands = makeOperands(w);
    const [job, loop] = [operationJob(this.#ctx, w, operands), plainLoop(w, operands)];
    try {
      const indices = sampleIndices(w);
      const expected = indices.map(outputAt(w, operands));
      for (const outputs of [await job.read(), loop()]) {
        const samples = indices.map((index) => Number(outputs[index]));
        check(w, samples, expected);
      }
      return await inTurns(this.#batch(job.run), this.#batch(loop), effort);
    } finally {
      await job.dispose();
    }
  }

  /** Operands of these shapes that do not overlap, on the host and on the device. */
  #views(shapes: number[][]): { operands: Operand[]; tensors: Tensor[] } {
    const [operands, tensors]: [Operand[], Tensor[]] = [[], []];
    let start = 0;
    for (const shape of shapes) {
      const end = start + sizeOf(shape);
      operands.push({ data: this.#values.subarray(start, end), shape });
      tensors.push(this.#ctx.scope(() => reshape(slice(this.#resident, { start, end }), shape)));
      start = ALIGNMENT * Math.ceil(end / ALIGNMENT);
    }
    return { operands, tensors };
  }

  /** As in the rows: on wasm each call is waited for; on a GPU, the batch as a whole. */
  #batch(call: () => unknown): Batch {
    return async (calls) => {
      const ms = await clock(async () => {
        for (let left = calls - 1; left >= 0; left--) {
          call();
          if (left === 0 || this.#ctx.backend === 'wasm') await this.#ctx.sync();
        }
      });
      return ms / calls;
    };
  }
}
