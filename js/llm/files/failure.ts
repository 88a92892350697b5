// The errors of loading, each of which names its file.
import { WebGemmError } from 'webgemm';

/** For a file that cannot be had, is broken, or holds what we do not support. `problem` goes on from the file's name. */
export const failure = (file: string, problem: string, cause?: unknown): WebGemmError =>
  new WebGemmError('load-failed', `${file} ${problem}`, cause === undefined ? undefined : { cause });

/** Refuses a count before anything is allocated for it. */
export function limited(file: string, what: string, count: number | bigint, limit: number): number {
  if (count <= limit) return Number(count);
  throw new WebGemmError('too-large', `${file} gives ${what} as ${count}, over the limit of ${limit}`);
}

/** Hosts answer with a page for a link to the file's description, for a login, and often for any missing file. */
export const isHtml = (start: Uint8Array): boolean => /^\s*<[!a-z?]/i.test(new TextDecoder().decode(start));

export const htmlFailure = (file: string, expected: string): WebGemmError =>
  failure(file, `is an HTML page, not ${expected}. On Hugging Face, a file's URL has /resolve/, not /blob/.`);
