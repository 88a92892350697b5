// tune(): measures what kind a GPU is. Then for each class of shape it checks every variant's answer to a typical job,
// and holds a contest among the right ones.
import * as check from './check.js';
import { calibrate, contest, ROUNDS, type Stopwatch } from './contest.js';
import { nextTask } from './platform.js';
import { floatProduct, workload, type Workload } from './tune-workloads.js';
import type { Choices, Tuner } from './tuning.js';
import type { Context, Tuning } from './types.js';

/** A GPU lowers its clocks while shaders compile, so it then works for as long, up to this, before it is timed. */
const MAX_WARM_UP_MS = 120;

const PROFILE_CLASS = 'device-profile';
/** What a GPU must reach to be given each profile of src/gpu/plan/profile.rs. */
const LEAST_GFLOPS = { large: 14_000, discrete: 3000, integrated: 300, mobile: 0 };

/** A plain loop, which is many times faster than `every` over millions of values. */
function same(values: ArrayLike<number>, expected: ArrayLike<number>): boolean {
  for (let i = 0; i < expected.length; i++) if (values[i] !== expected[i]) return false;
  return true;
}

type Pause = (steps: number) => Promise<void>;

/** What the steps of one call of tune() share. */
interface Trial {
  context: Context;
  tuner: Tuner;
  pause: Pause;
  /** The kind of GPU, once it has been measured. The contests are held under it. */
  profile?: string;
}

async function withWorkload<T>(work: Workload, use: (work: Workload) => Promise<T>): Promise<T> {
  try {
    return await use(work);
  } finally {
    for (const operand of work.operands) operand.dispose();
  }
}

function settings({ tuner, profile }: Trial, shapeClass: string, variant?: string): Partial<Choices> {
  const own = { [shapeClass]: variant };
  return tuner.classes.has(PROFILE_CLASS) ? { ...own, [PROFILE_CLASS]: profile } : own;
}

function stopwatch(trial: Trial, shapeClass: string, { run }: Workload): Stopwatch {
  return async (variant, repeats) => {
    await trial.pause(0);
    const start = performance.now();
    trial.tuner.trying(settings(trial, shapeClass, variant), () => {
      for (let i = 0; i < repeats; i++) run().dispose();
    });
    // On wasm, the calling thread may itself be running the kernel.
    const hostMs = trial.context.backend === 'webgpu' ? performance.now() - start : 0;
    await trial.context.sync();
    return { ms: performance.now() - start, hostMs };
  };
}

/** The kind of GPU, by its speed on a large product. It takes one step. */
async function measureProfile(trial: Trial): Promise<string> {
  const [m, k, n] = [1024, 1024, 2048];
  const gflops = await withWorkload(floatProduct(trial.context, m, k, n), async (work) => {
    // Every GPU runs the same kernel, whatever profile it has started with.
    const time: Stopwatch = (_, repeats) => stopwatch(trial, 'product-large', work)('tile-64x64', repeats);
    // The first call compiles its shader.
    await time(undefined, 1);
    const { repeats } = await calibrate(time, MAX_WARM_UP_MS);
    const samples = [await time(undefined, repeats), await time(undefined, repeats)];
    return (2 * m * k * n * repeats) / Math.min(...samples.map(({ ms }) => ms)) / 1e6;
  });
  await trial.pause(1);
  return Object.entries(LEAST_GFLOPS).find(([, least]) => gflops >= least)![0];
}

/** The winner for one class, if there is one. It takes a step a variant and a round. */
async function choose(trial: Trial, shapeClass: string, work: Workload): Promise<string | undefined> {
  const { context, tuner, pause } = trial;
  const answer = (variant: string | undefined) =>
    tuner.trying(settings(trial, shapeClass, variant), () => context.scope(() => [work.run().data()] as const))[0];

  const start = performance.now();
  const expected = await answer(undefined);
  const candidates: string[] = [];
  for (const variant of tuner.classes.get(shapeClass)!) {
    // A variant that this device cannot run, or runs wrongly, is no candidate.
    const values = await answer(variant).catch(() => context.sync().catch(() => undefined));
    if (values && same(values, expected)) candidates.push(variant);
    await pause(1);
  }
  const warmUpMs = context.backend === 'webgpu' ? Math.min(performance.now() - start, MAX_WARM_UP_MS) : 0;
  return contest(candidates, stopwatch(trial, shapeClass, work), warmUpMs, () => pause(1));
}

export async function tune(context: Context, tuner: Tuner, options: unknown): Promise<Tuning> {
  const given = check.options(options, ['signal', 'onProgress']);
  const onProgress = check.optional(check.callable, 'onProgress', given.onProgress);
  const signal = check.optional(check.signal, 'signal', given.signal);

  const contested = [...tuner.classes].filter(([name, variants]) => name !== PROFILE_CLASS && variants.length > 1);
  const hasProfile = tuner.classes.has(PROFILE_CLASS);
  const total = contested.reduce((steps, [, variants]) => steps + variants.length + ROUNDS, Number(hasProfile));
  let done = 0;
  const pause: Pause = async (steps) => {
    await new Promise<void>(nextTask);
    signal?.throwIfAborted();
    if (steps > 0) onProgress?.((done += steps), total);
    signal?.throwIfAborted();
  };

  // A failure of the caller's own earlier work must reach the caller, and not be taken for a variant's.
  await context.sync();
  await pause(0);
  const trial: Trial = { context, tuner, pause };
  const choices: Choices = {};
  if (hasProfile) choices[PROFILE_CLASS] = trial.profile = await measureProfile(trial);
  for (const [shapeClass] of contested) {
    const winner = await withWorkload(workload(context, shapeClass), (work) => choose(trial, shapeClass, work));
    if (winner) choices[shapeClass] = winner;
  }
  return tuner.apply(choices);
}
