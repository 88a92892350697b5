// The small files of a Hugging Face folder, and the list of its shards.
import { WebGemmError } from 'webgemm';
import { show } from '../../check.js';
import type { ByteReader } from './bytes.js';
import { Absent, nameOf, urlOf } from './chunks.js';
import { failure, htmlFailure, limited } from './failure.js';
import { isObject, type JsonObject, parseObject } from './json.js';
import type { Transfer } from './transfer.js';

/** Four times the tokenizer of a vocabulary of 262,144 tokens. */
const MAX_TEXT_BYTES = 1 << 27;
const MAX_SHARDS = 1024;
const INDEX = 'model.safetensors.index.json';

/** Gives undefined for an HTML page. */
async function readText(reader: ByteReader): Promise<string | undefined> {
  const decoder = new TextDecoder();
  let text = '';
  while (await reader.hasMore()) {
    const bytes = reader.window;
    text += decoder.decode(bytes, { stream: true });
    reader.advance(bytes.length);
    limited(reader.name, 'its length', reader.position, MAX_TEXT_BYTES);
  }
  // A chat template may well start with a tag, so only a document's own start counts.
  return /^\s*<(!doctype|html)/i.test(text) ? undefined : text + decoder.decode();
}

/** Its files stay open until the load has ended, so that the cache keeps only those of a model that worked. */
export class FolderReader {
  readonly name: string;
  readonly #url: URL;
  readonly #transfer: Transfer;

  constructor(transfer: Transfer, folder: string | URL) {
    this.name = nameOf(folder, 'folder').replace(/\/$/, '');
    this.#url = urlOf(folder, this.name);
    this.#transfer = transfer;
  }

  /** It keeps the folder's query. */
  urlOf(file: string): URL {
    const url = new URL(this.#url);
    url.pathname = `${url.pathname.replace(/\/$/, '')}/${encodeURIComponent(file)}`;
    return url;
  }

  nameOf(file: string): string {
    return `${this.name}/${file}`;
  }

  async json(file: string): Promise<JsonObject> {
    const text = await readText(await this.#transfer.open(this.urlOf(file), this.nameOf(file)));
    if (text === undefined) throw htmlFailure(this.nameOf(file), 'JSON');
    return parseObject(this.nameOf(file), text, 'a text');
  }

  /** Many development servers answer with the app's page for a file that is missing. */
  async optionalText(file: string): Promise<string | undefined> {
    const url = this.urlOf(file);
    try {
      const reader = await this.#transfer.open(url, this.nameOf(file));
      const text = await readText(reader);
      if (text !== undefined) return text;
      await this.#transfer.close(reader, 'broken');
    } catch (error) {
      if (!(error instanceof WebGemmError && error.cause instanceof Absent)) throw error;
    }
    this.#transfer.doWithout(url);
    return undefined;
  }

  async optionalJson(file: string): Promise<JsonObject | undefined> {
    const text = await this.optionalText(file);
    return text === undefined ? undefined : parseObject(this.nameOf(file), text, 'a text');
  }

  /** The names of the safetensors files, in the order in which they were written. */
  async shards(): Promise<string[]> {
    const index = await this.optionalJson(INDEX);
    if (!index) return ['model.safetensors'];
    const name = this.nameOf(INDEX);
    const shards = isObject(index.weight_map) ? [...new Set(Object.values(index.weight_map))] : [];
    if (shards.length === 0) throw failure(name, 'has no weight_map that names a file');
    limited(name, 'the count of shards', shards.length, MAX_SHARDS);
    for (const shard of shards) {
      if (typeof shard !== 'string' || !/^[^/\\\p{Surrogate}]+\.safetensors$/u.test(shard)) {
        throw failure(name, `names the shard ${show(shard)}, which is not a safetensors file of the same folder`);
      }
    }
    return (shards as string[]).toSorted((a, b) => a.length - b.length || (a < b ? -1 : 1));
  }
}
