// The part of a page that runs one long job at a time, and shows its progress or why it failed.
import { bringIntoView, element } from './dom.ts';
import { messageOf } from './format.ts';

/** Shows what is going on. Without `share`, from 0 to 1, the bar stays where it is. */
export type Report = (text: string, share?: number) => void;
/** Resolves to the line to leave on the page. It should stop soon after `signal` aborts. */
export type Job = (signal: AbortSignal, report: Report) => Promise<string>;

/** A failure that would only come again, and so gets no "Try again". */
export class LastingError extends Error {}

export class Activity {
  readonly #root: HTMLElement;
  readonly #onBusy: (busy: boolean) => void;
  readonly #status = element('p', { className: 'hint', role: 'status' });
  readonly #bar = element('progress', { hidden: true, ariaLabel: 'Progress' });
  readonly #alert = element('div', { className: 'failure row', role: 'alert', hidden: true });
  #controller = new AbortController();
  #lastJob = Promise.resolve();

  constructor(root: HTMLElement, onBusy: (busy: boolean) => void = () => {}) {
    this.#root = root;
    this.#onBusy = onBusy;
    root.classList.add('activity');
    // It holds the keyboard's focus while "Try again" is gone.
    root.tabIndex = -1;
    root.append(this.#bar, this.#status, this.#alert);
  }

  /** Whether any job has been run. */
  get started(): boolean {
    return this.#root.dataset.state !== undefined;
  }

  /** Aborts the job in hand, and starts `job` once that has cleaned up. */
  run(job: Job): void {
    this.#controller.abort();
    const controller = (this.#controller = new AbortController());
    const { signal } = controller;
    const report: Report = (text, share = this.#bar.value) => {
      // A job that another has replaced may still be downloading what both need, so only a cancelled one is muted.
      if (this.#controller.signal.aborted) return;
      this.#status.textContent = text;
      this.#bar.value = share;
    };
    this.#show('busy', '');
    report('Starting…', 0);
    this.#lastJob = this.#lastJob.then(async () => {
      try {
        signal.throwIfAborted();
        const outcome = await job(signal, report);
        if (controller === this.#controller) this.#show('done', outcome);
      } catch (error) {
        if (controller !== this.#controller) return;
        if (signal.aborted) this.#show('cancelled', 'Cancelled.');
        else this.fail(error, () => this.run(job));
      }
    });
  }

  cancel(): void {
    this.#controller.abort();
    this.#status.textContent = 'Cancelling…';
  }

  fail(error: unknown, retry: () => void): void {
    const hadFocus = this.#root.contains(document.activeElement);
    const button = element('button', { type: 'button', onclick: retry }, 'Try again');
    this.#alert.replaceChildren(element('p', {}, messageOf(error)));
    if (!(error instanceof LastingError)) this.#alert.append(button);
    this.#show('failed', '');
    if (hadFocus) (button.isConnected ? button : this.#root).focus({ preventScroll: true });
  }

  /** Scrolls the progress or the message into view. Call it after `run`, if what started the job may be far from it. */
  reveal(): void {
    bringIntoView(this.#root);
  }

  #show(state: 'busy' | 'done' | 'cancelled' | 'failed', text: string): void {
    if (this.#alert.contains(document.activeElement)) this.#root.focus({ preventScroll: true });
    this.#root.dataset.state = state;
    this.#bar.hidden = state !== 'busy';
    this.#alert.hidden = state !== 'failed';
    this.#status.hidden = state === 'failed';
    // Screen readers announce the outcome, and not each step of the progress.
    this.#status.ariaBusy = String(state === 'busy');
    this.#status.textContent = text;
    this.#onBusy(state === 'busy');
  }
}

/** Lets the page draw and take input, then throws if the job was aborted meanwhile. */
export async function breathe(signal: AbortSignal): Promise<void> {
  // A message, since timers slow to one a second in a tab that is out of sight.
  const { port1, port2 } = new MessageChannel();
  await new Promise((resolve) => {
    port1.addEventListener('message', resolve);
    port1.start();
    port2.postMessage(null);
  });
  port1.close();
  signal.throwIfAborted();
}
