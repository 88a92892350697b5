// Text to tokens: the added tokens are cut out first, and what lies between them is split into words and merged.
import { looksSpecial } from './known-tokens.js';
import { mergerOf } from './merges.js';
import type { AddedToken, Vocabulary } from './vocabulary.js';

/** A stretch of the text, and the added token that it spells, if it has been found to. */
interface Span {
  start: number;
  end: number;
  token?: AddedToken;
}

/** Whether an added token counts as one, where it is spelled at this offset. */
export type Reads = (token: AddedToken, offset: number) => boolean;

/** Whether a token is one that only a chat template may write. */
export const isMarkup = (token: AddedToken): boolean => token.isSpecial || looksSpecial(token.spelling);

const isBlank = (character: string): boolean => ' \t\n\v\f\r'.includes(character);

function* cutOut(token: AddedToken, span: Span, text: string, reads: Reads): Generator<Span> {
  const { spelling } = token;
  const stretch = text.slice(span.start, span.end);
  let start = span.start;
  for (let at = stretch.indexOf(spelling); at >= 0; at = stretch.indexOf(spelling, at)) {
    const offset = span.start + at;
    if (!reads(token, offset)) {
      at++;
      continue;
    }
    const found = { start: offset, end: offset + spelling.length, token };
    if (token.stripsLeft) while (found.start > start && isBlank(text[found.start - 1]!)) found.start--;
    if (token.stripsRight) while (found.end < span.end && isBlank(text[found.end]!)) found.end++;
    if (found.start > start) yield { start, end: found.start };
    yield found;
    start = found.end;
    at = start - span.start;
  }
  if (start < span.end) yield { start, end: span.end };
}

/** Cuts a text at each of `tokens` that it spells. Where two overlap, the longer wins. */
function cutterOf(tokens: readonly AddedToken[]): (text: string, reads: Reads) => Span[] {
  const sorted = tokens.filter(({ spelling }) => spelling !== '').sort((a, b) => b.spelling.length - a.spelling.length);
  return (text, reads) => {
    let spans: Span[] = text ? [{ start: 0, end: text.length }] : [];
    for (const token of sorted) {
      if (!text.includes(token.spelling)) continue;
      spans = spans.flatMap((span) => (span.token ? span : [...cutOut(token, span, text, reads)]));
    }
    return spans;
  };
}

export async function encoderOf(vocabulary: Vocabulary): Promise<(text: string, reads: Reads) => number[]> {
  const { added, split, normalize = (text: string) => text } = vocabulary;
  const merge = await mergerOf(vocabulary, new Set(added.filter(isMarkup).map(({ id }) => id)));
  const cutGiven = cutterOf(added.filter((token) => !token.isNormalized));
  const cutNormalized = cutterOf(
    added.filter((token) => token.isNormalized).map((token) => ({ ...token, spelling: normalize(token.spelling) })),
  );

  function encodeStretch(stretch: string, isFirst: boolean): number[] {
    const text = normalize(stretch);
    return cutNormalized(text, () => true).flatMap(({ start, end, token }) =>
      token ? token.id : merge(split(text.slice(start, end), isFirst && start === 0)),
    );
  }

  return (given, reads) => {
    const text = given.toWellFormed();
    return cutGiven(text, reads).flatMap(({ start, end, token }) =>
      token ? token.id : encodeStretch(text.slice(start, end), start === 0),
    );
  };
}
