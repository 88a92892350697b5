// loadModel: from a model's files to a model that is ready to decode.
import type { Context, KvCache } from 'webgemm';
import * as check from '../check.js';
import { nextTask, type Timer } from '../platform.js';
import type { ByteReader } from './files/bytes.js';
import { checkSource, isAddress } from '../sources/sources.js';
import { seekTensors, takeTensor } from './files/tensors.js';
import { checkReadOptions, READ_OPTIONS, Transfer } from './files/transfer.js';
import { fromFolder } from './from-folder.js';
import { fromGguf } from './from-gguf.js';
import { makeLanguageModel } from './generation/index.js';
import { allocateCaches } from './model/caches.js';
import { CachedDecoder } from './model/decoder.js';
import { Inventory, type Place } from './model/inventory.js';
import { Network } from './model/network.js';
import { Parameters } from './model/parameters.js';
import { makePositions } from './model/positions.js';
import type { Origin } from './origin.js';
import type { Folder, LanguageModel, LoadOptions, Source, TensorInfo } from './types.js';
import { abortable } from '../sources/waiting.js';

const WATCH_MS = 250;

/** Throws if the context was disposed or lost. */
const checkAlive = (ctx: Context): void => ctx.tensor(0).dispose();

function checkContext(ctx: unknown): void {
  const { memory, loadWeights } = (ctx ?? {}) as Partial<Context>;
  if (!memory || !loadWeights) throw check.invalid('ctx', ctx, 'a Context');
  checkAlive(ctx as Context);
}

/** Stops even a download that has stalled, once the context ends. A context tells no one that it was disposed. */
function watchContext(ctx: Context, transfer: Transfer): Timer {
  return setInterval(() => {
    try {
      checkAlive(ctx);
    } catch (error) {
      void transfer.stop(error);
    }
  }, WATCH_MS);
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

const positiveInteger = check.checker<number>(
  'a positive integer',
  (value) => Number.isInteger(value) && (value as number) > 0,
);

/** Opens each file of tensors in turn, and checks its table. */
async function* admitParts(transfer: Transfer, origin: Origin) {
  const inventory = new Inventory(origin.model, origin.naming);
  for (const open of origin.parts) {
    const { reader, header } = await open();
    const isLast = open === origin.parts.at(-1);
    const places = inventory.admit(reader.name, header.tensors);
    if (isLast) inventory.checkComplete(origin.name);
    yield { reader, header, places };
    // The last is kept only when the whole model has proved sound.
    if (!isLast) await transfer.finish(reader);
  }
}

/** A function of its own, so that nothing holds the tensor's bytes while the next are read. */
async function importTensor(
  parameters: Parameters,
  reader: ByteReader,
  tensor: TensorInfo,
  place: Place,
  signal: AbortSignal,
) {
  await parameters.add(reader.name, await takeTensor(reader, tensor), place, signal);
}

async function build(ctx: Context, transfer: Transfer, origin: Origin, wantedLength?: number): Promise<LanguageModel> {
  const { name, model, bits, text } = origin;
  const parameters = new Parameters(ctx, { bits, hasCentredNorms: model.hasCentredNorms });
  let caches: KvCache[] = [];
  let languageModel: LanguageModel | undefined;
  try {
    for await (const { reader, header, places } of admitParts(transfer, origin)) {
      // After a table has borne the settings out, and before any weights are downloaded.
      if (caches.length === 0) caches = allocateCaches(ctx, model, wantedLength);
      for await (const tensor of seekTensors(reader, header, (stored) => places.has(stored.name))) {
        await importTensor(parameters, reader, tensor, places.get(tensor.name)!, transfer.signal);
      }
    }
    const positions = await makePositions(ctx, name, model, parameters, caches[0]!.capacity);
    const decoder = new CachedDecoder(ctx, model, parameters, new Network(ctx, model, parameters, positions), caches);
    languageModel = makeLanguageModel(ctx, decoder, text);
    // Recording all the layers is enough for one task.
    await new Promise<void>(nextTask);
    await abortable(decoder.prepare(1), transfer.signal);
    await transfer.succeed();
    return languageModel;
  } catch (error) {
    for (const made of [languageModel, parameters, ...caches]) made?.dispose();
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
  const watch = watchContext(ctx, transfer);
  try {
    const origin = await (Array.isArray(files) ? fromGguf(transfer, files) : fromFolder(transfer, files));
    return await build(ctx, transfer, origin, contextLength);
  } catch (error) {
    await transfer.stop(error);
    throw error;
  } finally {
    clearInterval(watch);
  }
}
