// The benchmark's command line, checked, and the rows that it selects.
import { Command, InvalidArgumentError, Option } from 'commander';
import { LIBRARY_NAMES, type Backend, type LibraryName } from '../libraries/library.ts';
import type { Plan } from './session.ts';
import { QUICK, THOROUGH } from '../measure/timing.ts';
import { GROWTH, LONG_PRODUCT, SETS, WORKLOADS, type SetName } from '../workloads/workloads.ts';

export interface Options {
  backend: Backend;
  threads: number[];
  node?: true;
  only?: RegExp;
  libraries: LibraryName[];
  set: SetName[];
  json?: string;
  quick?: true;
  tune?: true;
  recovery?: true;
  compiled?: true;
  randomWeights?: true;
}

/** The parser of a list with commas. */
function listOf<T>(expected: string, parse: (item: string) => T | undefined) {
  return (text: string) =>
    [...new Set(text.split(','))].map((item) => {
      const value = parse(item);
      if (value === undefined) throw new InvalidArgumentError(`Expected ${expected}; got '${item}'.`);
      return value;
    });
}

const someOf = <T>(choices: readonly T[]) => listOf(choices.join(', '), (item) => choices.find((one) => one === item));
const counts = listOf('whole numbers from 1', (item) => (/^[1-9]\d*$/.test(item) ? Number(item) : undefined));

const inPlaceOfRows = (flag: string, purpose: string) =>
  new Option(flag, `in place of the rows, ${purpose}`).conflicts(['set', 'only', 'libraries', 'json', 'tune']);

export function parseOptions(): Options {
  const command = new Command('npm run bench --')
    .description('Times webgemm beside its peers, on checked results: in Chromium for wasm, with Dawn for a GPU.')
    .addOption(new Option('--backend <name>', 'what to run on').choices(['wasm', 'webgpu']).default('wasm'))
    .option('--threads <counts>', 'wasm: one run for each count', counts, [1, 2])
    .addOption(new Option('--node', 'wasm: time webgemm alone under Node, with no browser').conflicts('libraries'))
    .option('--set <names>', 'sets of rows', someOf(SETS), [...SETS])
    .option('--only <regex>', "rows whose id matches; 'machine' is that of the limits", (text) => new RegExp(text))
    .option('--libraries <names>', 'libraries to time', someOf(LIBRARY_NAMES), LIBRARY_NAMES)
    .option('--json <file>', 'also save the results, for bench/report.ts')
    .option('--quick', 'fewer and shorter rounds')
    .option('--tune', 'call tune() before the rows')
    .addOption(inPlaceOfRows('--recovery', 'show what tune() makes of poor defaults').conflicts('randomWeights'))
    .addOption(inPlaceOfRows('--compiled', 'time compiled functions against eager code').conflicts('recovery'))
    .option('--random-weights', 'give MiniLM seeded random matrices; needs no network after its first use')
    .parse();
  const options = command.opts<Options>();
  if (options.node) options.libraries = ['webgemm'];
  const wasmOnly = ['threads', 'node'].find((name) => command.getOptionValueSource(name) === 'cli');
  if (options.backend === 'webgpu' && wasmOnly) command.error(`error: --${wasmOnly} applies to wasm only`);
  const { rows, machine, longestTask, growth } = planOf(options);
  if (!rows.length && !machine && !longestTask && !growth.length) command.error('error: no row matches');
  return options;
}

export function planOf({ backend, node, only, libraries, set: sets, quick, tune }: Options): Omit<Plan, 'readModel'> {
  const selected = ({ set, id }: { set: SetName; id: string }) => sets.includes(set) && (only?.test(id) ?? true);
  const ours = libraries.includes('webgemm');
  return {
    libraries,
    rows: WORKLOADS.filter((w) => selected(w) && (backend === 'webgpu' || !w.gpuOnly)),
    // These two need a page.
    machine: !node && selected({ set: 'limits', id: 'machine' }),
    longestTask: !node && ours && backend === 'wasm' && selected(LONG_PRODUCT),
    growth: ours ? GROWTH.filter(([, tenfold]) => selected(tenfold)) : [],
    effort: quick ? QUICK : THOROUGH,
    tune: Boolean(tune),
  };
}
