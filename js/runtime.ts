// What both back ends share: guarded calls into one wasm instance, scopes, and the end of a context's life.
import type * as Cpu from '#types/cpu';
import type * as Gpu from '#types/gpu';
import { type ErrorCode, WebGemmError } from './error.js';
import { later, reasonOf, type Timer } from './platform.js';
import type { Context, Shape } from './types.js';

/** The exports that every module has. */
export type Core = Pick<typeof Cpu, Exclude<keyof typeof Cpu & keyof typeof Gpu, 'open' | 'initSync' | 'default'>>;

export type Args<F> = F extends (...args: infer A) => unknown ? A : never;
type Returns<F> = F extends (...args: never) => infer R ? R : never;

/** An idle context gives back its pool's buffers after this long. */
const IDLE_MS = 2000;

const NO_WORDS: Uint32Array = new Uint32Array(0);

/** The host function with which Rust makes its errors. */
export const error = (code: ErrorCode, message: string): WebGemmError => new WebGemmError(code, message);

export abstract class Runtime<Exports extends Core = Core> {
  abstract readonly backend: Context['backend'];
  abstract readonly info: Omit<Context['info'], 'notes' | 'maxTensorBytes'>;
  /** Tells devices apart, for stored tunings. */
  abstract readonly identity: string;
  /** The number of live tensors and weights. */
  live = 0;
  /** For each open scope, the tensors made in it. */
  readonly scopes: object[][] = [];
  /** Stands for the innermost body that `compile` is recording. */
  body: object | undefined;
  isProfiling = false;
  readonly lost: Promise<WebGemmError>;
  readonly finalizer = new FinalizationRegistry<number>((handle) => this.release(handle));

  #core: Exports | undefined;
  #memory: WebAssembly.Memory | undefined;
  #words = NO_WORDS;
  #ended: WebGemmError | undefined;
  #reportLoss!: (error: WebGemmError) => void;
  readonly #pending = new Set<(error: WebGemmError) => void>();
  #tick: Timer | undefined;
  #idle: Timer | undefined;

  constructor() {
    this.lost = new Promise((resolve) => (this.#reportLoss = resolve));
  }

  /** Resolves when the work queued so far is done. */
  abstract sync(): Promise<void>;
  /** The bytes of a tensor that came from `readable`. */
  abstract read(handle: number, bytes: number): Promise<ArrayBuffer>;
  /** Does ahead of time all that the first replay of a recording would. `isKept` says whether it still exists. */
  abstract prepare(recording: number, inputs: Uint32Array, isKept: () => boolean): Promise<void>;
  /** The milliseconds of each operation that was timed since the last call. */
  abstract takeTimes(): Promise<number[]>;
  /** Starts queued work that nobody is waiting for yet. */
  protected abstract advance(): void;
  protected abstract close(reason: WebGemmError): void;

  protected attach(core: Exports, memory: WebAssembly.Memory): void {
    this.#core = core;
    this.#memory = memory;
  }

  get ended(): boolean {
    return this.#ended !== undefined;
  }

  get memory(): WebAssembly.Memory | undefined {
    return this.#memory;
  }

  check(): void {
    if (this.#ended) throw new WebGemmError(this.#ended.code, this.#ended.message, { cause: this.#ended.cause });
  }

  refuseInBody(action: string): void {
    if (!this.body) return;
    const reason = 'which runs once, only to have its operations recorded';
    throw new WebGemmError('invalid-argument', `${action} is not allowed in the body of compile(), ${reason}`);
  }

  /** Whether calls must be described. A recording keeps that for later profiles. */
  get isLabelling(): boolean {
    return this.isProfiling || this.body !== undefined;
  }

  /** Describes the call that has just been made. */
  label(name: string, shapes: Shape[], resultShape: Shape): void {
    (this as Runtime).call('label', JSON.stringify({ name, shapes, resultShape }));
  }

  /** Calls an export. Anything but a WebGemmError is a trap, after which the instance is never entered again. */
  call<K extends keyof Exports>(name: K, ...args: Args<Exports[K]>): Returns<Exports[K]> {
    this.check();
    try {
      return (this.#core![name] as (...args: unknown[]) => Returns<Exports[K]>)(...args);
    } catch (cause) {
      if (!(cause instanceof WebGemmError)) throw this.lose(`the wasm module trapped: ${reasonOf(cause)}`, cause);
      // A call that fails may still have queued work, or finished some.
      this.touch();
      throw cause;
    }
  }

  /** The code of a tensor's dtype, and its shape. */
  describe(handle: number): [dtype: number, shape: number[]] {
    const at = (this as Runtime).call('describe', handle) >>> 2;
    // Growing a memory empties the views of it, unless it is shared.
    if (this.#words.length === 0) this.#words = new Uint32Array(this.#memory!.buffer);
    const [words, shape] = [this.#words, [] as number[]];
    for (let axis = 0; axis < words[at + 1]!; axis++) shape.push(words[at + 2 + axis]!);
    return [words[at]!, shape];
  }

  /** Runs background work, whose only failure is the loss of the context, which is reported elsewhere. */
  protected quietly(body: () => void): void {
    try {
      body();
    } catch (cause) {
      if (!this.#ended) this.lose(reasonOf(cause), cause);
    }
  }

  /** Notes that work was queued or memory freed. */
  touch(): void {
    this.#tick ??= later(() => {
      this.#tick = undefined;
      this.quietly(() => this.advance());
      this.watchForIdleness();
    }, 0);
  }

  protected watchForIdleness(): void {
    clearTimeout(this.#idle);
    if (!this.#ended) this.#idle = later(() => this.quietly(() => this.releaseIdle()), IDLE_MS);
  }

  releaseIdle(): void {
    (this as Runtime).call('releaseIdle');
  }

  /** As `free`, for a handle that counts as live. */
  release(handle: number): void {
    if (!this.#ended) this.live--;
    this.free(handle);
  }

  /** Gives up a handle. It never throws. */
  free(handle: number): void {
    if (this.#ended) return;
    this.quietly(() => (this as Runtime).call('release', handle));
    this.touch();
  }

  /** As `promise`, but it rejects if the context ends first. */
  guard<T>(promise: Promise<T>): Promise<T> {
    return new Promise((resolve, reject) => {
      if (this.#ended) reject(this.#ended);
      this.#pending.add(reject);
      void promise.then(resolve, reject).then(() => this.#pending.delete(reject));
    });
  }

  lose(reason: string, cause?: unknown): WebGemmError {
    const loss = new WebGemmError('device-lost', `the context is lost, since ${reason}; create a new one`, { cause });
    if (this.#end(loss)) this.#reportLoss(loss);
    return this.#ended!;
  }

  dispose(): void {
    const disposed = new WebGemmError('disposed', 'the context was disposed');
    this.#end(disposed);
    this.#ended = disposed;
  }

  #end(reason: WebGemmError): boolean {
    if (this.#ended) return false;
    this.#ended = reason;
    this.#core = this.#memory = undefined;
    this.#words = NO_WORDS;
    this.live = 0;
    clearTimeout(this.#tick);
    clearTimeout(this.#idle);
    this.close(reason);
    for (const reject of this.#pending) reject(reason);
    this.#pending.clear();
    return true;
  }
}
