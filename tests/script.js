// Runs one of the repository's scripts, and gives what it printed.
import { execFileSync } from 'node:child_process';

export function script(path, ...args) {
  const options = { cwd: new URL('..', import.meta.url), encoding: 'utf8', stdio: 'pipe' };
  return execFileSync(process.execPath, ['--import', 'tsx', path, ...args], options);
}
