// Stands in for huggingface.co: a loopback server of the cached model, to which a page's requests are redirected.
import { readFile } from 'node:fs/promises';
import { modelFile } from '../../scripts/models.ts';
import { serve } from '../../scripts/serve.ts';

const REPO = 'sentence-transformers/all-MiniLM-L6-v2';
const PREFIX = `https://huggingface.co/${REPO}/resolve/main/`;
const CORS = { 'access-control-allow-origin': '*' };
const PART = 2_000_000;
const SIGN_IN = '<!doctype html><title>Sign in</title><form><button>Accept the terms</button></form>';

/** Ways to answer a request for a file. */
const ANSWERS = {
  whole: (response, bytes) => response.writeHead(200, { 'content-length': bytes.length }).end(bytes),
  /** Sends the start and waits, until the test calls `cut()`. */
  held: (response, bytes) => response.writeHead(200, { 'content-length': bytes.length }).write(bytes.subarray(0, PART)),
  /** Ends a byte early with no length stated, which the browser takes for a whole file. */
  short: (response, bytes) => response.writeHead(200).end(bytes.subarray(0, -1)),
  refused: (response) => response.writeHead(503).end(),
  /** As a hotel's network or a company's gateway answers. */
  signIn: (response) => response.writeHead(200, { 'content-type': 'text/html' }).end(SIGN_IN),
  signInJson: (response) => response.writeHead(200).end('{"error": "Sign in"}'),
};

export async function startHub() {
  const files = new Map();
  for (const name of ['tokenizer.json', 'tokenizer_config.json', 'model.safetensors']) {
    files.set(`/${name}`, await readFile(await modelFile(REPO, name)));
  }
  // `file` gets `answer`, and the others come whole.
  const hub = { file: 'model.safetensors', answer: 'whole', requests: [] };
  const { origin, close } = await serve({
    folders: {},
    headers: CORS,
    intercept({ url }, response) {
      if (!files.has(url)) return false;
      hub.requests.push(url);
      hub.cut = () => response.destroy();
      ANSWERS[url === `/${hub.file}` ? hub.answer : 'whole'](response, files.get(url));
      return true;
    },
  });

  async function attach(page) {
    const session = await page.createCDPSession();
    session.on('Fetch.requestPaused', ({ requestId, request }) => {
      const headers = { ...CORS, location: request.url.replace(PREFIX, `${origin}/`) };
      const responseHeaders = Object.entries(headers).map(([name, value]) => ({ name, value }));
      return session.send('Fetch.fulfillRequest', { requestId, responseCode: 302, responseHeaders });
    });
    await session.send('Fetch.enable', { patterns: [{ urlPattern: `${PREFIX}*` }] });
  }
  return Object.assign(hub, { attach, close });
}
