// Packs the library and installs it in a copy of project/, outside the checkout.
import { execFile } from 'node:child_process';
import { createHash } from 'node:crypto';
import { existsSync } from 'node:fs';
import { cp, mkdtemp, readdir, readFile, writeFile } from 'node:fs/promises';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { writeTinyModels } from '../tiny-models.js';

export const HANG_MS = 120_000;
export const ENV = { ...process.env, NEXT_TELEMETRY_DISABLED: '1', NO_COLOR: '1' };

const local = (path) => fileURLToPath(new URL(path, import.meta.url));
const QUIETLY = ['--ignore-scripts', '--no-audit', '--no-fund'];

/** Runs a program to its end, and gives its output. */
export async function run(cwd, program, ...args) {
  try {
    return (await promisify(execFile)(program, args, { cwd, env: ENV, timeout: HANG_MS })).stdout;
  } catch (error) {
    throw new Error(`${error.message}\n${error.stdout}`, { cause: error });
  }
}

/** Installs the bundlers and checkers, once for each lockfile. */
async function installTools() {
  const lock = await readFile(local('project/package-lock.json'));
  const folder = join(
    homedir(),
    '.cache/webgemm',
    `apps-${createHash('sha256').update(lock).digest('hex').slice(0, 12)}`,
  );
  // npm writes this file last.
  if (!existsSync(join(folder, 'node_modules/.package-lock.json'))) {
    for (const file of ['package.json', 'package-lock.json']) await cp(local(`project/${file}`), join(folder, file));
    await run(folder, 'npm', 'ci', '--include=dev', ...QUIETLY);
  }
  return folder;
}

/** A new app, which lies inside the tools' folder so that it finds them. `tool` gives the path of a file of theirs. */
export async function installApp() {
  const tools = await installTools();
  const folder = await mkdtemp(join(tools, 'app-'));
  await cp(local('project'), folder, { recursive: true, filter: (path) => !path.endsWith('package-lock.json') });
  await writeFile(join(folder, 'package.json'), JSON.stringify({ private: true, type: 'module' }));
  writeTinyModels(folder);
  await run(local('../..'), 'npm', 'pack', '--ignore-scripts', '--pack-destination', folder);
  const tarball = (await readdir(folder)).find((name) => name.endsWith('.tgz'));
  await run(folder, 'npm', 'install', '--no-package-lock', '--prefer-offline', ...QUIETLY, `./${tarball}`);
  return { folder, tarball, tool: (path) => join(tools, 'node_modules', path) };
}
