// Fetches the model's files from huggingface.co with progress, and keeps whole ones in the browser's cache.
import { Tokenizer } from '@huggingface/tokenizers';
import { isSafetensors, openSafetensors } from '../../examples/safetensors.ts';
import type { Report } from '../shared/activity.ts';
import { download, downloadFailure } from '../shared/download.ts';
import type { Tokenize } from './split.ts';

const REPOSITORY = 'https://huggingface.co/sentence-transformers/all-MiniLM-L6-v2/resolve/main';
const WEIGHTS = 'model.safetensors';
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

/** Only a file that `parse` accepts is cached, since a cut answer that states no length looks whole. */
async function loadFile<T>(name: string, parse: (bytes: ArrayBuffer) => T, report: Report): Promise<T> {
  const url = `${REPOSITORY}/${name}`;
  const cache = await openCache();
  const cached = await cache?.match(url);
  const file = cached ?? (await download({ title: name, url }, report, { cache: 'no-store' }));
  try {
    const bytes = await file.arrayBuffer();
    const parsed = parse(bytes);
    // A full cache costs only another download on the next visit.
    if (!cached) await cache?.put(url, new Response(bytes)).catch(() => {});
    return parsed;
  } catch (cause) {
    await cache?.delete(url);
    throw downloadFailure(name, cause);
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
