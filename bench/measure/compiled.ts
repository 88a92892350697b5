// Times compiled functions against the same code run eagerly. It runs in the page or process that has the context.
import { abs, add, createContext, maximum, mul, neg, sub, transpose } from 'webgemm';
import type { Context, Tensor } from 'webgemm';
import { loadMiniLM } from '../../examples/minilm.ts';
import type { Environment } from '../libraries/library.ts';
import { rawDispatches } from '../machine/gpu.ts';
import { makeTokens } from '../workloads/operands.ts';
import { randomFloats, seededRandom } from '../workloads/random.ts';
import { callsPerBatch, clock, typical, warmUp, type Batch, type Effort } from './timing.ts';

/** Milliseconds of the compiled form, and of what it is compared with. */
export interface Comparison {
  title: string;
  compiled: number;
  other: number;
}

const SMALL_OPERATIONS = 256;
const CHAIN_VALUES = 2 ** 24;
const TOLERANCE = 1e-4;

/** A context whose `compile` only opens a scope. */
function eagerly(ctx: Context): Context {
  const compile = (body: (...inputs: Tensor[]) => Tensor) =>
    Object.assign((...inputs: Tensor[]) => ctx.scope(() => body(...inputs)), { dispose() {} });
  return Object.create(ctx, { compile: { value: compile } });
}

const read = (result: Tensor) => result.data('f32').finally(() => result.dispose());

async function requireAgreement(title: string, results: Tensor[]): Promise<void> {
  const [compiled, eager] = await Promise.all(results.map(read));
  const wrong = eager!.findIndex((value, i) => !(Math.abs(value - compiled![i]!) <= TOLERANCE));
  if (wrong >= 0) throw new Error(`${title}: output ${wrong} is ${compiled![wrong]}, but ${eager![wrong]} eagerly`);
}

/** The two take turns, so that both meet the same noise. */
async function race(title: string, batches: Batch[], effort: Effort): Promise<Comparison> {
  const entrants = [];
  for (const batch of batches) {
    const callMs = await warmUp(batch, { ...effort, warmUpMs: 8 * effort.warmUpMs });
    entrants.push({ batch, calls: callsPerBatch(callMs, effort), samples: [] as number[] });
  }
  for (let round = 0; round < 4 * effort.rounds; round++)
    for (const { batch, calls, samples } of entrants) samples.push(await batch(calls));
  const [compiled, other] = entrants.map(({ samples }) => typical(samples));
  return { title, compiled: compiled!, other: other! };
}

/** Each call is waited for. */
const awaited =
  (call: () => Promise<unknown>): Batch =>
  async (calls) => {
    const ms = await clock(async () => {
      for (let i = 0; i < calls; i++) await call();
    });
    return ms / calls;
  };

/** The calls are waited for together. */
const queued =
  (call: () => void, sync: () => Promise<unknown>): Batch =>
  async (calls) => {
    const ms = await clock(() => {
      for (let i = 0; i < calls; i++) call();
      return sync();
    });
    return ms / calls;
  };

/** Only the time to issue a call counts. */
const issued =
  (call: () => void, sync: () => Promise<unknown>): Batch =>
  async (calls) => {
    let ms = 0;
    for (let i = 0; i < calls; i++) {
      // On a GPU, `sync` submits what is left before it returns.
      let waiting;
      ms += await clock(() => void (call(), (waiting = sync())));
      await waiting;
    }
    return ms / calls;
  };

async function hostTime(ctx: Context, effort: Effort): Promise<Comparison[]> {
  const title = 'Host time of a small operation';
  const x = ctx.full([8, 8], 1);
  // Each reads the last in another order than it was written in, so none is fused.
  const body = (start: Tensor) =>
    Array.from({ length: SMALL_OPERATIONS }).reduce<Tensor>((y) => add(transpose(y), x), start);
  const forms = [ctx, eagerly(ctx)].map((context) => context.compile(body));
  await requireAgreement(
    title,
    forms.map((form) => form(x)),
  );
  const batches = forms.map((form) => issued(() => form(x).dispose(), ctx.sync));
  const comparisons = [await race(`${title}, against eager with its view`, batches, effort)];
  if (ctx.gpuDevice) {
    const raw = issued(await rawDispatches(ctx.gpuDevice, SMALL_OPERATIONS), ctx.sync);
    comparisons.push(await race(`${title}, against a raw dispatch`, [batches[0]!, raw], effort));
  }
  return comparisons.map((row) => ({
    ...row,
    compiled: row.compiled / SMALL_OPERATIONS,
    other: row.other / SMALL_OPERATIONS,
  }));
}

async function chain(ctx: Context, effort: Effort): Promise<Comparison> {
  const title = 'Six elementwise operations on 16M values, against eager';
  const x = ctx.tensor(randomFloats(CHAIN_VALUES, 2, seededRandom(1)));
  const body = (y: Tensor) => maximum(neg(sub(abs(add(mul(y, 1.5), 0.25)), y)), -1);
  const forms = [ctx, eagerly(ctx)].map((context) => context.compile(body));
  await requireAgreement(
    title,
    forms.map((form) => form(x)),
  );
  const batches = forms.map((form) => queued(() => form(x).dispose(), ctx.sync));
  return race(title, batches, effort);
}

/** It must come first, while the device has compiled nothing. */
async function miniLM(ctx: Context, safetensors: ArrayBuffer, effort: Effort): Promise<Comparison[]> {
  const title = 'MiniLM f32 1x16';
  const batch = makeTokens({ set: 'models', id: title, op: 'minilm', batch: 1, tokens: 16 });
  const models = [ctx, eagerly(ctx)].map((context) => loadMiniLM(context, safetensors));
  const calls = models.map((model) => () => read(model.embed(batch)));
  await models[0]!.prepare(batch);
  await ctx.sync();
  const [first, second] = [await clock(calls[0]!), await clock(calls[0]!)];
  await requireAgreement(
    title,
    models.map((model) => model.embed(batch)),
  );
  return [
    await race(`${title}, against eager`, calls.map(awaited), effort),
    { title: 'Its first call after prepare, against the second', compiled: first, other: second },
  ];
}

export async function measureCompiled(
  { backend, threads, readModel }: Environment,
  effort: Effort,
): Promise<Comparison[]> {
  const ctx = await createContext(backend === 'wasm' ? { backend, threads } : { backend });
  try {
    const model = await miniLM(ctx, await readModel!('minilm.safetensors'), effort);
    return [...model, await chain(ctx, effort), ...(await hostTime(ctx, effort))];
  } finally {
    ctx.dispose();
  }
}
