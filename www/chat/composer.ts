// The form in which a visitor writes, with its buttons and keys.
import { bringIntoView, byId } from '../shared/dom.ts';

export interface ComposerActions {
  /** Returns why the message cannot be sent, if so. It then stays in the field. */
  send(text: string): string | undefined;
  stop(): void;
  startOver(): void;
}

/** Enter and Escape belong to an input method while it composes. Safari tells so only by the code 229. */
const isComposing = (event: KeyboardEvent) => event.isComposing || event.keyCode === 229;

export class Composer {
  readonly #field = byId<HTMLTextAreaElement>('message');
  readonly #sendButton = byId<HTMLButtonElement>('send');
  readonly #stopButton = byId<HTMLButtonElement>('stop');
  readonly #problem = byId('message-problem');
  readonly #actions: ComposerActions;

  constructor(actions: ComposerActions) {
    this.#actions = actions;
    byId('composer').addEventListener('submit', (event) => this.#send(event));
    this.#field.addEventListener('keydown', (event) => {
      if (event.key === 'Enter' && !event.shiftKey && !isComposing(event)) this.#send(event);
    });
    this.#field.addEventListener('input', () => this.#showProblem(undefined));
    document.addEventListener('keydown', (event) => {
      if (event.key === 'Escape' && !isComposing(event)) actions.stop();
    });
    this.#stopButton.addEventListener('click', actions.stop);
    byId('new-chat').addEventListener('click', () => {
      actions.startOver();
      this.focus();
    });
  }

  focus(): void {
    this.#field.focus({ preventScroll: true });
  }

  show(state: 'no-model' | 'ready' | 'replying'): void {
    // A button that is disabled would drop the focus.
    if (this.#sendButton.matches(':focus') || this.#stopButton.matches(':focus')) this.focus();
    this.#sendButton.disabled = state !== 'ready';
    this.#stopButton.disabled = state !== 'replying';
    this.#showProblem(undefined);
  }

  #send(event: Event): void {
    event.preventDefault();
    const text = this.#field.value.trim();
    if (!text) return;
    const problem = this.#actions.send(text);
    this.#showProblem(problem);
    if (!problem) this.#field.value = '';
    // The first message opens the transcript, which pushes the form down.
    bringIntoView(byId('composer'));
  }

  #showProblem(problem: string | undefined): void {
    this.#problem.textContent = problem ?? '';
    this.#problem.hidden = !problem;
  }
}
