// Measures one row on several libraries: checks each result, then times them in turns, so that all meet the same noise.
// Start reading here. A page calls `compare` with a `Runner` for each library; bench/main.ts, with remote ones.
import { Entry, type Outcome } from './entry.ts';
import type { Environment, LibraryName } from '../libraries/library.ts';
import { expectedSamples } from '../reference/reference.ts';
import type { Contender } from './runner.ts';
import { THOROUGH, type Effort } from './timing.ts';
import { f32Twin, type Workload } from '../workloads/workloads.ts';

export { failureOf, type Outcome } from './entry.ts';

export interface Row {
  workload: Workload;
  /** A library that lacks the operation has none. One that was tried with several settings has its best. */
  outcomes: Partial<Record<LibraryName, Outcome>>;
  /** The outcome of each such setting. */
  trials?: { library: LibraryName; setting: string; outcome: Outcome }[];
  /** For a quantized product: webgemm's f32 product of the same shape. */
  ownF32?: Outcome;
}

export interface CompareOptions {
  effort?: Effort;
  readModel?: Environment['readModel'];
  signal?: AbortSignal;
  /** Whether a quantized row also times webgemm's f32 product. Default: true. */
  withF32Twin?: boolean;
}

/** A peer this many times slower than another decides no ratio, so two rounds are enough for it. */
const FAR_BEHIND = 2.5;

async function entriesOf(contender: Contender, workload: Workload): Promise<Entry[]> {
  const settings = await contender.settings(workload);
  const workloads = settings.length ? settings.map((setting) => ({ ...workload, setting })) : [workload];
  return workloads.map((each) => new Entry(contender, each));
}

/** The fastest that stayed on its back end, or else the fastest that fell back, or else a failure. */
function bestOutcome(entries: Entry[]): Outcome | undefined {
  const outcomes = entries.flatMap(({ outcome }) => outcome ?? []);
  const timed = outcomes.filter((outcome) => 'ms' in outcome).sort((a, b) => a.ms - b.ms);
  return timed.find(({ fellBack }) => !fellBack) ?? timed[0] ?? outcomes[0];
}

function rowOf(workload: Workload, libraries: Map<LibraryName, Entry[]>): Row {
  const outcomes: Row['outcomes'] = {};
  const trials: Row['trials'] = [];
  for (const [library, entries] of libraries) {
    const best = bestOutcome(entries);
    if (best) outcomes[library] = best;
    for (const {
      workload: { setting },
      outcome,
    } of entries)
      if (setting && outcome) trials.push({ library, setting, outcome });
  }
  return { workload, outcomes, trials };
}

export async function compare(
  workload: Workload,
  contenders: Partial<Record<LibraryName, Contender>>,
  { effort = THOROUGH, readModel, signal, withF32Twin = true }: CompareOptions = {},
): Promise<Row> {
  const libraries = new Map<LibraryName, Entry[]>();
  for (const [name, each] of Object.entries(contenders))
    libraries.set(name as LibraryName, await entriesOf(each, workload));
  const twinWorkload = withF32Twin ? f32Twin(workload) : undefined;
  const twin = twinWorkload && contenders.webgemm && new Entry(contenders.webgemm, twinWorkload);
  const all = [...[...libraries.values()].flat(), ...(twin ? [twin] : [])];
  const peers = [...libraries].flatMap(([name, entries]) => (name === 'webgemm' ? [] : entries));
  const inTurn = async (entries: Entry[], step: (entry: Entry) => Promise<void>) => {
    for (const entry of entries) {
      signal?.throwIfAborted();
      await step(entry);
    }
  };
  try {
    // Nothing is timed yet, so the libraries may load side by side.
    const expected = expectedSamples(workload, readModel);
    const load = (entries: Entry[]) => inTurn(entries, (entry) => entry.load(expected));
    await Promise.all([expected, ...[...libraries.values()].map(load)]);
    await twin?.load(expectedSamples(twinWorkload!, readModel));
    await inTurn(all, (entry) => entry.warmUp(effort));
    for (let round = 0; round < effort.rounds; round++) {
      const contest = round < 2 ? Infinity : FAR_BEHIND * Math.min(...peers.map((peer) => peer.bestMs));
      await inTurn(all, async (entry) => {
        if (!peers.includes(entry) || entry.bestMs <= contest) await entry.time(round, effort);
      });
    }
  } finally {
    for (const entry of all) await entry.unload();
  }
  return { ...rowOf(workload, libraries), ownF32: twin?.outcome };
}
