// The form that takes a visitor's text: typed, pasted, dropped or picked as files.
import { bringIntoView, byId } from '../shared/dom.ts';
import { watchFiles } from '../shared/files.ts';
import { formatCount, messageOf } from '../shared/format.ts';
import { readParagraphs, type Paragraph } from './paragraphs.ts';
import samples from './samples.txt?raw';
import { readTextFiles, whyTooLarge } from './text-files.ts';

/** A drop of a hundred photos needs no hundred messages. */
const PROBLEMS_SHOWN = 3;

export interface Source {
  readonly name: 'the samples' | 'your text';
  readonly paragraphs: readonly Paragraph[];
}

const SAMPLES: Source = { name: 'the samples', paragraphs: readParagraphs(samples) };

/** Throws, in a visitor's words, if the text cannot be searched. */
function readSource(text: string): Source {
  const tooLarge = whyTooLarge('That', new Blob([text]).size);
  if (tooLarge) throw new Error(tooLarge);
  const paragraphs = readParagraphs(text);
  if (paragraphs.length === 0) throw new Error('There is no text to search. Paste some, or drop a file.');
  return { name: 'your text', paragraphs };
}

function summarise(problems: readonly string[]): string {
  const more = problems.length - PROBLEMS_SHOWN;
  const rest = more > 0 ? [`${formatCount(more, 'more file')} could not be used.`] : [];
  return [...problems.slice(0, PROBLEMS_SHOWN), ...rest].join('\n');
}

/** Calls `onChange` whenever there is new text to search. Returns a getter of that text: the samples, at first. */
export function watchOwnText(onChange: () => void): () => Source {
  const form = byId<HTMLFormElement>('own-text');
  const field = byId<HTMLTextAreaElement>('text');
  const picker = byId<HTMLInputElement>('files');
  const problem = byId('text-problem');
  const leftOut = byId('left-out');
  const restore = byId('restore');
  let current = SAMPLES;

  function refuse(message: string): void {
    problem.textContent = message;
    problem.hidden = false;
    bringIntoView(problem);
  }

  /** Without `text`, goes back to the samples. */
  function select(text?: string): void {
    current = text === undefined ? SAMPLES : readSource(text);
    restore.hidden = current === SAMPLES;
  }

  function adopt(text?: string, problems: readonly string[] = []): void {
    try {
      select(text);
    } catch (error) {
      return refuse(messageOf(error));
    }
    if (text !== undefined) field.value = text;
    // Back and Reload give this state to the new page, and it goes when the tab does.
    history.replaceState({ text }, '');
    problem.hidden = true;
    leftOut.textContent = `Left out: ${summarise(problems)}`;
    leftOut.hidden = problems.length === 0;
    onChange();
  }

  async function adoptFiles(files: File[]): Promise<void> {
    const { text, problems } = await readTextFiles(files);
    if (text) adopt(text, problems);
    else refuse(summarise(problems));
  }

  form.addEventListener('submit', (event) => {
    event.preventDefault();
    adopt(field.value);
  });
  restore.addEventListener('click', () => {
    // The button is about to be hidden.
    byId('use-text').focus();
    adopt();
  });
  byId('pick').addEventListener('click', () => picker.click());
  watchFiles(picker, form, adoptFiles);
  const kept: string | undefined = history.state?.text;
  select(kept);
  // Only the default, so that the browser can still bring back later edits.
  field.defaultValue = kept ?? '';
  return () => current;
}
