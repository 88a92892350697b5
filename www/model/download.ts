// Downloads a file with progress, and gives up on a connection that falls silent.
import type { Report } from '../shared/activity.ts';
import { formatMegabytes, messageOf } from '../shared/format.ts';

export const STALL_MS = 30_000;

export interface Download {
  readonly title: string;
  readonly url: string;
  /** Known beforehand, since the page says it first, and a host that compresses states another length. */
  readonly megabytes: number;
}

export async function download(
  { title, url, megabytes }: Download,
  signal: AbortSignal,
  report: Report,
): Promise<Blob> {
  const stall = new AbortController();
  let timer: ReturnType<typeof setTimeout> | undefined;
  let received = 0;
  function advance(bytes: number): void {
    clearTimeout(timer);
    timer = setTimeout(() => stall.abort(new Error('the connection stalled')), STALL_MS);
    received += bytes;
    report(`Downloading ${title}: ${formatMegabytes(received)} of ${megabytes} MB`, received / 1e6 / megabytes);
  }

  try {
    advance(0);
    const { ok, status, body } = await fetch(url, { signal: AbortSignal.any([signal, stall.signal]) });
    if (!ok || !body) throw new Error(`the server answered ${status}`);
    const chunks: BlobPart[] = [];
    await body.pipeTo(new WritableStream({ write: (chunk) => (chunks.push(chunk), advance(chunk.length)) }));
    return new Blob(chunks);
  } catch (cause) {
    throw new Error(`Could not download ${title} (${messageOf(cause)}).`, { cause });
  } finally {
    clearTimeout(timer);
  }
}
