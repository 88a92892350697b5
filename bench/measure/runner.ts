// Drives one library through rows. Arguments and results are plain JSON, so a runner may live in another process.
import { countTraffic, listDispatches, type GpuTraffic } from './gpu-traffic.ts';
import type { Backend, Environment, Job, Library, LibraryName } from '../libraries/library.ts';
import { openLibrary } from '../libraries/open.ts';
import { makeOperands } from '../workloads/operands.ts';
import { sampleIndices } from '../reference/reference.ts';
import { clock, longestStall, warmUp, type Effort } from './timing.ts';
import { copiesOf, outputSize } from '../workloads/cost.ts';
import type { Workload } from '../workloads/workloads.ts';

/** The part of a runner that `compare` uses. */
export type Contender = Pick<Runner, 'settings' | 'load' | 'warmUp' | 'traffic' | 'time' | 'unload'>;

const keyOf = ({ id, setting }: Workload) => `${id}, ${setting}`;

export class Runner {
  readonly library: Library;
  readonly #backend: Backend;
  /** The loaded rows, each with a job for every copy of its weights. */
  readonly #loaded = new Map<string, { jobs: Job[]; turn: number }>();
  #warmed = false;

  static async open(name: LibraryName, environment: Environment): Promise<Runner> {
    return new Runner(await openLibrary(name, environment), environment.backend);
  }

  constructor(library: Library, backend: Backend) {
    this.library = library;
    this.#backend = backend;
  }

  async settings(w: Workload): Promise<string[]> {
    return this.library.settings?.(w) ?? [];
  }

  /** Makes the row resident and runs it once. Gives its outputs at `sampleIndices`, or null if the library lacks it. */
  async load(w: Workload): Promise<number[] | null> {
    const operands = makeOperands(w);
    const jobs: Job[] = [];
    this.#loaded.set(keyOf(w), { jobs, turn: 0 });
    let outputs: ArrayLike<number | bigint> = [];
    while (jobs.length < copiesOf(w)) {
      const job = await this.library.prepare(w, operands);
      if (!job) return null;
      jobs.push(job);
      outputs = await job.read();
    }
    if (outputs.length !== outputSize(w)) throw new Error(`${outputs.length} outputs, not ${outputSize(w)}`);
    return sampleIndices(w).map((index) => Number(outputs[index]));
  }

  /** Gives a first estimate of a call's milliseconds. */
  warmUp(w: Workload, effort: Effort): Promise<number> {
    // A library's first row, and a whole model, give the engine far more new code to optimise.
    const warmUpMs = effort.warmUpMs * (this.#warmed && w.op !== 'minilm' ? 1 : 8);
    this.#warmed = true;
    return warmUp((calls) => this.time(w, calls), { ...effort, warmUpMs });
  }

  /** On a GPU: what one call asks of it. */
  async traffic(w: Workload): Promise<GpuTraffic | undefined> {
    return this.#backend === 'webgpu' ? countTraffic(() => this.time(w, 1)) : undefined;
  }

  /** The milliseconds of one call in a batch. On wasm each call is waited for; on a GPU, the batch as a whole. */
  async time(w: Workload, calls: number): Promise<number> {
    const row = this.#loaded.get(keyOf(w))!;
    const waitForEach = this.#backend === 'wasm' && w.timing !== 'host';
    const issuing = await clock(async () => {
      for (let call = 0; call < calls; call++) {
        const issued = row.jobs[row.turn++ % row.jobs.length]!.run();
        if (issued) await issued;
        if (waitForEach) await this.library.sync();
      }
    });
    const waiting = await clock(() => this.library.sync());
    return (w.timing === 'host' ? issuing : issuing + waiting) / calls;
  }

  /** How long one call keeps this thread from its timers, in milliseconds. */
  longestTask(w: Workload): Promise<number> {
    return longestStall(() => this.time(w, 1));
  }

  /**
   * For webgemm: what one call runs. On a GPU, a kernel's name would not show how the work is split, so that is its
   * dispatches. It loads and unloads the row by itself.
   */
  async kernels(w: Workload): Promise<string[]> {
    const list = this.#backend === 'webgpu' ? listDispatches : this.library.kernelsOf!;
    try {
      await this.load(w);
      return await list(() => this.time(w, 1));
    } finally {
      await this.unload(w);
    }
  }

  async unload(w: Workload): Promise<void> {
    const jobs = this.#loaded.get(keyOf(w))?.jobs ?? [];
    this.#loaded.delete(keyOf(w));
    for (const job of jobs) await job.dispose();
  }
}
