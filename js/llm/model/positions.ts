// What each layer passes to `attention` to tell positions apart.
import type { Context, Rope, Tensor } from 'webgemm';
import { failure } from '../../sources/failure.js';
import type { Description, Rotation } from './description.js';
import type { Parameters } from './parameters.js';
import { frequenciesOf } from './rotation.js';
import { isPositive } from '../files/settings.js';

export interface Positions {
  rope: Rope;
  /** Of the scores of attention. */
  scale: number;
  /** Multiplies the joined queries, keys and values. */
  gains?: Tensor;
}

/** Adds the factors that GGUF stores as tensors. */
async function withStoredFactors(file: string, rotation: Rotation, { vectors }: Parameters): Promise<Rotation> {
  const read = async (name: string) => {
    const values = await vectors.get(`${name}.weight`)?.data();
    if (values && !values.every(isPositive)) throw failure(file, `has a factor in ${name} that is not positive`);
    return values;
  };
  return {
    ...rotation,
    factors: (await read('rope_freqs')) ?? (await read('rope_factors_short')) ?? rotation.factors,
    longFactors: (await read('rope_factors_long')) ?? rotation.longFactors,
  };
}

/** The amplitude of a query's turning values, and in their place that of a key's. The other values keep theirs. */
function gainsOf({ heads, kvHeads, headSize }: Description, { size, amplitude }: Rotation): Float32Array {
  const gains = new Float32Array((heads + 2 * kvHeads) * headSize).fill(1);
  for (let head = 0; head < heads; head++) gains.fill(amplitude ** 2, head * headSize, head * headSize + size);
  return gains;
}

/** For the layers that see all positions, and for those with a window. Its tensors join the parameters. */
export async function makePositions(
  ctx: Context,
  file: string,
  model: Description,
  parameters: Parameters,
  contextLength: number,
): Promise<{ global: Positions; local: Positions }> {
  const make = (kind: string, rotation: Rotation): Positions => {
    const upload = (name: string, values: number[] | Float32Array) => {
      const tensor = ctx.tensor(values);
      parameters.vectors.set(`${kind}.${name}`, tensor);
      return tensor;
    };
    const { base, size, interleaved, amplitude } = rotation;
    const frequencies = frequenciesOf(rotation, contextLength);
    const rope = {
      size,
      interleaved,
      ...(frequencies ? { frequencies: upload('frequencies', frequencies) } : { base }),
    };
    const scale = model.attentionScale ?? model.headSize ** -0.5;
    // Where all values turn, the amplitude is only a part of the scale.
    if (size === model.headSize || amplitude === 1) return { rope, scale: scale * amplitude ** 2 };
    return { rope, scale, gains: upload('gains', gainsOf(model, rotation)) };
  };
  const global = make('global', await withStoredFactors(file, model.rotation, parameters));
  return { global, local: model.localRotation ? make('local', model.localRotation) : global };
}
