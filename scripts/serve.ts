// A static server on loopback, for the demo, the benchmark and the tests.
import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import sirv from 'sirv';

/** The headers that give a page shared memory, and so threads. */
export const ISOLATION = {
  'cross-origin-opener-policy': 'same-origin',
  'cross-origin-embedder-policy': 'require-corp',
};

export interface ServeOptions {
  /** Folders by URL prefix, such as `{ '/pkg': 'pkg', '': 'www/dist' }`. The first prefix that matches wins. */
  folders: Record<string, string>;
  headers?: Record<string, string>;
  port?: number;
  /** Sees each request first, and returns true if it answered. */
  intercept?: (request: IncomingMessage, response: ServerResponse) => boolean;
}

/** Serves `folders`, and an empty page at /blank. */
export async function serve(options: ServeOptions): Promise<{ origin: string; close(): void }> {
  const mounts = Object.entries(options.folders).map(([prefix, dir]) => ({ prefix, send: sirv(dir, { dev: true }) }));
  const server = createServer((request, response) => {
    for (const [name, value] of Object.entries(options.headers ?? {})) response.setHeader(name, value);
    if (options.intercept?.(request, response)) return;
    const url = request.url ?? '/';
    const mount = mounts.find(({ prefix }) => url.startsWith(`${prefix}/`));
    if (url === '/blank') {
      response
        .writeHead(200, { 'content-type': 'text/html; charset=utf-8' })
        .end('<!doctype html><title>webgemm</title>');
    } else if (mount) {
      request.url = url.slice(mount.prefix.length);
      mount.send(request, response);
    } else response.writeHead(404).end();
  });
  await once(server.listen(options.port ?? 0, '127.0.0.1'), 'listening');
  return {
    origin: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    close: () => server.close().closeAllConnections(),
  };
}
