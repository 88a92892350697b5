// Tells a slow download from a stalled one, for libraries that fetch their own files and report no progress.

/**
 * Runs `load`, and calls `onLife` with the bytes fetched so far whenever more arrive. An imported script shows no
 * progress, and counts as a sign of life when it is complete. It replaces this thread's `fetch` meanwhile.
 */
export async function watchDownloads<T>(load: () => Promise<T>, onLife: (bytes: number) => void): Promise<T> {
  const plainFetch = globalThis.fetch;
  let bytes = 0;
  let loading = true;
  const count = (more: number) => loading && onLife((bytes += more));
  const transform: TransformerTransformCallback<Uint8Array, Uint8Array> = (chunk, stream) => {
    count(chunk.length);
    stream.enqueue(chunk);
  };
  globalThis.fetch = async (...request) => {
    const response = await plainFetch(...request);
    return response.body
      ? new Response(response.body.pipeThrough(new TransformStream({ transform })), response)
      : response;
  };
  const scripts = new PerformanceObserver(() => count(0));
  scripts.observe({ type: 'resource' });
  try {
    return await load();
  } finally {
    loading = false;
    scripts.disconnect();
    globalThis.fetch = plainFetch;
  }
}
