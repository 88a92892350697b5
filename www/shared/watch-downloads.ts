// Tells a slow download from a stalled one, for libraries that fetch their own files and report no progress.
import { refusalIn } from './download.ts';

/**
 * Runs `load`, and calls `onLife` with the bytes fetched so far whenever more arrive. An imported script shows no
 * progress, and counts as a sign of life when it is complete. It replaces this thread's `fetch` meanwhile.
 */
export async function watchDownloads<T>(load: () => Promise<T>, onLife: (bytes: number) => void): Promise<T> {
  const plainFetch = globalThis.fetch;
  let bytes = 0;
  let loading = true;
  let refusal: string | undefined;
  const count = (more: number) => loading && onLife((bytes += more));
  const transform: TransformerTransformCallback<Uint8Array, Uint8Array> = (chunk, stream) => {
    count(chunk.length);
    stream.enqueue(chunk);
  };
  globalThis.fetch = async (...request) => {
    const response = await plainFetch(...request);
    refusal ??= refusalIn(response);
    return response.body
      ? new Response(response.body.pipeThrough(new TransformStream({ transform })), response)
      : response;
  };
  const scripts = new PerformanceObserver(() => count(0));
  scripts.observe({ type: 'resource' });
  try {
    return await load();
  } catch (cause) {
    // A library's own words for this are those of its wasm compiler.
    throw refusal ? new Error(refusal, { cause }) : cause;
  } finally {
    loading = false;
    scripts.disconnect();
    globalThis.fetch = plainFetch;
  }
}
