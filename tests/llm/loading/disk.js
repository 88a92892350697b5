// Puts seeded models on the disk.
import { mkdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { folderFiles, ggufFile } from './seeded.js';

export async function writeFolder(folder, files) {
  await mkdir(folder, { recursive: true });
  for (const [name, bytes] of Object.entries(files)) await writeFile(join(folder, name), bytes);
  return folder;
}

/** Gives the path of the file or the folder, which it makes inside `parent`. */
export async function writeModel(parent, name, model) {
  const path = join(parent, name.replaceAll(/\W+/g, '-'));
  if (model.config) return writeFolder(path, folderFiles(model));
  await writeFile(`${path}.gguf`, ggufFile(model));
  return `${path}.gguf`;
}
