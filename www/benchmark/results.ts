// What has been measured on one back end, and how it is exported.
import type { Tuning } from 'webgemm';
import type { Row } from '../../bench/measure/compare.ts';
import type { LibraryName } from '../../bench/libraries/library.ts';
import type { Workload } from '../../bench/workloads/workloads.ts';
import type { Device } from '../shared/backends.ts';
import type { Finding, TunedRow } from '../shared/measure.ts';

type ByLibrary = Partial<Record<LibraryName, string>>;

/** What one press of a button has found so far. */
export interface Run<RowType extends { workload: Workload }> {
  readonly planned: readonly Workload[];
  /** What the random shapes among those were drawn from. */
  readonly seed?: number;
  readonly started: Date;
  readonly versions: ByLibrary;
  readonly rows: RowType[];
}

export interface Comparison extends Run<Row> {
  /** Each library that ran, as it describes itself. */
  readonly libraries: ByLibrary;
  /** Each that did not load, and why. */
  readonly unavailable: ByLibrary;
}

export interface TuningRun extends Run<TunedRow> {
  tuning?: Tuning;
}

export interface Results extends Device {
  comparison?: Comparison;
  tuned?: TuningRun;
}

/** The ids of the workloads that a run has not reached. */
export const unmeasured = ({ planned, rows }: Run<Row | TunedRow>) => planned.slice(rows.length).map(({ id }) => id);

function newRun(planned: readonly Workload[], drawnFrom?: number) {
  const seed = planned.some(({ set }) => set === 'random') ? drawnFrom : undefined;
  return { planned, seed, started: new Date(), versions: {}, rows: [] };
}

export function newComparison(planned: readonly Workload[], seed?: number): Comparison {
  return { ...newRun(planned, seed), libraries: {}, unavailable: {} };
}

/** Takes in the findings of a run. The earlier results stay until it has a row to show in their place. */
export type Recorder = (finding: Finding) => void;

export function comparisonRecorder(results: Results, planned: readonly Workload[], seed: number): Recorder {
  const run = newComparison(planned, seed);
  return (finding) => {
    if (finding.kind === 'library') {
      run.libraries[finding.name] = finding.description;
      run.versions[finding.name] = finding.version;
    } else if (finding.kind === 'no-library') {
      run.unavailable[finding.name] = finding.failure;
      // It may have loaded once, before another's stall made them all start again.
      delete run.libraries[finding.name];
      delete run.versions[finding.name];
    } else if (finding.kind === 'row') {
      run.rows.push(finding.row);
      results.comparison = run;
      // What is left of a cancelled tuning is no part of a later run.
      if (results.tuned && unmeasured(results.tuned).length) results.tuned = undefined;
    }
  };
}

export function tuningRecorder(results: Results, planned: readonly Workload[], seed: number): Recorder {
  const run: TuningRun = newRun(planned, seed);
  return (finding) => {
    if (finding.kind === 'library') run.versions[finding.name] = finding.version;
    else if (finding.kind === 'tuning') run.tuning = finding.tuning;
    else if (finding.kind === 'tuned-row') {
      run.rows.push(finding.row);
      results.tuned = run;
    }
  };
}

/** docs/benchmark.md describes these fields. */
export function toExport({ backend, info, comparison = newComparison([]), tuned }: Results) {
  const { libraries, unavailable, rows, seed } = comparison;
  const [missingRows, missingTunedRows] = [unmeasured(comparison), tuned ? unmeasured(tuned) : []];
  return {
    backend,
    info,
    partial: missingRows.length + missingTunedRows.length > 0,
    missingRows,
    missingTunedRows,
    versions: { ...tuned?.versions, ...comparison.versions },
    libraries,
    unavailable,
    seed,
    rows,
    tuning: tuned?.tuning,
    tunedSeed: tuned?.seed,
    tunedRows: tuned?.rows ?? [],
  };
}
