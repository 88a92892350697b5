// Fetches the model's files from huggingface.co with progress, and keeps whole ones in the browser's cache.
import { Tokenizer } from '@huggingface/tokenizers';
import { isSafetensors, openSafetensors } from '../../examples/safetensors.ts';
import type { Report } from '../shared/activity.ts';
import { formatMegabytes, messageOf } from '../shared/format.ts';
import type { Tokenize } from './split.ts';

const REPOSITORY = 'https://huggingface.co/sentence-transformers/all-MiniLM-L6-v2/resolve/main';
const WEIGHTS = 'model.safetensors';
/** A connection that is silent for this long counts as cut. */
const STALL_MS = 30_000;
const NOT_THE_MODEL = 'what arrived was not the model; this network may want you to sign in first';

export interface ModelFiles {
  readonly safetensors: ArrayBuffer;
  readonly tokenize: Tokenize;
}

/** Undefined where the browser keeps nothing, as on plain HTTP or with storage blocked. */
async function openCache(): Promise<Cache | undefined> {
  return globalThis.caches?.open('webgemm-demo').catch(() => undefined);
}

export async function isModelCached(): Promise<boolean> {
  return (await (await openCache())?.match(`${REPOSITORY}/${WEIGHTS}`)) !== undefined;
}

async function download(url: string, onBytes: (received: number, total: number) => void): Promise<ArrayBuffer> {
  const stall = new AbortController();
  const watch = () => setTimeout(() => stall.abort(new Error('the connection stalled')), STALL_MS);
  let timer = watch();
  try {
    const response = await fetch(url, { signal: stall.signal, cache: 'no-store' });
    if (!response.ok || !response.body) throw new Error(`the server answered ${response.status}`);
    const total = Number(response.headers.get('content-length'));
    const reader = response.body.getReader();
    const chunks = [];
    let received = 0;
    for (let next = await reader.read(); !next.done; next = await reader.read()) {
      clearTimeout(timer);
      timer = watch();
      chunks.push(next.value);
      onBytes((received += next.value.length), total);
    }
    const bytes = new Uint8Array(received);
    chunks.reduce((offset, chunk) => (bytes.set(chunk, offset), offset + chunk.length), 0);
    return bytes.buffer;
  } finally {
    clearTimeout(timer);
  }
}

/** Only a file that `parse` accepts is cached, since a cut answer that states no length looks whole. */
async function loadFile<T>(name: string, parse: (bytes: ArrayBuffer) => T, report: Report): Promise<T> {
  const url = `${REPOSITORY}/${name}`;
  const cache = await openCache();
  try {
    const cached = await cache?.match(url);
    if (cached) return parse(await cached.arrayBuffer());
    report(`Downloading ${name}…`, 0);
    const bytes = await download(url, (received, total) => {
      const ofTotal = total >= received ? ` of ${formatMegabytes(total)}` : '';
      report(`Downloading ${name}: ${formatMegabytes(received)}${ofTotal}`, ofTotal ? received / total : 0);
    });
    const parsed = parse(bytes);
    // A full cache costs only another download on the next visit.
    await cache?.put(url, new Response(bytes)).catch(() => {});
    return parsed;
  } catch (cause) {
    await cache?.delete(url);
    // This is how a fetch fails, in words that differ by browser.
    const reason = cause instanceof TypeError ? 'the connection failed' : messageOf(cause);
    throw new Error(`Could not download ${name} from huggingface.co (${reason}).`, { cause });
  }
}

/** A parser of JSON that has `key`, which a gateway's own answer in JSON would not. */
function jsonWith(key: string): (bytes: ArrayBuffer) => object {
  return (bytes) => {
    try {
      const parsed = JSON.parse(new TextDecoder().decode(bytes));
      if (key in parsed) return parsed;
    } catch (cause) {
      throw new Error(NOT_THE_MODEL, { cause });
    }
    throw new Error(NOT_THE_MODEL);
  };
}

/** Looking up the tensor that the file ends with throws if any of it is missing. */
function checkWhole(safetensors: ArrayBuffer): ArrayBuffer {
  if (!isSafetensors(safetensors)) throw new Error(NOT_THE_MODEL);
  openSafetensors(safetensors)('pooler.dense.weight');
  return safetensors;
}

export async function loadModelFiles(report: Report): Promise<ModelFiles> {
  const tokenizer = new Tokenizer(
    await loadFile('tokenizer.json', jsonWith('model'), report),
    await loadFile('tokenizer_config.json', jsonWith('tokenizer_class'), report),
  );
  const safetensors = await loadFile(WEIGHTS, checkWhole, report);
  return { safetensors, tokenize: (text) => tokenizer.encode(text).ids };
}
