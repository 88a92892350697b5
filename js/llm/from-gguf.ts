// Opens a model that is one GGUF file, or the parts of a split one.
import { show } from '../check.js';
import { failure } from '../sources/failure.js';
import { readGgufHeader } from './files/gguf.js';
import { nameOf } from '../sources/sources.js';
import type { Transfer } from './files/transfer.js';
import { describeGguf } from './model/describe.js';
import { GGUF_NAMING } from './model/names.js';
import type { Origin } from './origin.js';
import { textOfGguf } from './text/index.js';
import type { GgufValue, Source } from './types.js';

function checkSplit(file: string, metadata: ReadonlyMap<string, GgufValue>, index: number, given: number): void {
  // A file that was merged from parts has a count of 0.
  const [count, number] = [metadata.get('split.count') || 1, metadata.get('split.no') ?? 0];
  if (count !== given) {
    const kind = count === 1 ? 'is a whole model' : `is one of the ${show(count)} parts of a split model`;
    throw failure(file, `${kind}, but ${given === 1 ? '1 file was' : `${given} files were`} given`);
  }
  if (number !== index) {
    const problem = `has split.no ${show(number)}, but was given at index ${index}`;
    throw failure(file, `${problem}. Give the parts of a split model in order.`);
  }
}

export async function fromGguf(transfer: Transfer, sources: readonly Source[]): Promise<Origin> {
  async function openPart(index: number) {
    const source = sources[index]!;
    const reader = await transfer.open(source, nameOf(source, sources.length > 1 ? `source[${index}]` : 'source'));
    const header = await readGgufHeader(reader);
    checkSplit(reader.name, header.metadata, index, sources.length);
    return { reader, header };
  }

  transfer.plan(sources);
  const first = await openPart(0);
  const [{ name }, { metadata }] = [first.reader, first.header];
  return {
    name,
    model: describeGguf(name, metadata),
    text: await textOfGguf(name, metadata),
    naming: GGUF_NAMING,
    parts: sources.map((_, index) => async () => (index === 0 ? first : openPart(index))),
  };
}
