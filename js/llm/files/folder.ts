// The small files of a Hugging Face folder, and the list of its shards.
import { WebGemmError } from 'webgemm';
import { show } from '../../check.js';
import type { ByteReader } from './bytes.js';
import { Absent, failure, limited } from '../../sources/failure.js';
import { refuseImpostor, START_BYTES } from '../../sources/impostors.js';
import { isObject, type JsonObject, ObjectParser } from './json.js';
import { nameOf, urlOf } from '../../sources/sources.js';
import type { Transfer } from './transfer.js';

/** Four times the tokenizer of a vocabulary of 262,144 tokens. */
const MAX_TEXT_BYTES = 1 << 27;
const MAX_SHARDS = 1024;
const INDEX = 'model.safetensors.index.json';

/** Gives `use` the whole file in pieces. */
async function readPieces(reader: ByteReader, expected: 'JSON' | 'a chat template', use: (piece: Uint8Array) => void) {
  const start = await reader.takeUpTo(START_BYTES);
  refuseImpostor(reader.name, start, expected);
  use(start);
  while (await reader.hasMore()) {
    const piece = reader.window;
    limited(reader.name, 'its length', reader.position + piece.length, MAX_TEXT_BYTES);
    use(piece);
    reader.advance(piece.length);
  }
}

async function readJson(reader: ByteReader): Promise<JsonObject> {
  const parser = new ObjectParser(reader.name, 'a text');
  await readPieces(reader, 'JSON', (piece) => parser.push(piece));
  return parser.end();
}

async function readTemplate(reader: ByteReader): Promise<string> {
  const decoder = new TextDecoder();
  let text = '';
  await readPieces(reader, 'a chat template', (piece) => (text += decoder.decode(piece, { stream: true })));
  return text + decoder.decode();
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
    return readJson(await this.#transfer.open(this.urlOf(file), this.nameOf(file)));
  }

  optionalJson(file: string): Promise<JsonObject | undefined> {
    return this.#optional(file, readJson);
  }

  optionalTemplate(file: string): Promise<string | undefined> {
    return this.#optional(file, readTemplate);
  }

  /** Many development servers answer with the app's page for a file that is missing. */
  async #optional<T>(file: string, read: (reader: ByteReader) => Promise<T>): Promise<T | undefined> {
    const url = this.urlOf(file);
    let reader: ByteReader | undefined;
    try {
      reader = await this.#transfer.open(url, this.nameOf(file));
      return await read(reader);
    } catch (error) {
      if (!(error instanceof WebGemmError && error.cause instanceof Absent)) throw error;
      if (reader) await this.#transfer.close(reader, 'broken');
      if (error.cause.isCertain) this.#transfer.doWithout(url);
      return undefined;
    }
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
