// Downloads through the browser's Cache API. An entry comes to be only once its file was read and found sound.
import { type Chunks, responseChunks } from '../../sources/chunks.js';
import { discard, sizeByHead, statedLength } from '../../sources/sources.js';

/** The number is the version of what is stored: each file's bytes, or an empty 404, under its URL. */
const CACHE_NAME = 'webgemm-models-v1';
/** Holds a length that may be the compressed one, which serves for progress only. */
const SIZE_HINT = 'x-size-hint';

/** Undefined where there is no cache to be had, as under Node, on an insecure page or in a sandbox. */
export async function openCache(): Promise<Cache | undefined> {
  try {
    return await caches.open(CACHE_NAME);
  } catch {
    return undefined;
  }
}

/** A full or failing cache costs only the next visit's download, so its errors end here. */
const ignore = (): undefined => undefined;

/** Passes each chunk to the cache as it is read, so that the file is never held whole. */
function storing(cache: Cache, url: URL, chunks: Chunks): Chunks {
  const { readable, writable } = new TransformStream<Uint8Array, Uint8Array>();
  const writer = writable.getWriter();
  const hasSize = chunks.size !== undefined;
  const headers = hasSize ? { [chunks.isSizeExact ? 'content-length' : SIZE_HINT]: String(chunks.size) } : undefined;
  const stored = cache.put(url, new Response(readable, { headers })).catch(ignore);
  // A cache that has given up reads no more, so a write must not wait for it.
  let wake: (() => void) | undefined;
  let isOver = false;
  void stored.then(() => {
    isOver = true;
    wake?.();
  });
  const write = (chunk: Uint8Array) =>
    new Promise<void>((resolve) => {
      wake = resolve;
      writer.write(chunk).then(resolve, () => resolve());
    });
  return {
    ...chunks,
    async next() {
      const chunk = await chunks.next();
      if (chunk && !isOver) await write(chunk);
      return chunk;
    },
    async close(outcome) {
      await chunks.close(outcome);
      // The cache keeps nothing of a body that fails.
      if (outcome !== 'whole') return void writer.abort(new Error(outcome)).catch(ignore);
      writer.close().catch(ignore);
      await stored;
    },
  };
}

function restoring(cache: Cache, url: URL, response: Response, name: string): Chunks {
  const chunks = responseChunks(response, name);
  const hint = response.headers.get(SIZE_HINT);
  return {
    ...chunks,
    ...(hint !== null && { size: Number(hint), isSizeExact: false }),
    async close(outcome) {
      await chunks.close(outcome);
      if (outcome === 'broken') await forget(cache, url);
    },
  };
}

export async function downloadThrough(cache: Cache, url: URL, name: string, signal: AbortSignal): Promise<Chunks> {
  const kept = await cache.match(url).catch(ignore);
  if (kept) return restoring(cache, url, kept, name);
  return storing(cache, url, responseChunks(await fetch(url, { signal }), name));
}

/** Asks the host only about a file that is not kept. */
export async function sizeThrough(cache: Cache, url: URL, signal: AbortSignal): Promise<number | undefined> {
  const kept = await cache.match(url).catch(ignore);
  if (!kept) return sizeByHead(url, signal);
  discard(kept);
  const hint = kept.headers.get(SIZE_HINT);
  return hint === null ? statedLength(kept) : Number(hint);
}

/** Spares the next visit the request for a file that a folder does without. */
export const rememberAbsence = (cache: Cache, url: URL): Promise<void> =>
  cache.put(url, new Response(null, { status: 404 })).catch(ignore);

export const forget = (cache: Cache, url: URL): Promise<unknown> => cache.delete(url).catch(ignore);
