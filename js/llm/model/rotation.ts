// The settings of rotary positions, and the frequencies that they come to.
import type { Rotation, Sizes } from './description.js';
import { isPositive, type Settings } from '../files/settings.js';

export const DEFAULT_BASE = 10_000;

const unscaled = ({ base, size }: Rotation): number[] =>
  Array.from({ length: size / 2 }, (_, i) => base ** ((-2 * i) / size));

/** The angle a position of each pair, or undefined if the base alone gives them. */
export function frequenciesOf(rotation: Rotation, contextLength: number): number[] | undefined {
  const { stretch, longFactors, originalContext = Infinity } = rotation;
  // One choice serves the whole context, as in llama.cpp, since cached keys have already turned.
  const factors = longFactors && contextLength > originalContext ? longFactors : rotation.factors;
  if (!factors && stretch === 1) return undefined;
  return unscaled(rotation).map((frequency, i) => frequency / (stretch * (factors?.[i] ?? 1)));
}

/** The factors are not here, since GGUF stores them as tensors. */
export function rotationOfGguf(settings: Settings, sizes: Sizes, interleaved: boolean): Rotation {
  const isScaled = settings.choice('rope.scaling.type', ['none', 'linear', 'longrope'], 'linear') !== 'none';
  const stretch =
    settings.unlessOff('rope.scaling.factor', 'positive') ?? settings.unlessOff('rope.scale_linear', 'positive');
  return {
    base: settings.positive('rope.freq_base', DEFAULT_BASE),
    size: settings.count('rope.dimension_count', sizes.headSize),
    interleaved,
    stretch: (isScaled && stretch) || 1,
    originalContext: settings.count('rope.scaling.original_context_length', sizes.contextLength),
    amplitude: settings.positive('rope.scaling.attn_factor', 1),
  };
}

/** Llama 3 slows the pairs that turned little in its original context, spares the fast ones, and blends those between. */
function llama3Factors(rope: Settings, rotation: Rotation): number[] {
  const [factor, context] = [rope.positive('factor'), rope.count('original_max_position_embeddings')];
  const [low, high] = [rope.positive('low_freq_factor'), rope.positive('high_freq_factor')];
  return unscaled(rotation).map((frequency) => {
    const turns = (context * frequency) / (2 * Math.PI);
    const spared = turns <= low ? 0 : turns >= high ? 1 : (turns - low) / (high - low);
    return 1 / (spared + (1 - spared) / factor);
  });
}

function longRope(config: Settings, rope: Settings, sizes: Sizes, pairs: number): Partial<Rotation> {
  const key = 'original_max_position_embeddings';
  const originalContext = (config.has(key) ? config : rope).count(key);
  const extension = rope.positive('factor', sizes.contextLength / originalContext);
  const amplitude = extension > 1 ? Math.sqrt(1 + Math.log(extension) / Math.log(originalContext)) : 1;
  return {
    factors: rope.list<number>('short_factor', pairs, 'positive numbers', isPositive),
    longFactors: rope.list<number>('long_factor', pairs, 'positive numbers', isPositive),
    originalContext,
    amplitude: rope.positive('attention_factor', amplitude),
  };
}

/** `rope` is the config's `rope_scaling`, or from Transformers 5 on its `rope_parameters`. */
export function rotationOfConfig(config: Settings, rope: Settings, sizes: Sizes, defaultBase: number): Rotation {
  const share = rope.positive('partial_rotary_factor', config.positive('partial_rotary_factor', 1));
  const size = Math.floor(sizes.headSize * share);
  if (share > 1)
    throw (rope.has('partial_rotary_factor') ? rope : config).refusal('partial_rotary_factor', 'at most 1');
  const base = rope.positive('rope_theta', defaultBase);
  const plain: Rotation = { base, size, interleaved: false, stretch: 1, amplitude: 1 };
  const kinds = ['default', 'linear', 'llama3', 'longrope', 'su'] as const;
  switch (rope.choice(rope.has('rope_type') ? 'rope_type' : 'type', kinds, 'default')) {
    case 'default':
      return plain;
    case 'linear':
      return { ...plain, stretch: rope.positive('factor') };
    case 'llama3':
      return { ...plain, factors: llama3Factors(rope, plain) };
    // The first Phi-3 configs call LongRoPE 'su'.
    case 'su':
    case 'longrope':
      return { ...plain, ...longRope(config, rope, sizes, Math.floor(size / 2)) };
  }
}
