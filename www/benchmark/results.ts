// What has been measured on one back end. This is also the format of the export.
import type { Tuning } from 'webgemm';
import type { Row } from '../../bench/measure/compare.ts';
import type { LibraryName } from '../../bench/libraries/library.ts';
import type { Device } from '../shared/backends.ts';
import type { Finding, TunedRow } from '../shared/measure.ts';

export interface Comparison {
  /** Each library that ran, as it describes itself. */
  readonly libraries: Partial<Record<LibraryName, string>>;
  /** Each that did not start, and why. */
  readonly unavailable: Partial<Record<LibraryName, string>>;
  readonly rows: Row[];
  /** What the random shapes among the rows were drawn from. */
  readonly seed?: number;
}

export interface Results extends Device, Comparison {
  tuning?: Tuning;
  /** As `seed`, for the tuned rows. */
  tunedSeed?: number;
  readonly tunedRows: TunedRow[];
}

export const noComparison = (): Comparison => ({ libraries: {}, unavailable: {}, rows: [] });

export function record(results: Results, finding: Finding): void {
  if (finding.kind === 'library') results.libraries[finding.name] = finding.description;
  else if (finding.kind === 'no-library') results.unavailable[finding.name] = finding.failure;
  else if (finding.kind === 'row') results.rows.push(finding.row);
  else if (finding.kind === 'tuning') results.tuning = finding.tuning;
  else results.tunedRows.push(finding.row);
}

export function toJson(results: Results): string {
  return JSON.stringify({ date: new Date(), userAgent: navigator.userAgent, ...results }, null, 2);
}
