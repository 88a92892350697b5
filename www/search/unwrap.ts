// Tells the line breaks that end a paragraph from those that only wrap it at a margin.

/** Editors and mail wrap between these columns. Shorter lines are a list, and longer ones are whole paragraphs. */
const [MIN_MARGIN, MAX_MARGIN] = [30, 130];
/** Lines that were wrapped by hand, or in a proportional font, fall this far short of the margin. */
const RAGGED = 0.8;

/** Closing quotes, brackets and footnote marks may follow the stop. */
const endsSentence = (line: string) => /[.!?:…。！？](?:["'”’)*_]|\[\w+\])*$/.test(line);
const startsInLowerCase = (line: string) => /^["'“‘([`*_]*\p{Ll}(?!\p{Lu})/u.test(line);
/** No title or item ends on one of these words. */
const dangles = (line: string) => /\s(?:an?|the|of|to|and|or|that|with|by|is|are)$/.test(line);
/** Markers that Markdown does not take for a list's. */
const startsItem = (line: string) => /^(?:[•◦▪‣·]|(?:\d+\.|\(?\w\))\s)/.test(line);

interface LineBreak {
  readonly before: string;
  readonly after: string;
  /** How long the line would have been with the next word on it. */
  readonly reach: number;
}

function breaksOf(lines: readonly string[]): LineBreak[] {
  return lines.slice(1).map((after, index) => {
    const before = lines[index]!;
    return { before, after, reach: `${before} ${after.split(' ', 1)[0]}`.length };
  });
}

/** A list may have lines as even as wrapped prose has, but they start with capitals, or make no sentences. */
function readsAsProse(lines: readonly string[], runOn: readonly LineBreak[]): boolean {
  const share = (holds: (each: LineBreak) => boolean) => runOn.filter(holds).length / runOn.length;
  if (lines.length <= 3 && endsSentence(lines.at(-1)!)) return true;
  if (share(({ before }) => dangles(before)) >= 0.2) return true;
  const hasSentences = lines.some((line) => /[.!?;](?:\s|$)/.test(line));
  return hasSentences && share(({ after }) => startsInLowerCase(after)) >= 0.5;
}

/** The column at which the lines were wrapped, if they were: many of them then run up to it in mid-sentence. */
function findMargin(lines: readonly string[]): number | undefined {
  // Not the longest line, as an address that could not be broken may stick out.
  const lengths = lines.map((line) => line.length).toSorted((a, b) => a - b);
  const margin = lengths[Math.floor(lengths.length * 0.75)]!;
  if (margin < MIN_MARGIN || margin > MAX_MARGIN) return undefined;
  const breaks = breaksOf(lines);
  const runOn = breaks.filter(({ before, reach }) => reach > RAGGED * margin && !endsSentence(before));
  return runOn.length >= 0.4 * breaks.length && readsAsProse(lines, runOn) ? margin : undefined;
}

/** The paragraphs of text that has no blank lines: one a line, except where a line carries on in the next. */
export function unwrap(text: string): string[] {
  const lines = text.split('\n').flatMap((line) => line.trim() || []);
  if (lines.length < 2) return lines;
  const margin = findMargin(lines);
  const inSentences = margin !== undefined || endsSentence(lines.at(-1)!);

  function carriesOn({ before, after, reach }: LineBreak): boolean {
    if (dangles(before)) return true;
    if (startsItem(after)) return false;
    if (endsSentence(before)) return reach > (margin ?? Infinity);
    return reach > RAGGED * (margin ?? Infinity) || (inSentences && startsInLowerCase(after));
  }

  const joined = breaksOf(lines).map((each) => (carriesOn(each) ? ' ' : '\n') + each.after);
  return (lines[0] + joined.join('')).split('\n');
}
