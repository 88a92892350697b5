// Turns the files that a visitor gave into one text, and says why any of them was left out.
import { formatMegabytes } from '../shared/format.ts';
import { decodeText } from './decode.ts';
import { DOCUMENT_BREAK } from './paragraphs.ts';

/** About 3,000 passages, which is minutes of work for a phone. */
const MAX_BYTES = 1_000_000;

/** What to tell the visitor if `bytes` of text are too many. */
export function whyTooLarge(subject: string, bytes: number): string | undefined {
  if (bytes <= MAX_BYTES) return undefined;
  return `${subject} is ${formatMegabytes(bytes)} of text. This page takes up to ${formatMegabytes(MAX_BYTES)}.`;
}

async function readFile(file: File): Promise<{ text: string } | { problem: string }> {
  // The start of a large file is enough to tell whether it is text.
  const start = file.size > MAX_BYTES ? file.slice(0, MAX_BYTES) : file;
  const bytes = await start.arrayBuffer().catch(() => undefined);
  if (!bytes) return { problem: `${file.name} could not be read. If it is a folder, choose the files in it.` };
  const text = decodeText(new Uint8Array(bytes), { cut: start !== file });
  if (text === undefined) {
    return { problem: `${file.name} is not plain text. If it has words, paste them, or save it as text in UTF-8.` };
  }
  const problem = text.trim() ? whyTooLarge(file.name, file.size) : `${file.name} is empty.`;
  return problem ? { problem } : { text };
}

/** `text` is empty if no file could be used. */
export async function readTextFiles(files: readonly File[]): Promise<{ text: string; problems: string[] }> {
  const outcomes = await Promise.all(files.map(readFile));
  return {
    text: outcomes.flatMap((outcome) => ('text' in outcome ? outcome.text : [])).join(DOCUMENT_BREAK),
    problems: outcomes.flatMap((outcome) => ('problem' in outcome ? outcome.problem : [])),
  };
}
