// Finds the files behind a URL that a visitor gave, and their size, without downloading them.
import { PROBLEMS, problemOfStatus } from './problems.ts';

const PATIENCE_MS = 20_000;
const HUGGING_FACE = /^(www\.)?(huggingface|hf)\.co$/;
/** How llama.cpp names the parts of a split model, as in model-00002-of-00003.gguf. */
const PART_NUMBER = /\d{5}(?=-of-(?!0{5})(\d{5})\.gguf$)/;

function parse(address: string): URL {
  const url = URL.parse(address);
  if (!url || !/^https?:$/.test(url.protocol)) throw new Error(PROBLEMS.notUrl);
  if (url.username || url.password) throw new Error(PROBLEMS.signIn);
  url.hash = '';
  return url;
}

/** The address bar has /blob/, the page about a file, where the file itself is under /resolve/. */
function pathOnHuggingFace(path: string): string {
  if (!/\.gguf$/i.test(path)) throw new Error(PROBLEMS.notFileOnHub);
  return path.replace(/^(\/[^/]+\/[^/]+)\/blob\//, '$1/resolve/');
}

/** The URL of the file, or those of all its parts if `address` is that of one. */
export function partsAt(address: string): string[] {
  const url = parse(address);
  const path = HUGGING_FACE.test(url.host) ? pathOnHuggingFace(url.pathname) : url.pathname;
  const count = Number(path.match(PART_NUMBER)?.[1] ?? 1);
  return Array.from({ length: count }, (_, index) => {
    url.pathname = path.replace(PART_NUMBER, String(index + 1).padStart(5, '0'));
    return url.href;
  });
}

export function fileNameOf(url: string): string {
  const name = new URL(url).pathname.split('/').at(-1)!;
  try {
    return decodeURIComponent(name);
  } catch {
    return name;
  }
}

/** Some servers refuse HEAD, as for a signed URL. They get a GET that ends at its headers. */
async function headersOf(url: string, signal: AbortSignal): Promise<Response> {
  const head = await fetch(url, { method: 'HEAD', signal }).catch(() => undefined);
  if (head?.ok) return head;
  const response = await fetch(url, { signal });
  await response.body?.cancel();
  return response;
}

async function sizeOfFile(url: string, signal: AbortSignal): Promise<number | undefined> {
  const patience = AbortSignal.timeout(PATIENCE_MS);
  const { ok, status, headers } = await headersOf(url, AbortSignal.any([signal, patience])).catch((cause) => {
    throw new Error(patience.aborted ? PROBLEMS.silent : PROBLEMS.unreachable, { cause });
  });
  if (!ok) throw new Error(problemOfStatus(status));
  if (headers.get('content-type')?.startsWith('text/html')) throw new Error(PROBLEMS.webPage);
  return Number(headers.get('content-length')) || undefined;
}

/** Undefined if the server does not tell. Rejects, in a visitor's words, if a file cannot be had. */
export async function sizeOf(urls: readonly string[], signal: AbortSignal): Promise<number | undefined> {
  const sizes = [];
  for (const url of urls) sizes.push(await sizeOfFile(url, signal));
  return sizes.every((size) => size !== undefined) ? sizes.reduce((total, size) => total + size) : undefined;
}
