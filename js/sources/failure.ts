// The errors of loading, each of which names its file.
import { WebGemmError } from 'webgemm';

/** The core has errors with the same codes, which say nothing about a file. */
const faults = new WeakSet<object>();

function fault(error: WebGemmError): WebGemmError {
  faults.add(error);
  return error;
}

export const isFaultOfFile = (error: unknown): boolean => faults.has(error as object);

/** For a file that cannot be had, is broken, or holds what we do not support. `problem` goes on from the file's name. */
export const failure = (file: string, problem: string, cause?: unknown): WebGemmError =>
  fault(new WebGemmError('load-failed', `${file} ${problem}`, cause === undefined ? undefined : { cause }));

/** Refuses a count before anything is allocated for it. */
export function limited(file: string, what: string, count: number | bigint, limit: number): number {
  if (count <= limit) return Number(count);
  throw fault(new WebGemmError('too-large', `${file} gives ${what} as ${count}, over the limit of ${limit}`));
}

/** The cause of the failure to read a file that seems not to exist. */
export class Absent extends Error {
  /** False if the answer may as well come from a login that has run out. */
  readonly isCertain: boolean;

  constructor(message: string, isCertain: boolean) {
    super(message);
    this.isCertain = isCertain;
  }
}
