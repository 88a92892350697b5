// `npm run bench`: times webgemm beside its peers, and prints the tables. `--help` lists the flags.
import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { availableParallelism, cpus, tmpdir } from 'node:os';
import { join } from 'node:path';
import { startNode } from './hosts/node.ts';
import type { Host } from './hosts/service.ts';
import { measureLlms } from './llm/run.ts';
import { isSuspect, llmLine, llmMarkdown } from './llm/tables.ts';
import { modelReader, writeModelFiles } from './models/files.ts';
import { measureRealModels } from './onnx/run.ts';
import { isInDoubt, onnxLine, onnxMarkdown } from './onnx/tables.ts';
import { llmPlanOf, onnxPlanOf, parseOptions, planOf, shapesOf, usesSeed } from './run/options.ts';
import { measureRecovery, recoveryTables } from './run/recovery.ts';
import { Session } from './run/session.ts';
import { measureShapes, shapeLine, shapesTables } from './run/shapes.ts';
import { measureVariants } from './run/variants.ts';
import { VALUES } from './shapes/families.ts';
import { medianRun } from './results/median.ts';
import type { Run } from './results/summary.ts';
import { compiledTable, failures, markdown, progressLine, runTitle } from './results/tables.ts';

const options = parseOptions();
const folder = await mkdtemp(join(tmpdir(), 'webgemm-bench-'));
const plan = { ...planOf(options), readModel: modelReader(folder) };
const seed = usesSeed(options) ? options.seed : undefined;
const threadCounts = options.backend === 'wasm' ? options.threads : [undefined];

/** With a thread count, on wasm; without, on the GPU. */
async function startHost(threads: number | undefined, probes: boolean): Promise<Host> {
  if (!threads || options.node) return startNode(folder, threads);
  // Imported on demand, since a GPU machine may have no browser and no bundler.
  return (await import('./hosts/chromium.ts')).startChromium(folder, threads, probes);
}

/** Where and how a run is made. */
function circumstances(host: Host, threads?: number) {
  // Where the results were saved is no part of how they were made.
  const words = process.argv.slice(2).filter((word) => word !== options.json && !word.startsWith('--json'));
  const quoted = words.map((word) => (/^[\w,./=-]+$/.test(word) ? word : `'${word}'`));
  return {
    backend: options.backend,
    threads,
    hardware: `${cpus()[0]?.model.trim()}, ${availableParallelism()} cores, ${host.description}`,
    command: ['npm run bench', ...(quoted.length ? ['--', ...quoted] : [])].join(' '),
  };
}

async function measure(threads?: number): Promise<Run> {
  const host = await startHost(threads, plan.machine);
  const results = await new Session(host, plan).run((row) => console.error(progressLine(row))).finally(host.close);
  return { ...circumstances(host, threads), seed, ...results };
}

const writeModels = () => writeModelFiles(folder, options.backend, Boolean(options.randomWeights));

async function showRows() {
  if (plan.rows.some(({ op }) => op === 'minilm')) await writeModels();
  const runs: Run[] = [];
  for (const threads of threadCounts) {
    const repeats: Run[] = [];
    while (repeats.length < options.runs) repeats.push(await measure(threads));
    const run = medianRun(repeats);
    runs.push(run);
    console.log(`\n${markdown(run)}\n`);
    if (options.json) await writeFile(options.json, JSON.stringify(runs));
  }
  if (runs.flatMap(failures).some(({ library }) => library === 'webgemm')) process.exitCode = 1;
}

/** Prints the tables that `tables` makes on each host. */
async function showOnEachHost(tables: (host: Host) => Promise<string>) {
  for (const threads of threadCounts) {
    const host = await startHost(threads, false);
    console.log(
      `\n## ${runTitle({ backend: options.backend, threads })}\n\n${await tables(host).finally(host.close)}\n`,
    );
  }
}

const showRecovery = () =>
  showOnEachHost(async (host) => recoveryTables(await measureRecovery(host, options.backend, plan.effort)));

async function showCompiled() {
  await writeModels();
  await showOnEachHost(async (host) => {
    const remote = await host.start();
    return compiledTable(await remote.measureCompiled(plan.effort).finally(remote.close));
  });
}

const showShapes = () =>
  showOnEachHost(async (host) => {
    const sweep = { cases: shapesOf(options), values: VALUES[options.backend], effort: plan.effort };
    const results = await measureShapes(host, sweep, (result) => console.error(shapeLine(result)));
    if (results.some((result) => 'failure' in result)) process.exitCode = 1;
    return `The shapes are of seed ${seed}.\n\n${shapesTables(results)}`;
  });

async function showVariants() {
  const host = await startHost(undefined, false);
  console.log((await measureVariants(host, options.seed, plan.effort).finally(host.close)).join('\n'));
}

/** A mode that takes each model to all the hosts before the next, and adds what it finds to their runs. */
interface Tour<Found, Result> {
  nothingYet(): Found;
  measure(
    venues: { host: Host; run: ReturnType<typeof circumstances> & Found }[],
    onResult: (result: Result) => Promise<void>,
  ): Promise<void>;
  line(result: Result): string;
  fails(result: Result): boolean;
  tables(run: ReturnType<typeof circumstances> & Found): string;
}

async function showTour<Found, Result>(tour: Tour<Found, Result>) {
  const venues: Parameters<typeof tour.measure>[0] = [];
  const runs = () => venues.map(({ run }) => run);
  try {
    for (const threads of threadCounts) {
      const host = await startHost(threads, false);
      venues.push({ host, run: { ...circumstances(host, threads), ...tour.nothingYet() } });
    }
    await tour.measure(venues, async (result) => {
      console.error(tour.line(result));
      if (tour.fails(result)) process.exitCode = 1;
      // Saved after each row, so that a run that is cut short loses only the rest.
      if (options.json) await writeFile(options.json, JSON.stringify(runs()));
    });
  } finally {
    for (const { host } of venues) await host.close();
  }
  for (const run of runs()) console.log(`\n${tour.tables(run)}\n`);
}

const showLlms = () =>
  showTour({
    nothingYet: () => ({ libraries: {}, results: [] }),
    measure: (venues, onResult) => measureLlms(folder, venues, llmPlanOf(options), onResult),
    line: llmLine,
    fails: isSuspect,
    tables: llmMarkdown,
  });

const showRealModels = () =>
  showTour({
    nothingYet: () => ({ models: [] }),
    measure: (venues, onResult) => measureRealModels(folder, venues, onnxPlanOf(options), onResult),
    line: onnxLine,
    fails: isInDoubt,
    tables: onnxMarkdown,
  });

try {
  if (seed !== undefined) console.error(`Seed ${seed}. To draw the same shapes again, pass --seed ${seed}.`);
  if (options.recovery) await showRecovery();
  else if (options.llm) await showLlms();
  else if (options.onnx) await showRealModels();
  else if (options.compiled) await showCompiled();
  else if (options.shapes) await showShapes();
  else if (options.variants) await showVariants();
  else await showRows();
} finally {
  await rm(folder, { recursive: true });
}
