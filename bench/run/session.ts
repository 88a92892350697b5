// One run on one host: the rows in order, and then the measurements that need a fresh page or process.
import { compare, failureOf, type Outcome, type Row } from '../measure/compare.ts';
import { placement } from '../measure/entry.ts';
import type { Host, Remote } from '../hosts/service.ts';
import type { Environment, LibraryName } from '../libraries/library.ts';
import { bestOf, type MachineLimits } from '../machine/limits.ts';
import { check, expectedSamples } from '../reference/reference.ts';
import { rowFailures, type Footprint, type Run } from '../results/summary.ts';
import { typical, type Effort } from '../measure/timing.ts';
import { gemvBytes } from '../workloads/cost.ts';
import { LONG_PRODUCT, WORKLOADS, type Workload } from '../workloads/workloads.ts';

export interface Plan {
  libraries: LibraryName[];
  rows: Workload[];
  machine: boolean;
  longestTask: boolean;
  growth: [Workload, Workload][];
  effort: Effort;
  tune: boolean;
  readModel: Environment['readModel'];
}

const COLD_STARTS = 2;

export class Session {
  readonly #host: Host;
  readonly #plan: Plan;
  readonly #open: Partial<Record<LibraryName, Remote>> = {};
  readonly #descriptions: Run['libraries'] = {};

  constructor(host: Host, plan: Plan) {
    this.#host = host;
    this.#plan = plan;
  }

  async run(onRow: (row: Row) => void): Promise<Omit<Run, 'backend' | 'hardware' | 'command'>> {
    const plan = this.#plan;
    // Measured twice, since a limit taken in a busy moment would flatter every row.
    const machineBefore = plan.machine ? await this.#machine() : undefined;
    const rows: Row[] = [];
    try {
      for (const w of plan.rows) {
        rows.push(await (w.timing === 'cold' ? this.#coldStart(w) : this.#compare(w)));
        onRow(rows.at(-1)!);
      }
    } finally {
      for (const name of plan.libraries) await this.#close(name);
    }
    const machine = machineBefore && bestOf(machineBefore, await this.#machine());
    const longestTasks: Run['longestTasks'] = [];
    for (const isolated of plan.longestTask ? [true, false] : []) {
      longestTasks.push({ isolated, outcome: await this.#longestTask(isolated).catch(failureOf) });
    }
    const growth: Run['growth'] = [];
    for (const [base, tenfold] of plan.growth)
      growth.push([await this.#footprint(base), await this.#footprint(tenfold)]);
    return { libraries: this.#descriptions, rows, machine, longestTasks, growth };
  }

  async #compare(w: Workload): Promise<Row> {
    const { libraries, tune } = this.#plan;
    const closed = libraries.filter((name) => !this.#open[name]);
    await Promise.all(
      closed.map(async (name) => {
        this.#open[name] = await this.#host.start();
        this.#descriptions[name] = await this.#open[name].open(name);
      }),
    );
    if (tune && closed.includes('webgemm')) await this.#open.webgemm!.tune();
    const row = await compare(w, this.#open, this.#plan);
    // A library that failed may be in any state, so it starts anew for the next row.
    for (const { library } of rowFailures(row)) await this.#close(library);
    return row;
  }

  async #close(name: LibraryName): Promise<void> {
    await this.#open[name]?.close();
    delete this.#open[name];
  }

  async #fresh<T>(use: (remote: Remote) => Promise<T>, isolated?: boolean): Promise<T> {
    const remote = await this.#host.start(isolated);
    return use(remote).finally(() => remote.close());
  }

  #machine(): Promise<MachineLimits> {
    return this.#fresh((remote) => remote.measureMachine(WORKLOADS.filter(gemvBytes), this.#plan.effort));
  }

  async #coldStart(w: Workload): Promise<Row> {
    const expected = await expectedSamples(w, this.#plan.readModel);
    // The other peers cannot load this model.
    const names = this.#plan.libraries.filter((name) => name === 'webgemm' || name === 'onnxruntime');
    const outcomes: Row['outcomes'] = {};
    for (let round = 0; round < COLD_STARTS; round++) {
      for (const name of names) {
        const before = outcomes[name] ?? { samples: [] };
        if ('failure' in before) continue;
        outcomes[name] = await this.#fresh(async (remote) => {
          const { ms, outputs } = await remote.coldStart(name, w);
          const samples = [...before.samples, ms];
          const error = check(w, outputs ?? [], expected);
          return { ms: typical(samples), samples, error, ...placement(w, await remote.traffic(w)) };
        }).catch(failureOf);
      }
    }
    return { workload: w, outcomes };
  }

  #longestTask(isolated: boolean): Promise<Outcome> {
    const w = LONG_PRODUCT;
    return this.#fresh(async (remote) => {
      await remote.open('webgemm');
      const error = check(w, (await remote.load(w)) ?? [], await expectedSamples(w, undefined));
      const samples = [await remote.longestTask(w), await remote.longestTask(w)];
      return { ms: Math.max(...samples), samples, error };
    }, isolated);
  }

  /** In a new context, whose pool holds nothing from other rows. */
  #footprint(w: Workload): Promise<Footprint> {
    return this.#fresh(async (remote) => {
      await remote.open('webgemm');
      let reservedBytes = 0;
      const unload = async () => {
        reservedBytes = (await remote.reservedBytes()) ?? 0;
        await remote.unload(w);
      };
      const { settings, load, warmUp, traffic, time } = remote;
      const webgemm = { settings, load, warmUp, traffic, time, unload };
      const { outcomes } = await compare(w, { webgemm }, { effort: this.#plan.effort, withF32Twin: false });
      return { workload: w, outcome: outcomes.webgemm!, reservedBytes };
    });
  }
}
