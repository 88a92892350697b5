// `npm run bench`: times webgemm beside its peers, and prints the tables. `--help` lists the flags.
import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { availableParallelism, cpus, tmpdir } from 'node:os';
import { join } from 'node:path';
import { startDawn } from './hosts/dawn.ts';
import { modelReader, writeModelFiles } from './model-files.ts';
import { parseOptions, planOf } from './options.ts';
import { Session } from './session.ts';
import type { Run } from './summary.ts';
import { failures, markdown, progressLine } from './tables.ts';

const options = parseOptions();
const folder = await mkdtemp(join(tmpdir(), 'webgemm-bench-'));
const plan = { ...planOf(options), readModel: modelReader(folder) };

/** With a thread count, on wasm; without, on the GPU. */
async function measure(threads?: number): Promise<Run> {
  // Imported on demand, since a GPU machine may have no browser and no bundler.
  const chromium = async (count: number) =>
    (await import('./hosts/chromium.ts')).startChromium(folder, count, plan.machine);
  const host = threads ? await chromium(threads) : startDawn(folder);
  const results = await new Session(host, plan).run((row) => console.error(progressLine(row))).finally(host.close);
  const quoted = process.argv.slice(2).map((word) => (/^[\w,./=-]+$/.test(word) ? word : `'${word}'`));
  return {
    backend: options.backend,
    threads,
    hardware: `${cpus()[0]?.model.trim()}, ${availableParallelism()} cores, ${host.description}`,
    command: ['npm run bench', ...(quoted.length ? ['--', ...quoted] : [])].join(' '),
    ...results,
  };
}

try {
  if (plan.rows.some(({ op }) => op === 'minilm')) await writeModelFiles(folder, Boolean(options.randomWeights));
  const runs: Run[] = [];
  for (const threads of options.backend === 'wasm' ? options.threads : [undefined]) {
    const run = await measure(threads);
    runs.push(run);
    console.log(`\n${markdown(run)}\n`);
    if (options.json) await writeFile(options.json, JSON.stringify(runs));
  }
  if (runs.flatMap(failures).some(({ library }) => library === 'webgemm')) process.exitCode = 1;
} finally {
  await rm(folder, { recursive: true });
}
