// Sources that can be watched, and a server of files, for the tests of loading.
import assert from 'node:assert/strict';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { gzipSync } from 'node:zlib';
import { WebGemmError } from 'webgemm';
import { serve } from '../../../scripts/serve.ts';

export function assertFails(promise, code, message) {
  return assert.rejects(promise, (error) => {
    assert.ok(error instanceof WebGemmError, error.stack);
    assert.match(error.message, message);
    assert.equal(error.code, code, error.message);
    return true;
  });
}

export async function until(condition) {
  while (!condition()) await sleep(5);
}

export async function temporaryFolder(t) {
  const folder = await mkdtemp(join(tmpdir(), 'webgemm-'));
  t.after(() => rm(folder, { recursive: true }));
  return folder;
}

/** A copy, with other bytes from `at` on. */
export function patched(bytes, at, replacement) {
  const copy = bytes.slice();
  copy.set(replacement.slice(0, Math.max(0, bytes.length - at)), Math.min(at, bytes.length));
  return copy;
}

/** A stream that sends only what is asked for, and nothing more once it has sent `stallAt` bytes. */
export function streamOf(bytes, chunkLength, stallAt = Infinity) {
  const watched = { sent: 0, isCancelled: false };
  const source = {
    pull(controller) {
      if (watched.sent >= stallAt) return new Promise(() => {});
      if (watched.sent >= bytes.length) return controller.close();
      controller.enqueue(bytes.slice(watched.sent, Math.min((watched.sent += chunkLength), stallAt)));
    },
    cancel: () => void (watched.isCancelled = true),
  };
  return Object.assign(watched, { stream: new ReadableStream(source, { highWaterMark: 0 }) });
}

/**
 * An `intercept` that serves `files` by path, and logs the paths that it is asked for. A number is a status to answer with.
 * With ?gzip it compresses. With ?drop it hangs up half way, and with ?stall it only stops there.
 */
export const answerWith = (files, log) => (request, response) => {
  const { pathname, searchParams } = new URL(request.url, 'http://localhost');
  const path = pathname.slice(1);
  if (/^(blank|favicon|pkg|tests)/.test(path)) return false;
  log.push(request.method === 'GET' ? path : `${request.method} ${path}`);
  const file = files[path] ?? 404;
  if (typeof file === 'number') return !!response.writeHead(file).end();

  const isCompressed = searchParams.has('gzip');
  const body = isCompressed ? gzipSync(file) : file;
  const headers = { 'content-length': body.length, 'cache-control': 'no-store' };
  if (path.endsWith('.js')) headers['content-type'] = 'text/javascript';
  response.writeHead(200, { ...headers, ...(isCompressed && { 'content-encoding': 'gzip' }) });
  const half = body.subarray(0, body.length >> 1);
  if (searchParams.has('drop')) response.write(half, () => response.destroy());
  else if (searchParams.has('stall')) response.write(half);
  else response.end(body);
  return true;
};

export async function host(t, files) {
  const log = [];
  const { origin, close } = await serve({ folders: {}, intercept: answerWith(files, log) });
  t.after(close);
  return { origin, log };
}
