// Finds the file that a model names for its external data. A model is not trusted to lead out of its own folder.
import { builtin } from '../../platform.js';
import { failure } from '../../sources/failure.js';
import { isLocal } from '../../sources/sources.js';
import type { Source } from '../../sources/types.js';
import type { ModelFile } from './model.js';

/** One of the option `externalData`. */
export interface ExternalFile {
  /** As the model names it. */
  path: string;
  data: Source;
}

/** One spelling for each path: with forward slashes, and no '.' among its segments. */
export const normalized = (path: string): string =>
  path
    .split(/[/\\]/)
    .filter((segment) => segment !== '.')
    .join('/');

/** An empty segment starts an absolute path, a colon a drive or a URL, and some servers decode escapes twice. */
const leadsOut = (segment: string): boolean =>
  segment === '' || segment === '..' || /[:\0]|%(2e|2f|5c)/i.test(segment) || !segment.isWellFormed();

/** Links may lead anywhere, so the real paths count. A cache may link the model and its data to one other folder. */
async function problemOnDisk(model: URL, data: URL): Promise<string | undefined> {
  const [{ realpath, stat }, { dirname, join, sep }] = [builtin!('node:fs/promises'), builtin!('node:path')];
  try {
    const folders = [await realpath(new URL('.', model)), dirname(await realpath(model))];
    const path = await realpath(data);
    if (!folders.some((folder) => path.startsWith(join(folder, sep)))) return 'is outside its folder';
    // Reading a pipe may never end.
    return (await stat(path)).isFile() ? undefined : 'is not a file';
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    return code === 'ENOENT' ? 'is missing' : `could not be read: ${code}`;
  }
}

/** The app's own source for a normalized location, or else the URL beside the model. */
export async function locate(location: string, { file, url }: ModelFile, given: Map<string, Source>): Promise<Source> {
  const refusal = (problem: string) => failure(file, `keeps data in '${location}', which ${problem}`);
  if (given.has(location)) return given.get(location)!;
  if (!url || !/^(https?|file):/.test(url.protocol)) throw refusal('externalData does not give');

  const segments = location.split('/');
  if (segments.some(leadsOut)) throw refusal('is outside its folder');
  const data = new URL(segments.map(encodeURIComponent).join('/'), url);
  const problem = isLocal(url) && (await problemOnDisk(url, data));
  if (problem) throw refusal(problem);
  return data;
}
