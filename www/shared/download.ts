// Downloads a file with progress, gives up on a connection that falls silent, and says why in a visitor's words.
import type { Report } from './activity.ts';
import { formatMegabytes, messageOf } from './format.ts';

/** A connection that is silent for this long counts as cut. */
export const STALL_MS = 30_000;

export interface Download {
  readonly title: string;
  readonly url: string;
  /** Where it is known, since a host that compresses states another length, or none. */
  readonly bytes?: number;
}

/** Why a response is not the file that was asked for, if it shows. */
export function refusalIn({ ok, status, headers }: Response): string | undefined {
  if (!ok) return `the server answered ${status}`;
  const isPage = headers.get('content-type')?.startsWith('text/html');
  return isPage
    ? 'what arrived was not the file but a web page; this network may want you to sign in first'
    : undefined;
}

export function downloadFailure(title: string, cause: unknown): Error {
  // This is how a fetch fails, in words that differ by browser.
  const reason = cause instanceof TypeError ? 'the connection failed' : messageOf(cause);
  return new Error(`Could not download ${title} (${reason}).`, { cause });
}

/** `request` is passed to `fetch`. */
export async function download({ title, url, bytes }: Download, report: Report, request: RequestInit): Promise<Blob> {
  const stall = new AbortController();
  const signal = AbortSignal.any([stall.signal, ...(request.signal ? [request.signal] : [])]);
  let timer: ReturnType<typeof setTimeout> | undefined;
  let [received, total] = [0, bytes ?? 0];
  function advance(more: number): void {
    clearTimeout(timer);
    timer = setTimeout(() => stall.abort(new Error('the connection stalled')), STALL_MS);
    received += more;
    const ofTotal = total > 0 && total >= received ? ` of ${formatMegabytes(total)}` : '';
    report(`Downloading ${title}: ${formatMegabytes(received)}${ofTotal}`, ofTotal ? received / total : 0);
  }

  try {
    advance(0);
    const response = await fetch(url, { ...request, signal });
    const refusal = refusalIn(response);
    if (refusal) throw new Error(refusal);
    total ||= Number(response.headers.get('content-length'));
    const chunks: BlobPart[] = [];
    await response.body?.pipeTo(new WritableStream({ write: (chunk) => (chunks.push(chunk), advance(chunk.length)) }));
    return new Blob(chunks);
  } catch (cause) {
    throw downloadFailure(title, signal.reason ?? cause);
  } finally {
    clearTimeout(timer);
  }
}
