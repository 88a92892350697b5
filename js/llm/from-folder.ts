// Opens a model that is a Hugging Face folder.
import { FolderReader } from './files/folder.js';
import { readSafetensorsHeader } from './files/safetensors.js';
import type { Transfer } from './files/transfer.js';
import { describeConfig } from './model/describe.js';
import { folderNaming } from './model/names.js';
import type { Origin } from './origin.js';
import { textOfFolder } from './text/index.js';
import type { Folder } from './types.js';

export async function fromFolder(transfer: Transfer, { folder: address, bits }: Folder): Promise<Origin> {
  const folder = new FolderReader(transfer, address);
  // First and alone, so that a model which is refused costs one small file.
  const config = await folder.json('config.json');
  const model = describeConfig(folder.nameOf('config.json'), config);

  const [tokenizer, tokenizerConfig = {}, generationConfig, chatTemplate, shards] = await Promise.all([
    folder.json('tokenizer.json'),
    folder.optionalJson('tokenizer_config.json'),
    folder.optionalJson('generation_config.json'),
    folder.optionalTemplate('chat_template.jinja'),
    folder.shards(),
  ]);
  const urls = shards.map((shard) => folder.urlOf(shard));
  transfer.plan(urls);
  return {
    name: folder.name,
    model,
    text: await textOfFolder(folder.name, { tokenizer, tokenizerConfig, config, generationConfig, chatTemplate }),
    naming: folderNaming(model),
    bits,
    parts: shards.map((shard, index) => async () => {
      const reader = await transfer.open(urls[index]!, folder.nameOf(shard));
      return { reader, header: await readSafetensorsHeader(reader) };
    }),
  };
}
