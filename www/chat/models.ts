// The models that a visitor can choose: SmolLM2, a GGUF file at a URL, or one on their disk.
import { openGguf, type Folder, type Source } from 'webgemm/llm';
import { formatMegabytes } from '../shared/format.ts';
import { areKept } from './kept.ts';
import { explained } from './problems.ts';
import { fileNameOf, partsAt, sizeOf } from './remote.ts';

export interface ModelChoice {
  readonly name: string;
  readonly source: Folder | readonly Source[];
  /** The files of weights that must be fetched, unless the browser has kept them. */
  readonly urls: readonly string[];
  /** Undefined if the server does not tell. */
  readonly bytes?: number;
  readonly remark?: string;
}

const SMOLLM_FOLDER = 'https://huggingface.co/HuggingFaceTB/SmolLM2-135M-Instruct/resolve/main';

export const SMOLLM: ModelChoice = {
  name: 'SmolLM2-135M-Instruct',
  // About half the memory of its 16-bit weights.
  source: { folder: SMOLLM_FOLDER, bits: 8 },
  urls: [`${SMOLLM_FOLDER}/model.safetensors`],
  // With its tokenizer. It is stated here, so that the page asks no other host anything until the visitor agrees.
  bytes: 271_169_865,
  remark: 'HuggingFaceTB made it for English. It is very small, and often wrong.',
};

export async function modelAtUrl(address: string, signal: AbortSignal): Promise<ModelChoice> {
  const urls = partsAt(address);
  const name = fileNameOf(urls[0]!) || 'The model';
  const isKept = await areKept(urls);
  // A model that the browser has kept does not need its server.
  const bytes = await sizeOf(urls, signal).catch((error) => (isKept ? undefined : Promise.reject(error)));
  return { name, source: urls, urls, bytes, remark: urls.length > 1 ? `It comes in ${urls.length} parts.` : undefined };
}

/** Reads each file's header, so that a stray file does not take the place of a model that works. */
export async function modelOnDisk(files: readonly File[]): Promise<ModelChoice> {
  const parts = files.toSorted((a, b) => a.name.localeCompare(b.name));
  for (const part of parts) {
    const file = await openGguf(part).catch((error) => Promise.reject(explained(error)));
    file.dispose();
  }
  return { name: parts[0]!.name, source: parts, urls: [] };
}

/** What a visitor should know before they agree to a download. */
export function termsOf({ urls, bytes, remark }: ModelChoice): string {
  const { host } = new URL(urls[0]!);
  const size =
    bytes === undefined
      ? `The server at ${host} does not tell the size of this download, which may be large.`
      : `The download is ${formatMegabytes(bytes)}, from ${host}.`;
  return [size, 'Your browser keeps it for next time, if there is room.', remark].join(' ').trim();
}
