// The files that webgemm/llm keeps in the browser's cache. A browser that blocks storage has none.

/** As the manual gives it, in docs/llm.md. */
const CACHE_NAME = 'webgemm-models-v1';

async function keptUrls(): Promise<string[]> {
  try {
    const requests = await (await caches.open(CACHE_NAME)).keys();
    return requests.map(({ url }) => url);
  } catch {
    return [];
  }
}

export async function areKept(urls: readonly string[]): Promise<boolean> {
  const kept = await keptUrls();
  return urls.every((url) => kept.includes(url));
}

export const isAnyKept = async (): Promise<boolean> => (await keptUrls()).length > 0;

export const deleteKept = (): Promise<boolean> => caches.delete(CACHE_NAME);
