// Cuts paragraphs into passages that are short enough for the model, losing none of their text.
import type { Paragraph } from './paragraphs.ts';

/** MiniLM was trained on at most this many tokens, its two markers included. */
export const MAX_TOKENS = 128;
/** Longer text is cut before it is tokenized, so that no step holds up the page. */
const MAX_CHARACTERS = 2000;
/** Places to cut after, best first: a line, a sentence, a word, a code point. */
const BOUNDARIES = [/\n/g, /[.!?]["'”’)]*\s|[。！？]/g, /\s/g, /./gsu];

export interface Passage extends Paragraph {
  /** The tokens of the heading and the text. */
  readonly ids: readonly number[];
}
export type Tokenize = (text: string) => readonly number[];

/** The best boundary in the middle half of `text`. */
function cutPoint(text: string): number {
  const middle = text.length / 2;
  for (const boundary of BOUNDARIES) {
    let [best, distance] = [0, middle / 2];
    for (const match of text.matchAll(boundary)) {
      const end = match.index + match[0].length;
      if (Math.abs(end - middle) < distance) [best, distance] = [end, Math.abs(end - middle)];
    }
    if (best > 0) return best;
  }
  return Math.ceil(middle);
}

function* halveToFit(untrimmed: string, heading: string | undefined, tokenize: Tokenize): Generator<Passage> {
  const text = untrimmed.trim();
  if (!text) return;
  const ids = text.length <= MAX_CHARACTERS ? tokenize(heading ? `${heading}: ${text}` : text) : undefined;
  if (ids && ids.length <= MAX_TOKENS) {
    yield { text, heading, ids };
  } else {
    const cut = cutPoint(text);
    yield* halveToFit(text.slice(0, cut), heading, tokenize);
    yield* halveToFit(text.slice(cut), heading, tokenize);
  }
}

/** One passage a paragraph, or several where it has more than MAX_TOKENS tokens. Each carries the heading. */
export function* splitPassages(paragraphs: readonly Paragraph[], tokenize: Tokenize): Generator<Passage> {
  for (const [index, { text, heading }] of paragraphs.entries()) {
    // A heading that would crowd out its section is searched by itself.
    const tooLong = heading && (heading.length > MAX_CHARACTERS || tokenize(heading).length > MAX_TOKENS / 2);
    if (tooLong && heading !== paragraphs[index - 1]?.heading) yield* halveToFit(heading, undefined, tokenize);
    yield* halveToFit(text, tooLong ? undefined : heading, tokenize);
  }
}
