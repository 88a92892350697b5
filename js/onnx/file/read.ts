// Reads a whole file from any source.
import { WebGemmError } from 'webgemm';
import { bytesOf } from '../../arrays.js';
import { tagOf } from '../../check.js';
import { type Chunks, openChunks, readFailure, responseChunks } from '../../sources/chunks.js';
import { limited } from '../../sources/failure.js';
import type { Source } from '../../sources/types.js';

/** A false length costs no more memory than this, or than eight times the bytes that do come. */
const TRUSTED_BYTES = 1 << 24;
const GROWTH = 8;

function withRoom(bytes: Uint8Array, filled: number, length: number, name: string): Uint8Array {
  try {
    const larger = new Uint8Array(length);
    larger.set(bytes.subarray(0, filled));
    return larger;
  } catch (cause) {
    throw new WebGemmError('out-of-memory', `there is no room for ${length} bytes of ${name}`, { cause });
  }
}

async function join(chunks: Chunks, name: string, limit: number): Promise<Uint8Array> {
  let [bytes, filled]: [Uint8Array, number] = [new Uint8Array(), 0];
  for (let chunk = await chunks.next(); chunk; chunk = await chunks.next()) {
    const needed = filled + chunk.length;
    if (needed > bytes.length) {
      limited(name, 'its size in bytes', Math.max(needed, chunks.size ?? 0), limit);
      const expected = (chunks.size ?? 0) >= needed ? chunks.size! : 2 * needed;
      bytes = withRoom(bytes, filled, Math.min(expected, limit, Math.max(TRUSTED_BYTES, GROWTH * needed)), name);
    }
    bytes.set(chunk, filled);
    filled = needed;
  }
  return bytes.subarray(0, filled);
}

/** Bytes that are at hand are not copied. */
export async function readWhole(source: Source, name: string, limit: number): Promise<Uint8Array> {
  if (/Uint8Array|ArrayBuffer/.test(tagOf(source))) {
    const bytes = bytesOf(name, source);
    limited(name, 'its size in bytes', bytes.length, limit);
    return bytes;
  }
  try {
    const chunks = await openChunks(source, name, async (url) => responseChunks(await fetch(url), name));
    return await join(chunks, name, limit).finally(() => chunks.close('whole'));
  } catch (error) {
    throw readFailure(name, error);
  }
}
