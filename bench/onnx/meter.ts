// The side of `--onnx` that runs in a page or process of its own, with one entrant on one model.
import type { Environment } from '../libraries/library.ts';
import { countTraffic } from '../measure/gpu-traffic.ts';
import { clock } from '../measure/timing.ts';
import { EMBEDDING_WIDTH } from '../workloads/workloads.ts';
import { comparable } from './agreement.ts';
import { checkedCalls, type Call } from './calls.ts';
import { REAL_MODELS, type RealName } from './catalog.ts';
import type { EntrantName } from './entrants/entrant.ts';
import type { Input } from './inputs.ts';

/** Each one loads only when it is opened. */
const ADAPTERS = {
  webgemm: () => import('./entrants/webgemm.ts'),
  onnxruntime: () => import('./entrants/onnxruntime.ts'),
  'onnxruntime-capture': () => import('./entrants/onnxruntime.ts'),
  example: () => import('./entrants/example.ts'),
};

const SAMPLES = 4096;

/** Evenly spread, and few enough to send to the parent. */
function sampled(values: Float32Array): number[] {
  const count = Math.min(SAMPLES, values.length);
  const samples = Array.from({ length: count }, (_, i) => values[Math.floor((i * values.length) / count)]!);
  // JSON has no NaN.
  if (!values.every(Number.isFinite)) throw new Error('its outputs are not finite');
  return samples;
}

/** The mean of each sentence's hidden states, which is all that the hand-written model gives. */
function pooled(hidden: Float32Array, { data: mask, dims: [count, length] }: Input): Float32Array {
  return Float32Array.from({ length: count! * EMBEDDING_WIDTH }, (_, i) => {
    const [first, column] = [Math.floor(i / EMBEDDING_WIDTH) * length!, i % EMBEDDING_WIDTH];
    let [sum, token] = [0, first];
    for (; token < first + length! && mask[token]; token++) sum += hidden[token * EMBEDDING_WIDTH + column]!;
    return sum / (token - first);
  });
}

export function realModelService(environment: Environment) {
  let call: Call;
  return {
    /** In place of `open`: gives the time from importing the library to its first result, and samples to check. */
    async openRealModel(name: EntrantName, modelName: RealName) {
      const model = REAL_MODELS[modelName];
      const inputs = model.inputs();
      const start = performance.now();
      const opened = await (await ADAPTERS[name]()).open(environment, { model, inputs, name });
      call = opened.call;
      let outputs = await call();
      const coldMs = performance.now() - start;
      for (let i = 1; i < checkedCalls(model); i++) outputs.push(...(await call()));
      if (model.handWritten && name !== 'example') outputs = [pooled(outputs[0]!, inputs['attention_mask']!)];
      const samples = outputs.map((output) => sampled(comparable(model, output)));
      return { coldMs, samples, description: opened.description };
    },
    /** The milliseconds of one call. */
    async timeRealModel(calls: number): Promise<number> {
      const ms = await clock(async () => {
        for (let i = 0; i < calls; i++) await call();
      });
      return ms / calls;
    },
    /** On a GPU: a call's dispatches, and how many times it read back anything but its outputs. */
    async realModelTraffic() {
      let outputs = 0;
      const { dispatches, readBacks } = await countTraffic(async () => (outputs = (await call()).length));
      return { dispatches, extraReads: Math.max(0, readBacks - outputs) };
    },
  };
}
