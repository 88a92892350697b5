// Finds the paragraphs of plain text or Markdown, each with the heading of its section.
import { Lexer, type MarkedToken, type Token, type Tokens } from 'marked';
import { unwrap } from './unwrap.ts';

/** Stands between files, so that each has its own front matter and headings. */
export const DOCUMENT_BREAK = '\n\n* * *\n\n';
/** YAML or TOML. It starts with a key, which tells it from prose between two rules. */
const FRONT_MATTER = /^(---|\+\+\+) *\n[\w-]+ *[:=].*\n(?:.*\n)*?\1 *(?:\n|$)/;
/** A longer paragraph keeps its marks, as finding them takes time by the square of the length. */
const MAX_MARKED_UP = 4000;
const FIRST_YEAR = 1000;
/** What engines call the error of a full stack. The second is Firefox's. */
const STACK_OVERFLOWS = ['RangeError', 'InternalError'];
/** Rules and other ornaments have none of these. */
const MEANINGFUL = /[\p{L}\p{N}\p{Extended_Pictographic}]/u;

export interface Paragraph {
  readonly text: string;
  readonly heading?: string;
}

interface Block {
  readonly text: string;
  /** Only a heading has one, from 1 for the highest. */
  readonly depth?: number;
}

/** Drops links' addresses and the stars of bold type. Other marks stay, since plain text has them too, as in 2*3*4. */
function wordsOf(tokens: readonly Token[]): string {
  const words = (tokens as MarkedToken[]).map((token) => {
    if (token.type === 'image') return token.text;
    const isMarkup = (token.type === 'link' || token.type === 'strong') && /^(?:\[|\*\*)/.test(token.raw);
    return isMarkup ? wordsOf(token.tokens) : token.raw;
  });
  return words.join('');
}

/** A row means little without the names of its columns. */
function rowsOf({ header, rows }: Tokens.Table): string[] {
  const labelled = ({ text }: Tokens.TableCell, column: number) =>
    text ? [header[column]!.text, text].filter(Boolean).join(': ') : [];
  return rows.map((row) => row.flatMap(labelled).join('; '));
}

const splitProse = (text: string): string[] => text.split(/\n\s*\n/).flatMap(unwrap);

function readMarkdown(document: string): Block[] {
  const lexer = new Lexer();
  const plain = (text: string): Block => ({
    text: text.length > MAX_MARKED_UP ? text : wordsOf(lexer.inlineTokens(text)),
  });
  const prose = (text: string) => splitProse(text).map(plain);

  function blocksOf(tokens: readonly Token[]): Block[] {
    return (tokens as MarkedToken[]).flatMap((token) => {
      switch (token.type) {
        case 'heading':
          // Markdown takes any lines above a rule for a heading.
          return /\n|\.$/.test(token.text) && !token.raw.startsWith('#')
            ? prose(token.text)
            : { ...plain(token.text), depth: token.depth };
        case 'code':
          // Plain text indents its paragraphs, too.
          return token.codeBlockStyle === 'indented' ? prose(token.text) : { text: token.text };
        case 'list':
          // Markdown takes a year that starts a sentence for an item's number.
          if (Number(token.start) >= FIRST_YEAR) return prose(token.raw);
          return token.items.flatMap((item) => blocksOf(item.tokens));
        case 'blockquote':
          return blocksOf(token.tokens);
        case 'table':
          return rowsOf(token).map(plain);
        case 'paragraph':
        case 'text':
        case 'html':
          return prose(token.text);
        default:
          return [];
      }
    });
  }
  return blocksOf(lexer.blockTokens(document.replace(FRONT_MATTER, '')));
}

function readBlocks(document: string): Block[] {
  let blocks: Block[];
  try {
    blocks = readMarkdown(document);
  } catch (error) {
    if (!STACK_OVERFLOWS.includes((error as Error).name)) throw error;
    // Marks that nest by the thousand are no Markdown that anyone wrote.
    blocks = splitProse(document).map((text) => ({ text }));
  }
  return blocks.filter(({ text }) => MEANINGFUL.test(text));
}

/** A heading that has only subsections goes with the first of them. */
function placeUnderHeadings(blocks: readonly Block[]): Paragraph[] {
  const paragraphs: Paragraph[] = [];
  let headings: Block[] = [];
  for (const [index, block] of blocks.entries()) {
    const { text, depth } = block;
    if (depth === undefined) {
      paragraphs.push({ text, heading: headings.map((each) => each.text).join(' › ') || undefined });
    } else {
      const followsHeading = blocks[index - 1]?.depth !== undefined;
      headings = [...headings.filter((above) => followsHeading && above.depth! < depth), block];
    }
  }
  // An outline has nothing but its headings to search.
  return paragraphs.length > 0 ? paragraphs : blocks.map(({ text }) => ({ text }));
}

export function readParagraphs(text: string): Paragraph[] {
  // Text that was copied from a web page has no-break spaces, which Markdown does not count as spaces.
  const regular = text.replaceAll(/\r\n?|[\u2028\u2029]/g, '\n').replaceAll('\u00a0', ' ');
  return regular.split(DOCUMENT_BREAK).flatMap((document) => placeUnderHeadings(readBlocks(document)));
}
