// The form that takes a visitor's text: typed, pasted, dropped or picked as files.
import { byId } from '../shared/dom.ts';
import { watchFiles } from '../shared/files.ts';
import { formatMegabytes, messageOf } from '../shared/format.ts';
import samples from './samples.txt?raw';

/** About 3,000 passages, which is minutes of work for a phone. */
const MAX_BYTES = 1_000_000;

function checkSize(bytes: number): void {
  if (bytes <= MAX_BYTES) return;
  throw new Error(`That is ${formatMegabytes(bytes)} of text. This page takes up to ${formatMegabytes(MAX_BYTES)}.`);
}

async function readText(file: File): Promise<string> {
  const bytes = await file.arrayBuffer();
  try {
    return new TextDecoder('utf-8', { fatal: true }).decode(bytes);
  } catch (cause) {
    throw new Error(`${file.name} is not plain text in UTF-8.`, { cause });
  }
}

/** Calls `onChange` whenever there is new text to search. Returns a getter of that text: the samples, at first. */
export function watchOwnText(onChange: () => void): () => string {
  const form = byId<HTMLFormElement>('own-text');
  const field = byId<HTMLTextAreaElement>('text');
  const picker = byId<HTMLInputElement>('files');
  const problem = byId('text-problem');
  const restore = byId('restore');
  let current = samples;

  async function adopt(getText: () => string | Promise<string>): Promise<void> {
    problem.hidden = true;
    try {
      const text = await getText();
      if (!text.trim()) throw new Error('There is no text to search. Paste some, or drop a file.');
      checkSize(new Blob([text]).size);
      current = text;
      restore.hidden = text === samples;
      onChange();
    } catch (error) {
      problem.textContent = messageOf(error);
      problem.hidden = false;
    }
  }

  function adoptFiles(files: File[]): Promise<void> {
    return adopt(async () => {
      checkSize(files.reduce((bytes, file) => bytes + file.size, 0));
      field.value = (await Promise.all(files.map(readText))).join('\n\n');
      return field.value;
    });
  }

  form.addEventListener('submit', (event) => {
    event.preventDefault();
    void adopt(() => field.value);
  });
  restore.addEventListener('click', () => {
    field.focus();
    void adopt(() => samples);
  });
  byId('pick').addEventListener('click', () => picker.click());
  watchFiles(picker, form, adoptFiles);
  return () => current;
}
