// What a tokenizer is made of, whichever kind of file it came from.

/** A token that is found in the text by its spelling, before the rest is split into words. */
export interface AddedToken {
  id: number;
  spelling: string;
  /** A special token is never read out of plain text. */
  isSpecial: boolean;
  /** Whether it swallows the white space before it, and after it. */
  stripsLeft?: boolean;
  stripsRight?: boolean;
  /** Whether it is looked for in the normalized text, and not in the given one. */
  isNormalized?: boolean;
  /** Whether it is spelled in the alphabet of pieces, with ▁ for a space, and not as plain text. */
  isPiece?: boolean;
}

/** 'left right', or the two by themselves. */
export type Pair = string | readonly [string, string];

export interface Vocabulary {
  /** By id. An id that stands for no text has none, or an empty one. */
  spellings: readonly (string | undefined)[];
  /** 'bytes' spells each byte as a character, as GPT-2 does. 'pieces' has ▁ for a space and <0x0A> for a byte. */
  alphabet: 'bytes' | 'pieces';
  normalize?(text: string): string;
  /** Cuts normalized text into words in that alphabet. No merge crosses them. `isFirst` says that no token comes before. */
  split(text: string, isFirst: boolean): string[];
  /** The pairs that merge, best first. Or each token's score, if any two merge that spell a token. */
  merging: { pairs: readonly Pair[] } | { scores: readonly number[] };
  /** Whether a word that is a token is taken whole, wherever its merges would lead. */
  prefersWholeWords: boolean;
  added: readonly AddedToken[];
  /** The model's first and last tokens, and what stands for a character that cannot be spelled. */
  bos?: number;
  eos?: number;
  unknown?: number;
  /** Whether a prompt starts with `bos`. */
  addsBos: boolean;
  /** The tokens that end a generation. */
  ends: ReadonlySet<number>;
  chatTemplate?: string;
}

export const SPACE = '▁';
