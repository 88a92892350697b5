// Finds stop strings in text that comes in pieces, and holds back what may yet become one.

export class StopFinder {
  readonly #stops: readonly string[];
  #held = '';
  hasStopped = false;

  constructor(stops: readonly string[]) {
    this.#stops = stops;
  }

  /** The text that is now known to come before any stop string. */
  push(piece: string): string {
    const text = this.#held + piece;
    const found = this.#stops.map((stop) => text.indexOf(stop)).filter((at) => at >= 0);
    this.hasStopped = found.length > 0;
    const end = this.hasStopped ? Math.min(...found) : this.#startOfDoubt(text);
    this.#held = this.hasStopped ? '' : text.slice(end);
    return text.slice(0, end);
  }

  /** What was held back, for a text that has ended otherwise. */
  flush(): string {
    return this.#held;
  }

  /** Where the longest tail starts that some stop string starts with. */
  #startOfDoubt(text: string): number {
    let at = 0;
    while (at < text.length && !this.#stops.some((stop) => stop.startsWith(text.slice(at)))) at++;
    return at;
  }
}
