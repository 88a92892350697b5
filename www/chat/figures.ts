// The figures beside the chat: the speed of the latest reply, the memory, the context and the device.
import type { Generation } from 'webgemm/llm';
import { factList, noteList } from '../shared/backends.ts';
import { byId } from '../shared/dom.ts';
import { formatMegabytes, formatNumber, formatTime } from '../shared/format.ts';
import type { Loaded } from './load.ts';

function showUse({ context, model }: Loaded, tokens: number): void {
  byId('memory').textContent = formatMegabytes(context.memory().bytes);
  byId('context').textContent = [tokens, model.info.contextLength].map((n) => n.toLocaleString('en')).join(' of ');
}

/** Starts the figures over, for a model that has read nothing yet, or for none. */
export function resetFigures(loaded: Loaded | undefined): void {
  for (const figure of byId('figures').querySelectorAll('dd')) figure.replaceChildren();
  byId('device').replaceChildren();
  if (!loaded) return;
  byId('device').append(factList(loaded.context.info), noteList(loaded.context.info.notes));
  showUse(loaded, 0);
}

/** Passes on the pieces of `reply`, and shows its figures as they come. */
export async function* withFigures(loaded: Loaded, reply: Generation): AsyncGenerator<string> {
  const { summary } = reply;
  const start = performance.now();
  let first: { time: number; tokens: number } | undefined;
  for (const id of ['speed', 'first-token']) byId(id).replaceChildren();
  for await (const piece of reply) {
    const [time, tokens] = [performance.now(), summary.tokens.length];
    first ??= { time, tokens };
    byId('first-token').textContent = formatTime(first.time - start);
    // From the first token on, so that reading the prompt does not count.
    const seconds = (time - first.time) / 1000;
    if (seconds > 0) byId('speed').textContent = formatNumber((tokens - first.tokens) / seconds);
    showUse(loaded, summary.promptTokens + tokens);
    yield piece;
  }
}
