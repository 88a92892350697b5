// `--recovery`: times a row of each class of shape before and after tune(), from the built-in defaults and from poor ones.
import { compare } from '../measure/compare.ts';
import { withWebgemm, type Host, type Remote, type Setup } from '../hosts/service.ts';
import type { Backend } from '../libraries/library.ts';
import { figure, table } from '../results/tables.ts';
import { callsPerBatch, clock, QUICK, type Effort } from '../measure/timing.ts';
import { WORKLOADS, type Workload } from '../workloads/workloads.ts';

const core = (id: string) => WORKLOADS.find((w) => w.id === id)!;
const product = (m: number, k: number, n: number): Workload => ({
  set: 'core',
  id: `f32 ${m}x${k}x${n}`,
  op: 'matmul',
  m,
  k,
  n,
  weights: true,
});

/** By class. None is a shape that tune() times, and wasm has no variants for those that are `gpuOnly`. */
const ROWS: Record<string, Workload> = {
  'product-row': { ...core('f32 1x4096x4096'), gpuOnly: true },
  'product-skinny': product(24, 2048, 2048),
  'product-small': product(256, 2048, 384),
  'product-medium': core('f32 128x768x3072'),
  'product-large': core('f32 1024^3'),
  'integer-large': { set: 'core', id: 'int8 768x1024x2048', op: 'int8', m: 768, k: 1024, n: 2048 },
  'reduce-long': { ...core('sum rows 4096^2'), gpuOnly: true },
  'reduce-across': { ...core('sum cols 4096^2'), gpuOnly: true },
};

const SEARCH_BATCHES = 5;
/** A GPU idles while each row's reference is computed, and lowers its clocks. */
const WARM_UP_MS = 200;

type Rows = [shapeClass: string, workload: Workload][];
type Choices = Record<string, string>;

export interface Trial {
  title: string;
  /** Milliseconds a call. */
  rows: { id: string; before: number; after: number }[];
  tuneMs: number;
  tuning: { choices: Choices };
}

async function checkedTime(webgemm: Remote, w: Workload, effort: Effort): Promise<number> {
  const options = { effort: { ...effort, warmUpMs: WARM_UP_MS }, withF32Twin: false };
  const outcome = (await compare(w, { webgemm }, options)).outcomes.webgemm!;
  if ('failure' in outcome) throw new Error(`${w.id}: ${outcome.failure}`);
  return outcome.ms;
}

async function slowestVariants(remote: Remote, rows: Rows): Promise<Choices> {
  const families = (await remote.variants())!;
  const choices: Choices = {};
  for (const [shapeClass, w] of rows) {
    const family = shapeClass.split('-')[0]!;
    let longest = 0;
    await remote.load(w);
    for (const variant of families[family]!) {
      await remote.force(family, variant);
      // The first call compiles the variant, and any one batch may be held up.
      let ms = Infinity;
      for (let batch = 0; batch < SEARCH_BATCHES; batch++)
        ms = Math.min(ms, await remote.time(w, callsPerBatch(ms, QUICK)));
      if (ms > longest) [longest, choices[shapeClass]] = [ms, variant];
    }
    await remote.unload(w);
  }
  return choices;
}

export async function measureRecovery(host: Host, backend: Backend, effort: Effort): Promise<Trial[]> {
  const rows = Object.entries(ROWS).filter(([, w]) => backend === 'webgpu' || !w.gpuOnly);
  const trial = (title: string, setup: Setup) =>
    withWebgemm(host, setup, async (remote): Promise<Trial> => {
      const timeRows = async () => {
        const times: number[] = [];
        for (const [, w] of rows) times.push(await checkedTime(remote, w, effort));
        return times;
      };
      const before = await timeRows();
      let tuning!: Trial['tuning'];
      const tuneMs = await clock(async () => (tuning = (await remote.tune()) as Trial['tuning']));
      const after = await timeRows();
      return {
        title,
        rows: rows.map(([, { id }], i) => ({ id, before: before[i]!, after: after[i]! })),
        tuneMs,
        tuning,
      };
    });

  const builtIn = await trial('Built-in', {});
  const choices = await withWebgemm(host, {}, (remote) => slowestVariants(remote, rows));
  const trials = [builtIn, await trial('Slowest variants', { tuning: { ...builtIn.tuning, choices } })];
  if (backend === 'webgpu') trials.push(await trial('Unknown vendor', { unknownVendor: true }));
  return trials;
}

export function recoveryTables(trials: Trial[]): string {
  const times = trials[0]!.rows.map(({ id }, i) => [
    id,
    ...trials.map(({ rows }) => `${figure(rows[i]!.before)} → ${figure(rows[i]!.after)}`),
  ]);
  const seconds = ['Seconds in tune()', ...trials.map(({ tuneMs }) => figure(tuneMs / 1000))];
  const header = ['Milliseconds, before → after', ...trials.map(({ title }) => title)];
  const chosen = trials.map(({ title, tuning }) => `- ${title}, tuned: ${JSON.stringify(tuning.choices)}`);
  return `${table(header, [...times, seconds])}\n\n${chosen.join('\n')}`;
}
