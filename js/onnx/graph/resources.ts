// What a session holds on the device, and the constants that it needs only while it is made.
import type { Context, Tensor } from 'webgemm';
import { scoped } from '../run/evaluate.js';
import type { Value } from '../values/value.js';

interface Held {
  dispose(): void;
}

export class Resources {
  readonly #held: Held[] = [];
  readonly #constants = new Set<Value>();
  readonly #packed = new Map<object, Map<string, unknown>>();
  #numbered = 0;

  constructor(readonly ctx: Context) {}

  hold<T extends Held>(item: T): T {
    this.#held.push(item);
    return item;
  }

  /** Computes tensors that the session keeps. */
  tensors<const T extends readonly Tensor[]>(compute: () => T): T {
    const tensors = this.ctx.scope<readonly Tensor[]>(compute) as T;
    for (const tensor of tensors) this.hold(tensor);
    return tensors;
  }

  /** Takes charge of a constant. */
  adopt(value: Value): Value {
    this.#constants.add(value);
    return value;
  }

  /** Computes constants. */
  values(compute: () => readonly Value[]): Value[] {
    return scoped(this.ctx, compute).map((value) => this.adopt(value));
  }

  /** Keeps a constant on the device. */
  pin(value: Value): void {
    value.pin();
    if (this.#constants.delete(value)) this.hold(value).forgetBytes();
  }

  /** What `make` gives, which is made once for all that pack `source` in the same way. */
  once<T>(source: object, way: string, make: () => T): T {
    const ways = this.#packed.get(source) ?? new Map<string, unknown>();
    this.#packed.set(source, ways);
    if (!ways.has(way)) ways.set(way, make());
    return ways.get(way) as T;
  }

  /** Tells constants apart in a `way`. */
  numberOf(source: object): number {
    return this.once(source, 'number', () => this.#numbered++);
  }

  has(source: object, way: string): boolean {
    return this.#packed.get(source)?.has(way) ?? false;
  }

  /** Lets go of the file, and of the constants that no step reads as they are. */
  finish(): void {
    for (const value of this.#constants) {
      value.forgetBytes();
      value.dispose();
    }
    this.#constants.clear();
    this.#packed.clear();
  }

  dispose(): void {
    this.finish();
    for (const item of this.#held.splice(0)) item.dispose();
  }
}
