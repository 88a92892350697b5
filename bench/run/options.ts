// The benchmark's command line, checked, and the rows that it selects.
import { Command, InvalidArgumentError, Option } from 'commander';
import { LIBRARY_NAMES, type Backend, type LibraryName } from '../libraries/library.ts';
import { ENGINES, PEER_NAMES, type EngineName } from '../llm/engines/engine.ts';
import { DEFAULT_MODELS, MODEL_NAMES, type ModelName } from '../llm/models/catalog.ts';
import { llmRows } from '../llm/rows.ts';
import type { LlmPlan } from '../llm/run.ts';
import { DEFAULT_REAL_MODELS, REAL_NAMES, type RealName } from '../onnx/catalog.ts';
import { EXPORTED } from '../onnx/files.ts';
import type { OnnxPlan } from '../onnx/run.ts';
import type { Plan } from './session.ts';
import { QUICK, THOROUGH } from '../measure/timing.ts';
import { shapeCases, VALUES, type ShapeCase } from '../shapes/families.ts';
import { randomRows } from '../workloads/random-rows.ts';
import { newSeed } from '../workloads/random.ts';
import { GROWTH, LONG_PRODUCT, SETS, WORKLOADS, type SetName } from '../workloads/workloads.ts';

export interface Options {
  backend: Backend;
  threads: number[];
  node?: true;
  only?: RegExp;
  libraries: LibraryName[];
  set: SetName[];
  seed: number;
  runs: number;
  json?: string;
  quick?: true;
  tune?: true;
  recovery?: true;
  compiled?: true;
  shapes?: true;
  variants?: true;
  randomWeights?: true;
  llm?: true;
  onnx?: true;
  /** Of the mode that was chosen. */
  models?: string[];
  exported: string;
  peers?: (EngineName | 'none')[];
  llamaBench?: string;
}

/** A parser that refuses what `parse` gives nothing for. */
function oneOf<T>(expected: string, parse: (text: string) => T | undefined) {
  return (text: string) => {
    const value = parse(text);
    if (value === undefined) throw new InvalidArgumentError(`Expected ${expected}; got '${text}'.`);
    return value;
  };
}

/** The parser of a list with commas. */
function listOf<T>(expected: string, parse: (item: string) => T | undefined) {
  return (text: string) => [...new Set(text.split(','))].map(oneOf(expected, parse));
}

const wholeNumber = (low: number, high: number) => (text: string) =>
  /^(0|[1-9]\d*)$/.test(text) && low <= Number(text) && Number(text) <= high ? Number(text) : undefined;

const MAX_SEED = 2 ** 32 - 1;

const someOf = <T>(choices: readonly T[]) => listOf(choices.join(', '), (item) => choices.find((one) => one === item));
const counts = listOf('whole numbers from 1', wholeNumber(1, Infinity));
const count = oneOf('a whole number from 1', wholeNumber(1, Infinity));
const seedNumber = oneOf(`a whole number from 0 to ${MAX_SEED}`, wholeNumber(0, MAX_SEED));

/** `others` are the options that the mode has no use for, beside those that only the rows have. */
const inPlaceOfRows = (flag: string, purpose: string, others: string[]) =>
  new Option(flag, `in place of the rows, ${purpose}`).conflicts([
    'set',
    'libraries',
    'json',
    'tune',
    'runs',
    ...others,
  ]);

const wholeModels = (flag: string, kind: string, others: string[]) =>
  new Option(flag, `in place of the rows, time ${kind}`).conflicts([
    'set',
    'libraries',
    'tune',
    'runs',
    'seed',
    'recovery',
    'compiled',
    'shapes',
    'variants',
    'randomWeights',
    ...others,
  ]);

/** An option's description starts with the modes that it is for, if it is not for all. */
function checkModes(command: Command, options: Options): void {
  const mode = options.llm ? '--llm' : options.onnx ? '--onnx' : 'rows';
  for (const option of command.options) {
    const modes = /^(--.*?):/.exec(option.description)?.[1];
    if (modes && !modes.includes(mode) && command.getOptionValueSource(option.attributeName()) === 'cli')
      command.error(`error: ${option.long} applies to ${modes} only`);
  }
  const known: string[] = options.llm ? MODEL_NAMES : REAL_NAMES;
  const unknown = options.models?.find((name) => !known.includes(name));
  if (unknown !== undefined) command.error(`error: ${mode} has the models ${known.join(', ')}; got '${unknown}'`);
}

export function parseOptions(): Options {
  const command = new Command('npm run bench --')
    .description('Times webgemm beside its peers, on checked results: in Chromium for wasm, with Dawn for a GPU.')
    .addOption(new Option('--backend <name>', 'what to run on').choices(['wasm', 'webgpu']).default('wasm'))
    .option('--threads <counts>', 'wasm: one run for each count', counts, [1, 2])
    .addOption(new Option('--node', 'wasm: time webgemm alone under Node, with no browser').conflicts('libraries'))
    .option('--set <names>', 'sets of rows', someOf(SETS), [...SETS])
    .option('--only <regex>', "rows whose id matches; 'machine' is that of the limits", (text) => new RegExp(text))
    .option('--libraries <names>', 'libraries to time', someOf(LIBRARY_NAMES), LIBRARY_NAMES)
    .addOption(
      new Option('--seed <n>', 'what to draw random shapes from').argParser(seedNumber).default(newSeed(), 'a new one'),
    )
    .option('--runs <n>', 'repeat the run, and report each row by its median', count, 1)
    .option('--json <file>', 'also save the results, for bench/report.ts')
    .option('--quick', 'fewer and shorter rounds')
    .option('--tune', 'call tune() before the rows')
    .addOption(
      inPlaceOfRows('--recovery', 'show what tune() makes of poor defaults', ['only', 'seed', 'randomWeights']),
    )
    .addOption(inPlaceOfRows('--compiled', 'time compiled functions against eager code', ['only', 'seed', 'recovery']))
    .addOption(
      inPlaceOfRows('--shapes', 'time awkward shapes against an add', ['recovery', 'compiled', 'randomWeights']),
    )
    .addOption(
      inPlaceOfRows('--variants', "on a GPU, time every variant, to fit the planner's cost model", [
        'only',
        'recovery',
        'compiled',
        'shapes',
        'randomWeights',
      ]),
    )
    .option('--random-weights', 'give MiniLM seeded random matrices; needs no network after its first use')
    .addOption(wholeModels('--llm', 'language models', []))
    .addOption(wholeModels('--onnx', 'real ONNX models', ['llm', 'only']))
    .option(
      '--models <names>',
      `--llm or --onnx: some of ${MODEL_NAMES.join(', ')}; or of ${REAL_NAMES.join(', ')}`,
      (text) => [...new Set(text.split(','))],
    )
    .option('--exported <folder>', '--onnx: where the exported models lie', EXPORTED)
    .addOption(
      new Option('--peers <names>', `--llm: none, or some of ${PEER_NAMES.join(', ')}`)
        .argParser(someOf([...PEER_NAMES, 'none']))
        .conflicts('node'),
    )
    .option(
      '--llama-bench <file>',
      '--llm: also time native llama.cpp, whose llama-simple must lie beside this program',
    )
    .parse();
  const options = command.opts<Options>();
  if (options.node) options.libraries = ['webgemm'];
  const given = (name: string) => command.getOptionValueSource(name) === 'cli';
  const wasmOnly = ['threads', 'node'].find(given);
  if (options.backend === 'webgpu' && wasmOnly) command.error(`error: --${wasmOnly} applies to wasm only`);
  if (options.backend === 'wasm' && options.variants) command.error('error: --variants applies to webgpu only');
  checkModes(command, options);
  const misplaced = options.peers?.find((name) => name !== 'none' && !runsOn(name, options.backend));
  if (misplaced) command.error(`error: ${misplaced} does not run on ${options.backend}`);
  if (!selectsAnything(options)) command.error(`error: no row matches, on seed ${options.seed}`);
  if (given('seed') && !usesSeed(options)) command.error('error: --seed applies to random rows, and none is selected');
  return options;
}

function selectsAnything(options: Options): boolean {
  if (options.llm) return llmPlanOf(options).rows.length > 0;
  if (options.shapes) return shapesOf(options).length > 0;
  const { rows, machine, longestTask, growth } = planOf(options);
  return rows.length > 0 || machine || longestTask || growth.length > 0;
}

export function usesSeed(options: Options): boolean {
  if (options.recovery || options.compiled || options.llm || options.onnx) return false;
  return options.shapes ?? options.variants ?? planOf(options).rows.some(({ set }) => set === 'random');
}

export function shapesOf({ backend, seed, only }: Options): ShapeCase[] {
  return shapeCases(backend, VALUES[backend], seed).filter(({ workload }) => only?.test(workload.id) ?? true);
}

const runsOn = (name: EngineName, backend: Backend) => ENGINES[name].backends.includes(backend);

export function llmPlanOf({ backend, node, only, quick, models, peers, llamaBench }: Options): LlmPlan {
  return {
    backend,
    models: (models as ModelName[] | undefined) ?? DEFAULT_MODELS[backend],
    rows: llmRows(backend, only),
    peers: PEER_NAMES.filter((name) => !node && runsOn(name, backend) && (peers?.includes(name) ?? true)),
    llamaBench,
    effort: quick ? QUICK : THOROUGH,
  };
}

export function onnxPlanOf({ backend, node, quick, models, exported }: Options): OnnxPlan {
  return {
    backend,
    models: (models as RealName[] | undefined) ?? DEFAULT_REAL_MODELS[backend],
    exported,
    withPeer: !node,
    effort: quick ? QUICK : THOROUGH,
  };
}

export function planOf(options: Options): Omit<Plan, 'readModel'> {
  const { backend, node, only, libraries, set: sets, seed, quick, tune } = options;
  const rows = [...WORKLOADS, ...randomRows(seed)].sort((a, b) => SETS.indexOf(a.set) - SETS.indexOf(b.set));
  const selected = ({ set, id }: { set: SetName; id: string }) => sets.includes(set) && (only?.test(id) ?? true);
  const ours = libraries.includes('webgemm');
  return {
    libraries,
    rows: rows.filter((w) => selected(w) && (backend === 'webgpu' || !w.gpuOnly)),
    // These two need a page.
    machine: !node && selected({ set: 'limits', id: 'machine' }),
    longestTask: !node && ours && backend === 'wasm' && selected(LONG_PRODUCT),
    growth: ours ? GROWTH.filter(([, tenfold]) => selected(tenfold)) : [],
    effort: quick ? QUICK : THOROUGH,
    tune: Boolean(tune),
  };
}
