// One conversation, which outlives a change of model or back end: sends messages, and streams the replies.
import type { Generation } from 'webgemm/llm';
import { byId } from '../shared/dom.ts';
import { formatCount, messageOf } from '../shared/format.ts';
import { Composer } from './composer.ts';
import { resetFigures, withFigures } from './figures.ts';
import { canChat, fitReply, type Exchange } from './history.ts';
import type { Loaded } from './load.ts';
import { breakdown } from './problems.ts';
import { clearTranscript, showAnswer, showQuestion, showRemark } from './transcript.ts';

const contextOf = ({ model }: Loaded) => `the model's context of ${formatCount(model.info.contextLength, 'token')}`;

export class Conversation {
  readonly composer = new Composer({
    send: (text) => this.#send(text),
    stop: () => void this.#stop(),
    startOver: () => void this.#startOver(),
  });
  readonly #onFailure: (error: Error) => void;
  #loaded: Loaded | undefined;
  #history: readonly Exchange[] = [];
  #replying: { controller: AbortController; ended: Promise<void> } | undefined;

  /** `onFailure` hears of a model that broke while it replied. */
  constructor(onFailure: (error: Error) => void) {
    this.#onFailure = onFailure;
  }

  get hasModel(): boolean {
    return this.#loaded !== undefined;
  }

  /** Takes over `loaded`, and frees the model that it had. */
  async use(loaded: Loaded | undefined): Promise<void> {
    await this.#stop();
    this.#loaded?.context.dispose();
    this.#loaded = loaded;
    byId('no-template').hidden = !loaded || canChat(loaded.model);
    resetFigures(loaded);
    this.composer.show(loaded ? 'ready' : 'no-model');
  }

  async #stop(): Promise<void> {
    this.#replying?.controller.abort();
    await this.#replying?.ended;
  }

  async #startOver(): Promise<void> {
    await this.#stop();
    this.#history = [];
    clearTranscript();
    resetFigures(this.#loaded);
  }

  /** Returns why the message cannot be sent, if so. */
  #send(question: string): string | undefined {
    const loaded = this.#loaded;
    if (!loaded) return 'The model is not loaded yet. Your message stays here until it is.';
    if (this.#replying) return 'The model is still replying. Wait for it, or stop it.';
    try {
      this.#ask(loaded, question);
      return undefined;
    } catch (error) {
      return messageOf(error);
    }
  }

  #ask(loaded: Loaded, question: string): void {
    const controller = new AbortController();
    const fitted = fitReply(loaded.model, this.#history, question, controller.signal);
    if (!fitted) throw new Error(`This message is too long for ${contextOf(loaded)}. Shorten it, and send it again.`);
    showQuestion(question);
    const leftOut = formatCount(2 * (this.#history.length - fitted.remembered.length), 'message');
    if (fitted.remembered !== this.#history) {
      showRemark(`To make room in ${contextOf(loaded)}, it has forgotten its oldest ${leftOut}.`, 'notice');
    }
    this.composer.show('replying');
    const ended = this.#stream(loaded, fitted.reply, controller.signal).then((answer) => {
      // A model that cannot chat is told no history, and some templates refuse an empty answer.
      const isRemembered = answer && canChat(loaded.model);
      this.#history = isRemembered ? [...fitted.remembered, { question, answer }] : fitted.remembered;
      this.#replying = undefined;
      this.composer.show('ready');
    });
    this.#replying = { controller, ended };
  }

  /** Resolves to as much of the reply as there came to be. */
  async #stream(loaded: Loaded, reply: Generation, signal: AbortSignal): Promise<string> {
    const { text, end } = showAnswer();
    try {
      for await (const piece of withFigures(loaded, reply)) text.appendData(piece);
      if (reply.summary.reason === 'context-full') {
        showRemark(`The reply ends here, as ${contextOf(loaded)} is full. Your next message will make room.`, 'notice');
      } else if (!text.data.trim()) showRemark('The model gave an empty reply.', 'hint');
    } catch (cause) {
      if (signal.aborted) showRemark('Stopped.', 'hint');
      else this.#onFailure(breakdown(cause));
    }
    end();
    return text.data;
  }
}
