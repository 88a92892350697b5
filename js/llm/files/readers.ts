// The public readers, for the tensors of users' own models.
import { WebGemmError } from 'webgemm';
import * as check from '../../check.js';
import { DISPOSE } from '../../handle.js';
import type { GgufType, GgufValue, ReadOptions, SafetensorsType, Source, TensorFile, TensorInfo } from '../types.js';
import type { ByteReader } from './bytes.js';
import { readGgufHeader } from './gguf.js';
import { readSafetensorsHeader } from './safetensors.js';
import { checkSource, nameOf } from '../../sources/sources.js';
import { type Header, type HeaderReader, seekTensors, takeTensor } from './tensors.js';
import { checkReadOptions, READ_OPTIONS, Transfer } from './transfer.js';

function tensorFile<Value, Type extends string>(
  transfer: Transfer,
  reader: ByteReader,
  header: Header<Value, Type>,
): TensorFile<Value, Type> {
  const dispose = () => void transfer.stop(new WebGemmError('disposed', `${reader.name} was closed`));
  let isStarted = false;

  async function* read(isWanted: (tensor: TensorInfo<Type>) => boolean) {
    try {
      transfer.signal.throwIfAborted();
      for await (const tensor of seekTensors(reader, header, isWanted)) yield takeTensor(reader, tensor);
      await transfer.succeed();
    } catch (error) {
      await transfer.stop(error);
      throw error;
    } finally {
      dispose();
    }
  }

  return {
    metadata: header.metadata,
    tensors: Object.freeze(header.tensors.map((tensor) => Object.freeze(tensor))),
    read(filter = () => true) {
      check.callable('filter', filter);
      if (isStarted) throw new WebGemmError('invalid-argument', `${reader.name} can be read only once`);
      isStarted = true;
      return read(filter);
    },
    dispose,
    [DISPOSE]: dispose,
  };
}

async function open<Value, Type extends string>(
  readHeader: HeaderReader<Value, Type>,
  given: unknown,
  options: unknown,
): Promise<TensorFile<Value, Type>> {
  const source = checkSource('source', given);
  const transfer = new Transfer(checkReadOptions(check.options(options, READ_OPTIONS)));
  try {
    transfer.plan([source]);
    const reader = await transfer.open(source, nameOf(source, 'source'));
    return tensorFile(transfer, reader, await readHeader(reader));
  } catch (error) {
    await transfer.stop(error);
    throw error;
  }
}

/** Reads the header of a GGUF file, of version 2 or 3. Each part of a split one is such a file. */
export function openGguf(source: Source, options?: ReadOptions): Promise<TensorFile<GgufValue, GgufType>> {
  return open(readGgufHeader, source, options);
}

/** Reads the header of a safetensors file. */
export function openSafetensors(source: Source, options?: ReadOptions): Promise<TensorFile<string, SafetensorsType>> {
  return open(readSafetensorsHeader, source, options);
}
