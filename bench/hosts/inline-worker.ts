// A stand-in for a web worker under Node. It runs its script on this thread, which is the one that has `navigator.gpu`.
import { resolveObjectURL } from 'node:buffer';
import { createRequire } from 'node:module';
import { compileFunction } from 'node:vm';

type Listener = (event: { data: unknown }) => void;

export class InlineWorker {
  onmessage?: Listener;
  readonly #listener: Promise<Listener>;

  /** `url` is that of a Blob. */
  constructor(url: string) {
    this.#listener = this.#start(url);
  }

  async #start(url: string): Promise<Listener> {
    // Emscripten's glue sees that it is under Node, and then wants the last two.
    const scope = {
      onmessage: undefined,
      postMessage: (data: unknown) => queueMicrotask(() => this.onmessage?.({ data })),
      require: createRequire(import.meta.url),
      __dirname: '.',
    };
    const script = await resolveObjectURL(url)!.text();
    return compileFunction(`${script}\nreturn onmessage;`, Object.keys(scope))(...Object.values(scope));
  }

  postMessage(data: unknown): void {
    void this.#listener.then((listener) => listener({ data }));
  }
}
