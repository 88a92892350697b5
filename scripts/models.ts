// Fetches model files from huggingface.co by name, once, for the examples, the benchmark and the tests.
import { existsSync } from 'node:fs';
import { mkdir, readFile, rename, writeFile } from 'node:fs/promises';
import { homedir } from 'node:os';
import { dirname, join } from 'node:path';

/** Files lie at MODEL_CACHE/owner/name/path. */
export const MODEL_CACHE = join(homedir(), '.cache', 'webgemm', 'models');

/** The local path of a file of a model's repository, which is downloaded if the cache lacks it. */
export async function modelFile(repo: string, path: string): Promise<string> {
  const file = join(MODEL_CACHE, repo, path);
  if (existsSync(file)) return file;
  const url = `https://huggingface.co/${repo}/resolve/main/${path}`;
  const response = await fetch(url);
  if (!response.ok) throw new Error(`${url} answered with status ${response.status}`);
  const bytes = new Uint8Array(await response.arrayBuffer());
  await mkdir(dirname(file), { recursive: true });
  // Renamed into place, so that an interrupted write never passes for the model.
  const partial = `${file}.${process.pid}.partial`;
  await writeFile(partial, bytes);
  await rename(partial, file);
  return file;
}

/** The contents of that file. */
export async function modelBytes(repo: string, path: string): Promise<ArrayBuffer> {
  return new Uint8Array(await readFile(await modelFile(repo, path))).buffer;
}
