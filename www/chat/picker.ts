// The form that takes another model: a URL, or files that are picked or dropped.
import { bringIntoView, byId } from '../shared/dom.ts';
import { watchFiles } from '../shared/files.ts';
import { messageOf } from '../shared/format.ts';
import { deleteKept, isAnyKept } from './kept.ts';
import { modelAtUrl, modelOnDisk, SMOLLM, type ModelChoice } from './models.ts';

/** Offers to delete what the browser keeps, if it keeps anything. */
export async function showKept(): Promise<void> {
  byId('forget').hidden = !(await isAnyKept());
}

/** Calls `onChoice` with each model that passes a first look. */
export function watchPicker(onChoice: (model: ModelChoice) => void): void {
  const form = byId('picker');
  const filePicker = byId<HTMLInputElement>('files');
  const [status, problem] = [byId('picker-status'), byId('picker-problem')];
  let latest = new AbortController();

  function say(text: string, where = status): void {
    for (const line of [status, problem]) line.hidden = !text || line !== where;
    where.textContent = text;
  }

  async function consider(look: (signal: AbortSignal) => ModelChoice | Promise<ModelChoice>): Promise<void> {
    latest.abort();
    const { signal } = (latest = new AbortController());
    say('Checking…');
    try {
      const model = await look(signal);
      if (signal.aborted) return;
      say('');
      onChoice(model);
    } catch (error) {
      if (signal.aborted) return;
      say(messageOf(error), problem);
      bringIntoView(problem);
    }
  }

  form.addEventListener('submit', (event) => {
    event.preventDefault();
    void consider((signal) => modelAtUrl(byId<HTMLInputElement>('url').value, signal));
  });
  watchFiles(filePicker, form, (files) => consider(() => modelOnDisk(files)));
  byId('pick').addEventListener('click', () => filePicker.click());
  byId('restore').addEventListener('click', () => consider(() => SMOLLM));
  byId('forget').addEventListener('click', async () => {
    byId('pick').focus();
    await deleteKept();
    await showKept();
    say('The models that this browser kept are deleted.');
  });
}
