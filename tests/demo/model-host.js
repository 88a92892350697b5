// A loopback host of models for the chat page. It also answers the page's requests to huggingface.co, by their path.
import { serve } from '../../scripts/serve.ts';

const CORS = { 'access-control-allow-origin': '*' };
const PAGE = '<!doctype html><title>Sign in</title>';

const whole = (response, bytes, headers = CORS) =>
  response.writeHead(200, { ...headers, 'content-length': bytes.length }).end(bytes);

/** Ways to answer, which a URL's query names. */
const ANSWERS = {
  '': whole,
  '?no-cors': (response, bytes) => whole(response, bytes, {}),
  '?no-length': (response, bytes) => response.writeHead(200, CORS).end(bytes),
  '?no-head': (response, bytes) =>
    response.req.method === 'HEAD' ? response.writeHead(405).end() : whole(response, bytes),
  '?gated': (response) => response.writeHead(401, CORS).end(),
  '?sign-in': (response) => whole(response, PAGE, { ...CORS, 'content-type': 'text/html' }),
  '?untyped-sign-in': (response) => whole(response, PAGE),
  /** Sends half and waits, until the test calls `cut()`. */
  '?held': (response, bytes) => {
    if (response.req.method === 'HEAD') return whole(response, bytes);
    response.writeHead(200, { ...CORS, 'content-length': bytes.length }).write(bytes.subarray(0, bytes.length >> 1));
  },
};

/** `files` has each one's bytes under its path, with no slash before it. */
export async function startModelHost(files) {
  const host = { requests: [] };
  const { origin, close } = await serve({
    folders: {},
    intercept(request, response) {
      const { pathname, search } = new URL(request.url, origin);
      const bytes = files[pathname.slice(1)];
      host.requests.push(`${request.method} ${pathname}`);
      host.cut = () => response.destroy();
      if (bytes) ANSWERS[search](response, bytes);
      else response.writeHead(404, CORS).end();
      return true;
    },
  });

  async function attach(page) {
    const devtools = await page.createCDPSession();
    await devtools.send('Fetch.enable', { patterns: [{ urlPattern: 'https://huggingface.co/*' }] });
    devtools.on('Fetch.requestPaused', ({ requestId, request }) =>
      devtools.send('Fetch.continueRequest', { requestId, url: origin + new URL(request.url).pathname }),
    );
  }
  return Object.assign(host, { origin, attach, close });
}
