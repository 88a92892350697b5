// Key-value caches: the one thing that changes in place.
import { Call } from './call.js';
import * as check from './check.js';
import { Handle } from './handle.js';
import type { Runtime } from './runtime.js';
import type { KvCache, Shape, Tensor } from './types.js';

const cacheType = check.oneOf('f16', 'f32');

export class CacheHandle extends Handle implements KvCache {
  /** [batch, heads, capacity, headSize] */
  readonly shape: Shape;
  readonly capacity: number;

  constructor(runtime: Runtime, id: number) {
    super(runtime, id);
    this.shape = Object.freeze(runtime.describe(id)[1]);
    this.capacity = this.shape[2]!;
  }

  get [Symbol.toStringTag](): string {
    return 'KvCache';
  }

  /** For what a body may not do, since its operations do not run until later. */
  #outsideBodies(action: string): [runtime: Runtime, id: number] {
    const runtime = Handle.runtimeOf(this);
    runtime.refuseInBody(action);
    runtime.check();
    return [runtime, Handle.idOf(this, runtime, 'the cache')];
  }

  get length(): number {
    const [runtime, id] = this.#outsideBodies("a cache's length");
    return runtime.call('cacheLength', id);
  }

  append(keys: Tensor, values: Tensor): void {
    const call = new Call('append', 'the cache', this);
    const ids = [cacheId(call, this), call.tensor('keys', keys), call.tensor('values', values)] as const;
    call.confirm().call('appendToCache', ...ids);
    call.label(this.shape);
    call.runtime.touch();
  }

  read(): { keys: Tensor; values: Tensor } {
    this.#outsideBodies("a cache's read()");
    const call = new Call('read', 'the cache', this);
    const id = call.handle('the cache', this);
    const keys = call.make('readCache', id, false);
    try {
      return { keys, values: call.make('readCache', id, true) };
    } catch (cause) {
      keys.dispose();
      throw cause;
    }
  }

  truncate(length: number): void {
    const [runtime, id] = this.#outsideBodies("a cache's truncate()");
    runtime.call('truncateCache', id, check.integer('length', length));
  }
}

export function cacheId(call: Call, cache: unknown): number {
  if (!Handle.is(cache) || !(cache instanceof CacheHandle)) throw check.invalid('cache', cache, 'a KvCache');
  return call.handle('cache', cache);
}

export function newCache(runtime: Runtime, options: unknown): KvCache {
  const given = check.options(check.record('options', options), ['heads', 'headSize', 'capacity', 'batch', 'dtype']);
  const id = runtime.call(
    'newCache',
    check.optional(check.integer, 'batch', given.batch) ?? 1,
    check.integer('heads', given.heads),
    check.integer('capacity', given.capacity),
    check.integer('headSize', given.headSize),
    check.optional(cacheType, 'dtype', given.dtype) ?? 'f16',
  );
  return new CacheHandle(runtime, id);
}
