// What the page of browser.test.js runs.
import { createContext } from '../../../pkg/index.js';
import { loadModel } from '../../../pkg/llm.js';

const CACHE_NAME = 'webgemm-models-v1';

/** The scores after `tokens`, or the error's code. With `abortAt`, it aborts once that many bytes have come. */
export async function scores(source, { backend = 'wasm', tokens = [5, 200, 17], abortAt = Infinity, ...options } = {}) {
  const [ctx, controller] = [await createContext({ backend, threads: 1 }), new AbortController()];
  const onProgress = (loaded) => loaded >= abortAt && controller.abort();
  try {
    const model = await loadModel(ctx, source, { ...options, signal: controller.signal, onProgress });
    return Array.from(await model.logits(tokens));
  } catch (error) {
    return error.name === 'WebGemmError' ? error.code : error.name;
  } finally {
    ctx.dispose();
  }
}

/** The same in a service worker, which has no document and no `import()`. */
export async function scoresInServiceWorker(...args) {
  await navigator.serviceWorker.register('/service.js', { type: 'module' });
  (await navigator.serviceWorker.ready).active.postMessage(args);
  return new Promise((resolve) => navigator.serviceWorker.addEventListener('message', ({ data }) => resolve(data)));
}

export async function cachedPaths() {
  if (!(await caches.has(CACHE_NAME))) return [];
  const requests = await (await caches.open(CACHE_NAME)).keys();
  return requests.map(({ url }) => new URL(url).pathname.slice(1)).toSorted();
}

export async function cutCachedCopy(url) {
  const cache = await caches.open(CACHE_NAME);
  await cache.put(url, new Response((await (await cache.match(url)).blob()).slice(0, -100)));
}

/** As on a full disk, where a cache gives up part way and reads no more. */
export function fillCache() {
  Cache.prototype.put = async (_, response) => {
    await response.body.getReader().read();
    throw new DOMException('No room', 'QuotaExceededError');
  };
}
