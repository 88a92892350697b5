// What loading needs to know of a model's files, whichever kind they are.
import type { ByteReader } from './files/bytes.js';
import type { Header } from './files/tensors.js';
import type { Description } from './model/description.js';
import type { Naming } from './model/inventory.js';
import type { TextCodec } from './text/index.js';

export interface Origin {
  /** What errors call the model as a whole. */
  name: string;
  model: Description;
  text: TextCodec;
  naming: Naming;
  bits?: 4 | 8;
  /** Each opens a file of tensors, and reads its header. */
  parts: (() => Promise<{ reader: ByteReader; header: Header }>)[];
}
