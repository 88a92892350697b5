// tune(): gives each class of shape a typical job, checks each variant's answer, and holds a contest among the right ones.
import * as check from './check.js';
import { contest, ROUNDS, type Stopwatch } from './contest.js';
import { matmul, matmulInteger } from './ops/products.js';
import { sum } from './ops/reductions.js';
import { nextTask } from './platform.js';
import type { Choices, Tuner } from './tuning.js';
import type { Context, Shape, Tensor, Tuning } from './types.js';

/** A GPU lowers its clocks while shaders compile, so it then works for as long, up to this, before it is timed. */
const MAX_WARM_UP_MS = 120;

interface Workload {
  run(): Tensor;
  operands: { dispose(): void }[];
}

/** Small integers, so that every right variant gives the same bits. */
function pattern<T extends Float32Array | Int8Array>(Kind: new (length: number) => T, shape: Shape): T {
  const values = new Kind(shape[0]! * shape[1]!);
  for (let i = 0; i < values.length; i++) values[i] = Math.imul(i, 0x9e3779b1) >> 29;
  return values;
}

/** A plain loop, which is many times faster than `every` over millions of values. */
function same(values: ArrayLike<number>, expected: ArrayLike<number>): boolean {
  for (let i = 0; i < expected.length; i++) if (values[i] !== expected[i]) return false;
  return true;
}

function workload(context: Context, shapeClass: string): Workload {
  // A GPU needs more work than a core before the kernel is what takes the time.
  const scale = context.backend === 'webgpu' ? 4 : 1;
  const product = (m: number, k: number, n: number): Workload => {
    const a = context.tensor(pattern(Float32Array, [m, k]), [m, k]);
    const b = context.weights({ format: 'dense', layout: 'kn', k, n, data: pattern(Float32Array, [k, n]) });
    return { run: () => matmul(a, b), operands: [a, b] };
  };
  const integer = (m: number, k: number, n: number): Workload => {
    const a = context.tensor(pattern(Int8Array, [m, k]), [m, k]);
    const b = context.weights({ format: 'int8', layout: 'nk', k, n, data: pattern(Int8Array, [k, n]) });
    return { run: () => matmulInteger(a, b), operands: [a, b] };
  };
  const reduction = (shape: Shape, axis: number): Workload => {
    const x = context.tensor(pattern(Float32Array, shape), shape);
    return { run: () => sum(x, { axis }), operands: [x] };
  };
  const workloads: Record<string, () => Workload> = {
    'product-row': () => product(1, 512 * scale, 2048),
    'product-skinny': () => product(16, 384 * scale, 1536),
    'product-small': () => product(128, 384 * scale, 512),
    'product-medium': () => product(384, 256 * scale, 1024),
    'product-large': () => product(1024, 256 * scale, scale === 1 ? 1024 : 2048),
    'integer-skinny': () => integer(8, 512 * scale, 2048),
    'integer-large': () => integer(256 * scale, 256 * scale, 1024),
    'reduce-short': () => reduction([32768, 128], 1),
    'reduce-long': () => reduction([1024, 4096], 1),
    'reduce-across': () => reduction([2048, 2048], 0),
  };
  return workloads[shapeClass]!();
}

type Pause = (steps: number) => Promise<void>;

/** The winner for one class, if there is one. It takes a step a variant and a round. */
async function choose(
  context: Context,
  tuner: Tuner,
  shapeClass: string,
  { run }: Workload,
  pause: Pause,
): Promise<string | undefined> {
  const onGpu = context.backend === 'webgpu';
  const time: Stopwatch = async (variant, repeats) => {
    await pause(0);
    const start = performance.now();
    tuner.trying(shapeClass, variant, () => {
      for (let i = 0; i < repeats; i++) run().dispose();
    });
    // On wasm, the calling thread may itself be running the kernel.
    const hostMs = onGpu ? performance.now() - start : 0;
    await context.sync();
    return { ms: performance.now() - start, hostMs };
  };
  const answer = (variant: string | undefined) =>
    tuner.trying(shapeClass, variant, () => context.scope(() => [run().data()] as const))[0];

  const start = performance.now();
  const expected = await answer(undefined);
  const candidates: string[] = [];
  for (const variant of tuner.classes.get(shapeClass)!) {
    // A variant that this device cannot run, or runs wrongly, is no candidate.
    const values = await answer(variant).catch(() => context.sync().catch(() => undefined));
    if (values && same(values, expected)) candidates.push(variant);
    await pause(1);
  }
  const warmUpMs = onGpu ? Math.min(performance.now() - start, MAX_WARM_UP_MS) : 0;
  return contest(candidates, time, warmUpMs, () => pause(1));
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
      const winner = await choose(context, tuner, shapeClass, work, pause);
      if (winner) choices[shapeClass] = winner;
    } finally {
      for (const operand of work.operands) operand.dispose();
    }
  }
  return tuner.apply(choices);
}
