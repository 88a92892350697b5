// The memory that workers share, and its reuse.
//
// A wasm memory is freed only by the garbage collector, which does not count a shared one's size and so may not run for
// long. So a disposed context hands its instance on to the next, unless it is collected first.
import { builtin, reasonOf } from '../platform.js';
import type { Instance } from './runtime.js';
import type { Workers } from './workers.js';

const PAGES_PER_MIB = 16;
const FULL_MAXIMUM_MIB = 4096;
/** Some engines reserve a shared memory's maximum at once, and refuse a large one. */
const MAXIMUMS_MIB = [FULL_MAXIMUM_MIB, 2048, 1024, 256];

export interface SharedMemory {
  memory: WebAssembly.Memory;
  maximumMib: number;
  /** The instance that was made on it, once there is one. */
  instance?: Instance;
}

/** The memories of disposed contexts, by their module's URL. Each settles once its workers have stopped. */
const spares = new Map<string, Promise<WeakRef<SharedMemory> | undefined>[]>();

async function takeSpare(moduleUrl: URL): Promise<SharedMemory | undefined> {
  const spare = spares.get(moduleUrl.href)?.pop();
  return spare && ((await spare)?.deref() ?? takeSpare(moduleUrl));
}

function reserve(): SharedMemory | string {
  let refusal;
  for (const maximumMib of MAXIMUMS_MIB) {
    try {
      const [initial, maximum] = [4 * PAGES_PER_MIB, maximumMib * PAGES_PER_MIB];
      return { memory: new WebAssembly.Memory({ initial, maximum, shared: true }), maximumMib };
    } catch (cause) {
      refusal = reasonOf(cause);
    }
  }
  return `the engine refused shared memory (${refusal}). Closing other tabs or contexts may free some`;
}

/** Memory that workers can share, or why there is none. */
export async function sharedMemory(moduleUrl: URL, notes: string[]): Promise<SharedMemory | string> {
  if (!builtin && typeof Worker === 'undefined') {
    return 'workers cannot be started from here. Create the context in a page or a dedicated worker';
  }
  if (!builtin && !globalThis.crossOriginIsolated) {
    return 'the page is not cross-origin isolated. Serve it with the headers "Cross-Origin-Opener-Policy: same-origin" and "Cross-Origin-Embedder-Policy: require-corp", or for Chrome 137 and later with "Document-Isolation-Policy: isolate-and-credentialless" alone';
  }
  const shared = (await takeSpare(moduleUrl)) ?? reserve();
  if (typeof shared !== 'string' && shared.maximumMib < FULL_MAXIMUM_MIB) {
    notes.push(`This engine limits shared memory to ${shared.maximumMib} MiB. With threads: 1, more may be available.`);
  }
  return shared;
}

async function vacate(shared: SharedMemory, workers: Workers): Promise<WeakRef<SharedMemory>> {
  try {
    const { core } = shared.instance!;
    core.dismissWorkers();
    await workers.stopped();
    core.close();
    return new WeakRef(shared);
  } finally {
    workers.terminate();
  }
}

/** Stops the workers of a disposed context, and keeps its memory as a spare. If they do not stop, it is given up. */
export function retire(moduleUrl: URL, shared: SharedMemory, workers: Workers): void {
  const spare = vacate(shared, workers).catch(() => undefined);
  spares.set(moduleUrl.href, [...(spares.get(moduleUrl.href) ?? []), spare]);
}
