// tune(): times each variant of each class of shape against the planner's own choice.
import * as check from './check.js';
import { matmul, matmulInteger } from './ops/products.js';
import { sum } from './ops/reductions.js';
import { nextTask } from './platform.js';
import type { Choices, Tuner } from './tuning.js';
import type { Context, Shape, Tensor, Tuning } from './types.js';

/** Each variant is timed this often, in turn with the others, and its best time counts. */
const ROUNDS = 5;
const SAMPLE_MS = 8;
const MAX_REPEATS = 256;
/** A variant must take less than this share of the planner's time, in its best round and in most rounds. */
const MARGIN = 0.93;
/** A variant that is this many times slower than the best is not timed again. */
const HOPELESS = 2;

interface Workload {
  run(): Tensor;
  operands: { dispose(): void }[];
}

/** Small integers, so that every right variant gives the same bits. */
const pattern = (shape: Shape): Int8Array =>
  new Int8Array(shape.reduce((count, extent) => count * extent)).map((_, i) => Math.imul(i, 0x9e3779b1) >> 29);

function workload(context: Context, shapeClass: string): Workload {
  // A GPU needs more work than a core before the kernel is what takes the time.
  const scale = context.backend === 'webgpu' ? 4 : 1;
  const product = (m: number, k: number, n: number): Workload => {
    const a = context.tensor(Float32Array.from(pattern([m, k])), [m, k]);
    const b = context.weights({ format: 'dense', layout: 'nk', k, n, data: Float32Array.from(pattern([k, n])) });
    return { run: () => matmul(a, b), operands: [a, b] };
  };
  const integer = (m: number, k: number, n: number): Workload => {
    const a = context.tensor(pattern([m, k]), [m, k]);
    const b = context.weights({ format: 'int8', layout: 'nk', k, n, data: pattern([k, n]) });
    return { run: () => matmulInteger(a, b), operands: [a, b] };
  };
  const reduction = (shape: Shape, axis: number): Workload => {
    const x = context.tensor(Float32Array.from(pattern(shape)), shape);
    return { run: () => sum(x, { axis }), operands: [x] };
  };
  const workloads: Record<string, () => Workload> = {
    'product-row': () => product(1, 512 * scale, 2048),
    'product-skinny': () => product(16, 384 * scale, 1536),
    'product-small': () => product(128, 384 * scale, 512),
    'product-medium': () => product(384, 256 * scale, 1024),
    'product-large': () => product(512 * scale, 256 * scale, 2048),
    'integer-skinny': () => integer(8, 512 * scale, 2048),
    'integer-large': () => integer(256 * scale, 512 * scale, 1024),
    'reduce-short': () => reduction([32768, 128], 1),
    'reduce-long': () => reduction([1024, 4096], 1),
    'reduce-across': () => reduction([2048, 2048], 0),
  };
  return workloads[shapeClass]!();
}

type Pause = (steps: number) => Promise<void>;

/** The variant that beats the planner beyond the noise, if there is one. It takes a step a variant and a round. */
async function contest(
  context: Context,
  tuner: Tuner,
  shapeClass: string,
  { run }: Workload,
  pause: Pause,
): Promise<string | undefined> {
  const time = async (variant: string | undefined, repeats: number): Promise<number> => {
    const start = performance.now();
    tuner.trying(shapeClass, variant, () => {
      for (let i = 0; i < repeats; i++) run().dispose();
    });
    await context.sync();
    return (performance.now() - start) / repeats;
  };
  const answer = (variant: string | undefined) =>
    tuner.trying(shapeClass, variant, () => context.scope(() => [run().data()] as const))[0];

  const expected = await answer(undefined);
  const planner = { variant: undefined as string | undefined, times: [] as number[] };
  let entrants = [planner];
  for (const variant of tuner.classes.get(shapeClass)!) {
    // A variant that this device cannot run, or runs wrongly, is no candidate.
    const values = await answer(variant).catch(() => context.sync().catch(() => undefined));
    if (values?.every((value, i) => value === expected[i])) entrants.push({ variant, times: [] });
    await pause(1);
  }
  let repeats = 1;
  while (repeats < MAX_REPEATS && (await time(undefined, repeats)) * repeats < SAMPLE_MS) repeats *= 2;

  const best = ({ times }: typeof planner) => Math.min(...times);
  for (let round = 0; round < ROUNDS; round++) {
    for (const entrant of entrants) {
      entrant.times.push(await time(entrant.variant, repeats));
      await pause(0);
    }
    const fastest = Math.min(...entrants.map(best));
    entrants = entrants.filter((entrant) => entrant === planner || round === 0 || best(entrant) < HOPELESS * fastest);
    await pause(1);
  }
  const wins = ({ times }: typeof planner) => times.filter((ms, round) => ms < MARGIN * planner.times[round]!).length;
  const better = entrants.filter((entrant) => best(entrant) < MARGIN * best(planner) && wins(entrant) >= ROUNDS - 1);
  return better.toSorted((a, b) => best(a) - best(b))[0]?.variant;
}

export async function tune(context: Context, tuner: Tuner, options: unknown): Promise<Tuning> {
  const given = check.options(options, ['signal', 'onProgress']);
  const onProgress = check.optional(check.callable, 'onProgress', given.onProgress);
  const { signal } = given;
  if (signal !== undefined && !(signal instanceof AbortSignal)) throw check.invalid('signal', signal, 'an AbortSignal');

  const contested = [...tuner.classes].filter(([, variants]) => variants.length > 1);
  const total = contested.reduce((steps, [, variants]) => steps + variants.length + ROUNDS, 0);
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
  const choices: Choices = {};
  for (const [shapeClass] of contested) {
    const work = workload(context, shapeClass);
    try {
      const winner = await contest(context, tuner, shapeClass, work, pause);
      if (winner) choices[shapeClass] = winner;
    } finally {
      for (const operand of work.operands) operand.dispose();
    }
  }
  return tuner.apply(choices);
}
