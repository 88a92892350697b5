// What a decoder is, whichever kind of file it came from.
import { failure } from '../../sources/failure.js';

export const MAX_LAYERS = 1024;
/** The core's limit, in `attention`. */
export const MAX_HEAD_SIZE = 256;

/** How an architecture differs from the plainest decoder. */
export interface Traits {
  activation: 'silu' | 'gelu-tanh';
  /** The projections to queries, keys and values must have biases. Any projection may. */
  needsQkvBias?: boolean;
  /** Each head's query and key is normalized. */
  hasHeadNorms?: boolean;
  /** The results of attention and of the feed-forward network are normalized before they are added. */
  hasPostNorms?: boolean;
  /** The gate and the up projection are stored as one matrix. */
  hasFusedGate?: boolean;
  /** Embeddings are multiplied by the square root of their width. */
  scalesEmbeddings?: boolean;
}

export interface Sizes {
  layers: number;
  width: number;
  feedForward: number;
  heads: number;
  kvHeads: number;
  headSize: number;
  vocabularySize: number;
  /** The longest context that the model was made for. */
  contextLength: number;
}

/** Rotary positions. Pair i turns by base^(-2i / size) / (stretch * factors[i]) a position. */
export interface Rotation {
  base: number;
  /** How many of a head's values turn. */
  size: number;
  interleaved: boolean;
  stretch: number;
  factors?: ArrayLike<number>;
  /** LongRoPE's factors, which take the place of those in a context longer than `originalContext`. */
  longFactors?: ArrayLike<number>;
  originalContext?: number;
  /** Multiplies the values that turn, of queries and of keys. */
  amplitude: number;
}

/** What an architecture may set in a way of its own. */
export interface Particulars {
  /** For each layer, how many positions it sees, if not all. */
  windows?: (number | undefined)[];
  /** For the layers that have a window, if theirs differs. */
  localRotation?: Rotation;
  /** 1 / sqrt(headSize) by default. */
  attentionScale?: number;
  /** Scores become scoreCap * tanh(score / scoreCap). */
  scoreCap?: number;
  /** The file holds each norm's scale less one. */
  hasCentredNorms?: boolean;
}

export interface Description extends Traits, Sizes, Particulars {
  architecture: string;
  epsilon: number;
  rotation: Rotation;
  /** Whether the embedding table is also the output layer. In GGUF, it is if the files turn out to have no other. */
  tying: 'tied' | 'untied' | 'unstated';
}

/** Refuses settings that are each valid, but do not fit together. */
export function checkFit(file: string, description: Description): Description {
  const { heads, kvHeads, headSize, rotation, localRotation } = description;
  if (heads % kvHeads !== 0) throw failure(file, `has ${heads} heads, no multiple of its ${kvHeads} key-value heads`);
  for (const { size } of [rotation, localRotation ?? rotation]) {
    if (size === 0 || size % 2 !== 0 || size > headSize) {
      throw failure(file, `rotates ${size} values of a head, which must be an even number from 2 to ${headSize}`);
    }
  }
  return description;
}
