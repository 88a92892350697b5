// loadModel: from a model's files to a model that is ready to decode.
import type { Context } from 'webgemm';
import * as check from '../check.js';
import { nextTask } from '../platform.js';
import { abortable } from './files/bytes.js';
import { checkSource, isAddress } from './files/chunks.js';
import { readTensors } from './files/tensors.js';
import { checkReadOptions, READ_OPTIONS, Transfer } from './files/transfer.js';
import { fromFolder } from './from-folder.js';
import { fromGguf } from './from-gguf.js';
import { makeLanguageModel } from './generation/index.js';
import { CachedDecoder } from './model/decoder.js';
import { Inventory } from './model/inventory.js';
import { Network } from './model/network.js';
import { Parameters } from './model/parameters.js';
import { makePositions } from './model/positions.js';
import type { Origin } from './origin.js';
import type { Folder, LanguageModel, LoadOptions, Source } from './types.js';

const DEFAULT_CONTEXT_LENGTH = 4096;

function checkContext(ctx: unknown): void {
  const { memory, loadWeights } = (ctx ?? {}) as Partial<Context>;
  if (!memory || !loadWeights) throw check.invalid('ctx', ctx, 'a Context');
  // A context that has ended throws here, before anything is fetched.
  (ctx as Context).tensor(0).dispose();
}

function checkFolder(source: unknown): Folder {
  const { folder, bits } = check.options(source, ['folder', 'bits'], 'source');
  if (!isAddress(folder)) throw check.invalid('source.folder', folder, 'a string or a URL');
  if (bits !== undefined && bits !== 4 && bits !== 8) throw check.invalid('source.bits', bits, '4 or 8');
  return { folder, bits };
}

function checkSources(source: unknown): Source[] {
  if (!Array.isArray(source)) return [checkSource('source', source)];
  if (source.length === 0) throw check.invalid('source', source, 'a list of at least one file');
  return Array.from(source, (part, index) => checkSource(`source[${index}]`, part));
}

const positiveInteger: check.Check<number> = (name, value) => {
  if (check.integer(name, value) > 0) return value as number;
  throw check.invalid(name, value, 'a positive integer');
};

function chooseContextLength(wanted: number | undefined, own: number): number {
  if (wanted !== undefined && wanted > own) throw check.invalid('contextLength', wanted, `at most the model's ${own}`);
  return wanted ?? Math.min(DEFAULT_CONTEXT_LENGTH, own);
}

/** Each file's table is checked before its first tensor is read. */
async function importParts(transfer: Transfer, origin: Origin, parameters: Parameters): Promise<void> {
  const inventory = new Inventory(origin.model, origin.naming);
  for (const open of origin.parts) {
    const { reader, header } = await open();
    const isLast = open === origin.parts.at(-1);
    const places = inventory.admit(reader.name, header.tensors);
    if (isLast) inventory.checkComplete(origin.name);
    for await (const tensor of readTensors(reader, header, ({ name }) => places.has(name))) {
      await parameters.add(reader.name, tensor, places.get(tensor.name)!);
    }
    // The last is kept only when the whole model has proved sound.
    if (!isLast) await transfer.finish(reader);
  }
}

async function build(ctx: Context, transfer: Transfer, origin: Origin, wantedLength?: number): Promise<LanguageModel> {
  const { name, model, bits, text } = origin;
  const { signal } = transfer;
  const contextLength = chooseContextLength(wantedLength, model.contextLength);
  const parameters = new Parameters(ctx, { bits, hasCentredNorms: model.hasCentredNorms, signal });
  let made: { dispose(): void } = parameters;
  try {
    await importParts(transfer, origin, parameters);
    const network = new Network(
      ctx,
      model,
      parameters,
      await makePositions(ctx, name, model, parameters, contextLength),
    );
    const decoder = (made = new CachedDecoder(ctx, model, parameters, network, contextLength));
    const languageModel = (made = makeLanguageModel(ctx, decoder, text));
    // Recording all the layers is enough for one task.
    await new Promise<void>(nextTask);
    await abortable(decoder.prepare(1), signal);
    await transfer.succeed();
    return languageModel;
  } catch (error) {
    made.dispose();
    throw error;
  }
}

/** `source` is a GGUF file, the parts of a split one in order, or a Hugging Face folder. */
export async function loadModel(
  ctx: Context,
  source: Source | readonly Source[] | Folder,
  options?: LoadOptions,
): Promise<LanguageModel> {
  checkContext(ctx);
  const files = check.tagOf(source) === 'Object' ? checkFolder(source) : checkSources(source);
  const given = check.options(options, ['contextLength', ...READ_OPTIONS]);
  const contextLength = check.optional(positiveInteger, 'contextLength', given.contextLength);
  const transfer = new Transfer(checkReadOptions(given));
  try {
    const origin = await (Array.isArray(files) ? fromGguf(transfer, files) : fromFolder(transfer, files));
    return await build(ctx, transfer, origin, contextLength);
  } catch (error) {
    await transfer.stop(error);
    throw error;
  }
}
