// The memory that workers share, and its reuse.
//
// Nothing but a collection frees a wasm memory, and a shared one does not hasten that, whatever its size. So a disposed
// context hands its instance on to the next, unless it is collected first.
import { builtin, reasonOf } from '../platform.js';
import type { Instance } from './runtime.js';
import type { Workers } from './workers.js';

const PAGES_PER_MIB = 16;
/** Some engines reserve a shared memory's maximum at once, and refuse a large one. */
const MAXIMUMS_MIB = [4096, 2048, 1024, 256];

export interface SharedMemory {
  memory: WebAssembly.Memory;
  maximumMib: number;
}

/** Memory that workers can share, or why there is none. */
export function sharedMemory(notes: string[]): SharedMemory | string {
  if (!builtin && typeof Worker === 'undefined') {
    return 'workers cannot be started from here. Create the context in a page or a dedicated worker';
  }
  if (!builtin && !globalThis.crossOriginIsolated) {
    return 'the page is not cross-origin isolated. Serve it with the headers "Cross-Origin-Opener-Policy: same-origin" and "Cross-Origin-Embedder-Policy: require-corp", or for Chrome 137 and later with "Document-Isolation-Policy: isolate-and-credentialless" alone';
  }
  let refusal;
  for (const maximumMib of MAXIMUMS_MIB) {
    try {
      const [initial, maximum] = [4 * PAGES_PER_MIB, maximumMib * PAGES_PER_MIB];
      const memory = new WebAssembly.Memory({ initial, maximum, shared: true });
      if (refusal) {
        notes.push(`This engine limits shared memory to ${maximumMib} MiB. With threads: 1, more may be available.`);
      }
      return { memory, maximumMib };
    } catch (cause) {
      refusal = reasonOf(cause);
    }
  }
  return `the engine refused shared memory (${refusal}). Closing other tabs or contexts may free some`;
}

/** Emptied instances, by their module's URL and their memory's maximum. Each settles once its workers have stopped. */
const spares = new Map<string, Promise<WeakRef<Instance> | undefined>[]>();

async function empty(instance: Instance, workers: Workers): Promise<WeakRef<Instance>> {
  try {
    instance.core.dismissWorkers();
    await workers.stopped();
    instance.core.close();
    return new WeakRef(instance);
  } finally {
    workers.terminate();
  }
}

/** Stops the workers of a disposed context, and keeps its instance as a spare. If they do not stop, it is given up. */
export function retire(kind: string, instance: Instance, workers: Workers): void {
  spares.set(kind, [...(spares.get(kind) ?? []), empty(instance, workers).catch(() => undefined)]);
}

export async function takeSpare(kind: string): Promise<Instance | undefined> {
  const spare = spares.get(kind)?.pop();
  return spare && ((await spare)?.deref() ?? takeSpare(kind));
}
