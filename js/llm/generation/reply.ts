// One generation: waits for the model, makes its tokens into pieces of text, and decides when it ends.
import type { TextStream } from '../text/index.js';
import type { Generation } from '../types.js';
import type { ReplySettings } from './arguments.js';
import { type Engine, Steps } from './steps.js';
import { StopFinder } from './stop.js';
import type { Turn, Turns } from './turns.js';

export interface Host extends Engine {
  turns: Turns;
  ends: ReadonlySet<number>;
  /** Throws if the model was disposed. */
  check(): void;
}

export class Reply implements Generation {
  readonly summary: Generation['summary'];
  readonly #host: Host;
  readonly #prompt: readonly number[];
  readonly #settings: ReplySettings;
  readonly #text: TextStream;
  readonly #stops: StopFinder;
  readonly #pieces: AsyncGenerator<string, void>;
  /** The summary has a copy, which its reader may change. */
  readonly #tokens: number[] = [];
  #turn: Turn | undefined;

  /** Nothing happens until it is iterated. */
  constructor(host: Host, prompt: readonly number[], settings: ReplySettings, text: TextStream) {
    this.summary = { tokens: [], promptTokens: prompt.length, reusedTokens: 0 };
    this.#host = host;
    this.#prompt = prompt;
    this.#settings = settings;
    this.#text = text;
    this.#stops = new StopFinder(settings.stop);
    this.#pieces = this.#run();
  }

  [Symbol.asyncIterator](): AsyncIterator<string> {
    return this.#pieces;
  }

  async *#run(): AsyncGenerator<string, void> {
    const { turns } = this.#host;
    let steps: Steps | undefined;
    let reason = this.#limitReached();
    try {
      this.#check();
      while (!reason) {
        // A turn that was lost to another while the consumer was away is taken again.
        if (!steps || this.#turn!.hasEnded) steps = await this.#start();
        const turn = this.#turn!;
        const token = await steps.next();
        const isEnd = this.#host.ends.has(token);
        let piece = isEnd ? '' : this.#accept(token);
        reason = isEnd ? 'end' : this.#stops.hasStopped ? 'stop' : this.#limitReached();
        if (reason) {
          this.summary.reason = reason;
          piece += this.#stops.flush();
          turn.end();
        } else {
          steps.queueAhead();
        }
        if (!piece) continue;
        turns.rest(turn);
        yield piece;
        turns.wake(turn);
      }
      this.summary.reason = reason;
    } finally {
      this.#turn?.end();
    }
  }

  #check(): void {
    this.#settings.signal?.throwIfAborted();
    this.#host.check();
  }

  /** How many more tokens `maxTokens` allows, and how many the context does. */
  #room(): [asked: number, context: number] {
    const made = this.#tokens.length;
    return [this.#settings.maxTokens - made, this.#host.decoder.info.contextLength - this.#prompt.length - made];
  }

  #limitReached(): Generation['summary']['reason'] {
    const [asked, context] = this.#room();
    if (asked === 0) return 'max-tokens';
    return context === 0 ? 'context-full' : undefined;
  }

  /** Waits for the model, and starts it on the prompt and the tokens so far. */
  async #start(): Promise<Steps> {
    const { turns, sequence, samplers } = this.#host;
    this.#check();
    const turn = (this.#turn = await turns.take(this.#settings.signal));
    turn.check();
    const context = this.#prompt.concat(this.#tokens);
    const reused = sequence.rewind(context);
    if (this.#tokens.length === 0) this.summary.reusedTokens = reused;
    const sampler = samplers.start(this.#settings, context, this.#tokens.length);
    const steps = new Steps(this.#host, turn, sampler, Math.min(...this.#room()));
    await steps.start(context);
    return steps;
  }

  /** Adds a token to the reply, and gives the text that can now be shown. */
  #accept(token: number): string {
    this.#tokens.push(token);
    this.summary.tokens.push(token);
    return this.#stops.push(this.#text.push(token));
  }
}
