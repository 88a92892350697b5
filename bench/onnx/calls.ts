// Calls a real model through ONNX Runtime's API, whichever library provides it.
import type * as Ort from 'onnxruntime-web';
import type { Tensors } from '../libraries/onnx-session.ts';
import { seededRandom } from '../workloads/random.ts';
import type { RealModel } from './catalog.ts';
import { integers, ones, words, type Inputs } from './inputs.ts';

type Runtime = Pick<typeof Ort, 'Tensor'>;
type Session = Pick<Ort.InferenceSession, 'run' | 'inputNames' | 'inputMetadata' | 'outputNames'>;
type Decoder = NonNullable<RealModel['decoder']>;

/** From inputs on the host to outputs read. A decoder's first call takes its prompt, and each later one a token. */
export type Call = () => Promise<Float32Array[]>;

/** The calls whose outputs are compared. */
export const checkedCalls = ({ decoder }: RealModel) => (decoder ? 5 : 1);

/** Exporters leave out the inputs that a graph does not use. */
export function tensorsOf(ort: Runtime, inputs: Inputs, names: readonly string[]): Tensors {
  const used = Object.entries(inputs).filter(([name]) => names.includes(name));
  return Object.fromEntries(used.map(([name, { data, dims }]) => [name, new ort.Tensor(data as Float32Array, dims)]));
}

const cachesOf = ({ layers, caches }: Decoder) =>
  Array.from({ length: layers }, (_, layer) => caches.map((cache) => `${layer}.${cache}`)).flat();

/** The option that leaves a decoder's caches on the device. */
export function residentCaches({ decoder }: RealModel): Ort.InferenceSession.SessionOptions {
  const locations = decoder && cachesOf(decoder).map((cache) => [`present.${cache}`, 'gpu-buffer']);
  return locations ? { preferredOutputLocation: Object.fromEntries(locations) } : {};
}

function emptyCache(ort: Runtime, session: Session, input: string): Ort.Tensor {
  const { shape } = session.inputMetadata.find(
    ({ name }) => name === input,
  ) as Ort.InferenceSession.TensorValueMetadata;
  return new ort.Tensor('float32', [], shape.with(0, 1).with(2, 0) as number[]);
}

/** Its tokens are seeded, not chosen, so that all libraries see the same ones and their scores can be compared. */
function stepsOf(ort: Runtime, session: Session, constant: Inputs, decoder: Decoder): Call {
  const random = seededRandom(1);
  const caches = cachesOf(decoder).map((cache) => [`past_key_values.${cache}`, `present.${cache}`] as const);
  const past = Object.fromEntries(caches.map(([input]) => [input, emptyCache(ort, session, input)]));
  let length = 0;
  return async () => {
    const isFirst = length === 0;
    const positions = Array.from({ length: isFirst ? decoder.prompt : 1 }, () => length++);
    const inputs = {
      ...constant,
      input_ids: integers(words(positions.length, random)),
      attention_mask: ones(1, length),
      position_ids: integers(positions),
      cache_position: integers(positions, [positions.length]),
    };
    const feeds = { ...tensorsOf(ort, inputs, session.inputNames), ...past };
    if (session.inputNames.includes('use_cache_branch')) feeds['use_cache_branch'] = new ort.Tensor('bool', [!isFirst]);
    const outputs = await session.run(feeds);
    for (const [input, output] of caches) {
      // A merged decoder makes the encoder's caches in its first call only.
      const isPlaceholder = !isFirst && input.includes('encoder');
      (isPlaceholder ? outputs[output] : past[input])!.dispose();
      if (!isPlaceholder) past[input] = outputs[output]!;
    }
    return [outputs['logits']!.data as Float32Array];
  };
}

export function callOf(ort: Runtime, session: Session, { decoder }: RealModel, inputs: Inputs): Call {
  if (decoder) return stepsOf(ort, session, inputs, decoder);
  return async () => {
    const outputs = await session.run(tensorsOf(ort, inputs, session.inputNames));
    return session.outputNames.map((name) => outputs[name]!.data as Float32Array);
  };
}
