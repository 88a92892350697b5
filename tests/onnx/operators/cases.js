// The cases that the scripts in cases/ write. They are made on first use, with Python's venv and pip, and then cached.
// WEBGEMM_ONNX_CASES names another folder for them. Run alone, this file makes them and prints their folder.
import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { existsSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, renameSync, rmSync } from 'node:fs';
import { homedir, tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { gunzipSync } from 'node:zlib';

const SCRIPTS = fileURLToPath(new URL('cases', import.meta.url));

/** Changes with the scripts and the pinned versions, so that the cache is never stale. */
function version() {
  const hash = createHash('sha256');
  for (const file of readdirSync(SCRIPTS).toSorted()) hash.update(readFileSync(join(SCRIPTS, file)));
  return hash.digest('hex').slice(0, 12);
}

function write(folder) {
  const run = (program, ...args) => execFileSync(program, args, { cwd: SCRIPTS, stdio: 'inherit' });
  const [venv, partial] = [mkdtempSync(join(tmpdir(), 'webgemm-venv-')), `${folder}.${process.pid}.partial`];
  try {
    const python = join(venv, 'bin', 'python');
    run('python3', '-m', 'venv', venv);
    run(
      python,
      '-m',
      'pip',
      'install',
      '--quiet',
      '--no-compile',
      '--disable-pip-version-check',
      '-r',
      'requirements.txt',
    );
    mkdirSync(partial, { recursive: true });
    run(python, '-B', 'write.py', partial);
    // Renamed into place, so that an interrupted write never passes for the cases.
    renameSync(partial, folder);
  } finally {
    for (const path of [venv, partial]) rmSync(path, { recursive: true, force: true });
  }
}

function folderOfCases() {
  const folder = resolve(
    process.env.WEBGEMM_ONNX_CASES || join(homedir(), '.cache', 'webgemm', 'onnx-cases', version()),
  );
  if (!existsSync(folder)) write(folder);
  return folder;
}

/** `kind` is 'node', for ONNX's own tests, or 'runtime', for those that ONNX Runtime answers. */
export function casesOf(kind) {
  const text = gunzipSync(readFileSync(join(folderOfCases(), `${kind}.jsonl.gz`))).toString();
  return text.match(/.+/g).map((line) => JSON.parse(line));
}

if (process.argv[1] === fileURLToPath(import.meta.url)) console.log(folderOfCases());
