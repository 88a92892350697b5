// Loads a model onto a context of its own, and reports how far it has got.
import type { Context } from 'webgemm';
import { loadModel, type LanguageModel } from 'webgemm/llm';
import type { Report } from '../shared/activity.ts';
import { openContext, type Backend } from '../shared/backends.ts';
import { formatMegabytes } from '../shared/format.ts';
import type { ModelChoice } from './models.ts';
import { explained } from './problems.ts';

const STALL_MS = 20_000;

export interface Loaded {
  /** Disposing of it frees the model too. */
  readonly context: Context;
  readonly model: LanguageModel;
}

function watchProgress(report: Report) {
  let stall: ReturnType<typeof setTimeout> | undefined;
  const stop = () => clearTimeout(stall);
  function onProgress(loaded: number, total?: number): void {
    stop();
    if (loaded === total) return report('Preparing the model…', 1);
    const text = `Loading the model: ${formatMegabytes(loaded)}${total ? ` of ${formatMegabytes(total)}` : ''}`;
    report(text, total ? loaded / total : 0);
    // Only a remark, since giving up would throw away what has arrived.
    stall = setTimeout(() => report(`${text}. Nothing has arrived for a while: wait, or cancel.`), STALL_MS);
  }
  onProgress(0);
  return { onProgress, stop };
}

export async function load(
  { source }: ModelChoice,
  backend: Backend | 'auto',
  signal: AbortSignal,
  report: Report,
): Promise<Loaded> {
  const context = await openContext(backend);
  const { onProgress, stop } = watchProgress(report);
  try {
    return { context, model: await loadModel(context, source, { cache: true, signal, onProgress }) };
  } catch (error) {
    context.dispose();
    throw explained(error);
  } finally {
    stop();
  }
}
