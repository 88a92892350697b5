// The results of a run, and the ratios, rates and means that follow from them.
import type { Outcome, Row } from '../measure/compare.ts';
import { LIBRARY_NAMES, type Backend, type LibraryName } from '../libraries/library.ts';
import type { MachineLimits } from '../machine/limits.ts';
import { cost, gemvBytes } from '../workloads/cost.ts';
import type { Workload } from '../workloads/workloads.ts';

/** webgemm on one row in a new context, and the memory that it then holds. */
export interface Footprint {
  workload: Workload;
  outcome: Outcome;
  reservedBytes: number;
}

export interface Run {
  backend: Backend;
  /** On wasm only. */
  threads?: number;
  hardware: string;
  command: string;
  /** What the random rows were drawn from, if there are any. */
  seed?: number;
  /** If several runs were made into this one by their medians: how many. */
  medianOf?: number;
  libraries: Partial<Record<LibraryName, string>>;
  rows: Row[];
  machine?: MachineLimits;
  longestTasks: { isolated: boolean; outcome: Outcome }[];
  growth: [base: Footprint, tenfold: Footprint][];
}

export const msOf = (outcome?: Outcome) => (outcome && 'ms' in outcome ? outcome.ms : undefined);

/** The libraries that did some of a GPU row's work on the CPU, and what shows it. */
export function fallBacks({ outcomes }: Row): { library: LibraryName; sign: string }[] {
  return LIBRARY_NAMES.flatMap((library) => {
    const outcome = outcomes[library];
    return outcome && 'ms' in outcome && outcome.fellBack ? [{ library, sign: outcome.fellBack }] : [];
  });
}

/** An outcome's failure as a list of none or one, to be spread. */
export function failureIn(outcome: Outcome | undefined, library: LibraryName, id: string) {
  return outcome && 'failure' in outcome ? [{ library, id, failure: outcome.failure.split('\n')[0]! }] : [];
}

/** A setting that failed is listed even if another gave the library a time. */
export function rowFailures({ workload: { id }, outcomes, trials = [], ownF32 }: Row) {
  const untried = LIBRARY_NAMES.filter((name) => !trials.some(({ library }) => library === name));
  return [
    ...untried.flatMap((name) => failureIn(outcomes[name], name, id)),
    ...trials.flatMap(({ library, setting, outcome }) => failureIn(outcome, library, `${id} (${setting})`)),
    ...failureIn(ownF32, 'webgemm', `${id} as f32`),
  ];
}

export function fastestPeer(row: Row): { name: LibraryName; ms: number } | undefined {
  const peers = LIBRARY_NAMES.filter((name) => name !== 'webgemm').flatMap((name) => {
    const ms = msOf(row.outcomes[name]);
    return ms === undefined ? [] : [{ name, ms }];
  });
  return peers.sort((a, b) => a.ms - b.ms)[0];
}

/** How many times as fast as the fastest peer webgemm is. A row that fell back has no ratio, and so no part in a mean
 *  or a chart. */
export function ratio(row: Row): number | undefined {
  const [ours, peer] = [msOf(row.outcomes.webgemm), fastestPeer(row)];
  return ours === undefined || !peer || fallBacks(row).length ? undefined : peer.ms / ours;
}

/** Arithmetic a second where that bounds the row, else bytes a second. A gemv counts its weights. */
export function throughput(w: Workload, ms: number): { value: number; unit: 'GFLOP/s' | 'GOP/s' | 'GB/s' } {
  const { flops, bytes } = cost(w);
  if (!flops || gemvBytes(w)) return { value: (gemvBytes(w) ?? bytes) / ms / 1e6, unit: 'GB/s' };
  const quantized = w.op === 'int8' || w.op === 'q4' || (w.op === 'minilm' && w.bits);
  return { value: flops / ms / 1e6, unit: quantized ? 'GOP/s' : 'GFLOP/s' };
}

/** The share reached of whichever limit binds the row. Integer products, and rows that fit the cache, can pass 1. */
export function shareOfLimit(w: Workload, ms: number, machine: MachineLimits) {
  const { flops, bytes } = cost(w);
  // A quantized gemv needs no FMA, and is judged by its reading alone.
  const arithmeticMs = gemvBytes(w) ? 0 : flops / machine.gflops / 1e6;
  const memoryMs = bytes / machine.gbPerSecond / 1e6;
  return { share: Math.max(arithmeticMs, memoryMs) / ms, limit: arithmeticMs > memoryMs ? 'FMA' : 'memory' };
}

export function geometricMean(values: number[]): number {
  return Math.exp(values.reduce((total, value) => total + Math.log(value), 0) / values.length);
}

/** So that one row which a peer does very badly cannot carry a mean. */
export const RATIO_CAP = 10;

const GROUPS: { title: string; includes(w: Workload): boolean; cap?: number }[] = [
  { title: 'The f32 products of the core set', includes: (w) => w.set === 'core' && w.op === 'matmul' },
  { title: 'The core set, counting none above 10x', includes: (w) => w.set === 'core', cap: RATIO_CAP },
  { title: 'The ops set and softmax', includes: (w) => w.set === 'ops' || (w.set === 'core' && w.op === 'softmax') },
  { title: 'Random shapes, counting none above 10x', includes: (w) => w.set === 'random', cap: RATIO_CAP },
  { title: 'MiniLM, loaded', includes: (w) => w.set === 'models' && !w.timing },
  { title: 'MiniLM, cold start', includes: (w) => w.timing === 'cold' },
  { title: 'Every row, counting none above 10x', includes: (w) => w.set !== 'limits', cap: RATIO_CAP },
];

export const GROUP_TITLES = GROUPS.map(({ title }) => title);

/** For each group of rows that has ratios: their geometric mean, and the worst of them. */
export function summarize(rows: Row[]) {
  return GROUPS.flatMap(({ title, includes, cap = Infinity }) => {
    const members = rows.filter(({ workload }) => includes(workload));
    const rated = members.flatMap((row) => (ratio(row) ? [{ id: row.workload.id, ratio: ratio(row)! }] : []));
    const worst = rated.sort((a, b) => a.ratio - b.ratio)[0];
    const mean = geometricMean(rated.map((row) => Math.min(cap, row.ratio)));
    return worst ? [{ title, rated: rated.length, rows: members.length, mean, worst }] : [];
  });
}
