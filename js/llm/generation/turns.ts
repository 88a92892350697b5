// Gives a model to one user at a time, in the order in which they asked.

/**
 * How long a generation may keep others waiting while nobody asks for its next piece. An iterator that was dropped
 * tells no one, so nothing else can free its model.
 */
const PATIENCE_MS = 10_000;

/** One user's hold on the model, from joining the queue to the end of its work. */
export class Turn {
  /** Why it ended, in a box, since an abort's reason may be any value. */
  #end: { reason: unknown } | undefined;
  readonly #cleanups: (() => void)[] = [];
  #interrupt: ((reason: unknown) => void) | undefined;

  get hasEnded(): boolean {
    return this.#end !== undefined;
  }

  /** Comes before any use of the model after an `await`, since the turn may have passed to another meanwhile. */
  check(): void {
    if (this.#end) throw this.#end.reason;
  }

  /** As `promise`, but it rejects as soon as the turn ends. There is one wait at a time. */
  wait<T>(promise: Promise<T>): Promise<T> {
    return new Promise((resolve, reject) => {
      promise.then(resolve, reject);
      this.#interrupt = reject;
      this.check();
    });
  }

  atEnd(cleanup: () => void): void {
    this.#cleanups.push(cleanup);
  }

  /** Safe twice. */
  end(reason?: unknown): void {
    if (this.#end) return;
    this.#end = { reason };
    this.#interrupt?.(reason);
    for (const cleanup of this.#cleanups.splice(0).reverse()) cleanup();
  }
}

export class Turns {
  /** The first has the model. */
  readonly #queue: { turn: Turn; start(): void }[] = [];
  /** The turn, if any, that is waiting for its own consumer. */
  #resting: Turn | undefined;
  #eviction: ReturnType<typeof setTimeout> | undefined;

  /** Resolves when the model is free. The turn ends if `signal` aborts, and else the caller must end it. */
  async take(signal?: AbortSignal): Promise<Turn> {
    signal?.throwIfAborted();
    const turn = new Turn();
    const abort = () => turn.end(signal!.reason);
    signal?.addEventListener('abort', abort);
    turn.atEnd(() => {
      signal?.removeEventListener('abort', abort);
      this.#leave(turn);
    });
    const started = new Promise<void>((start) => this.#queue.push({ turn, start }));
    this.#advance();
    await turn.wait(started);
    return turn;
  }

  /** Until `wake`, the turn may be ended for the sake of another. */
  rest(turn: Turn): void {
    if (turn.hasEnded) return;
    this.#resting = turn;
    this.#advance();
  }

  wake(turn: Turn): void {
    if (this.#resting !== turn) return;
    this.#resting = undefined;
    this.#advance();
  }

  endAll(reason: unknown): void {
    // From the back, so that none starts.
    for (const { turn } of this.#queue.toReversed()) turn.end(reason);
  }

  #leave(turn: Turn): void {
    const place = this.#queue.findIndex((entry) => entry.turn === turn);
    this.#queue.splice(place, 1);
    if (this.#resting === turn) this.#resting = undefined;
    this.#advance();
  }

  #advance(): void {
    this.#queue[0]?.start();
    const resting = this.#resting;
    if (resting && this.#queue.length > 1) {
      this.#eviction ??= setTimeout(() => resting.end(), PATIENCE_MS);
    } else {
      clearTimeout(this.#eviction);
      this.#eviction = undefined;
    }
  }
}
