// Reads the tokenizer in a GGUF file's metadata, with llama.cpp's defaults for what the file leaves out.
import { show } from '../../check.js';
import type { GgufValue } from '../types.js';
import { isKnownEnd, isKnownSpecial } from './known-tokens.js';
import { inSlices } from './slices.js';
import { FAMILY_NAMES, familyNamed, splitterOf } from './splitters.js';
import { type AddedToken, refusal, SPACE, type Vocabulary } from './vocabulary.js';

const TOKEN_TYPE = { unknown: 2, control: 3, userDefined: 4, unused: 5 };
const ROLES_THAT_END = ['eot', 'eom', 'fim_pad', 'fim_rep', 'fim_sep'];

type Types = { string: string; number: number; boolean: boolean };

/** The values under `tokenizer.`, with their types checked. */
class Fields {
  readonly #metadata: ReadonlyMap<string, GgufValue>;

  constructor(metadata: ReadonlyMap<string, GgufValue>) {
    this.#metadata = metadata;
  }

  refuse(key: string, expected: string): never {
    const value = this.#metadata.get(`tokenizer.${key}`);
    throw refusal(`tokenizer.${key} is ${value === undefined ? 'missing' : show(value)}, but must be ${expected}`);
  }

  one<T extends keyof Types>(key: string, type: T): Types[T] | undefined {
    const value = this.#metadata.get(`tokenizer.${key}`);
    if (value !== undefined && typeof value !== type) this.refuse(key, `a ${type}`);
    return value as Types[T] | undefined;
  }

  list<T extends keyof Types>(key: string, type: T, least = 0): readonly Types[T][] | undefined {
    const value = this.#metadata.get(`tokenizer.${key}`);
    if (value === undefined) return undefined;
    if (Array.isArray(value) && value.length >= least && value.every((item) => typeof item === type)) return value;
    this.refuse(key, least ? `an array of ${least} ${type}s` : `an array of ${type}s`);
  }

  /** The token with a role, such as 'bos'. llama.cpp passes over an id that is out of range, and so files have them. */
  token(role: string, count: number, fallback?: number): number | undefined {
    const given = this.one(`ggml.${role}_token_id`, 'number');
    return [given, fallback].find((id) => Number.isInteger(id) && id! >= 0 && id! < count);
  }
}

type Algorithm = Omit<Vocabulary, 'spellings' | 'added' | 'ends' | 'chatTemplate'>;

function sentencePiece(fields: Fields, count: number): Algorithm {
  const prefix = (fields.one('ggml.add_space_prefix', 'boolean') ?? true) ? SPACE : '';
  return {
    alphabet: 'pieces',
    split: (text) => [prefix + text.replaceAll(' ', SPACE)],
    merging: { scores: fields.list('ggml.scores', 'number', count) ?? Array<number>(count).fill(0) },
    prefersWholeWords: false,
    unknown: fields.token('unknown', count, 0),
    bos: fields.token('bos', count, 1),
    eos: fields.token('eos', count, 2),
    addsBos: fields.one('ggml.add_bos_token', 'boolean') ?? true,
  };
}

function byteLevel(fields: Fields, count: number): Algorithm {
  const name = fields.one('ggml.pre', 'string') || 'default';
  const family = familyNamed(name) ?? fields.refuse('ggml.pre', `one of ${FAMILY_NAMES.join(', ')}`);
  return {
    alphabet: 'bytes',
    split: splitterOf(family),
    merging: { pairs: fields.list('ggml.merges', 'string') ?? fields.refuse('ggml.merges', 'an array of strings') },
    prefersWholeWords: family.prefersWholeWords ?? false,
    bos: fields.token('bos', count, 11),
    eos: fields.token('eos', count, 11),
    addsBos: fields.one('ggml.add_bos_token', 'boolean') ?? family.addsBos ?? false,
  };
}

async function addedTokens(
  spellings: readonly string[],
  types: readonly number[],
  modelName: string,
): Promise<AddedToken[]> {
  // GGUF has no field for stripping, so llama.cpp goes by the model's name.
  const isPhi3 = /phi-?3/i.test(modelName);
  const added: AddedToken[] = [];
  await inSlices(spellings, (spelling, id) => {
    const isSpecial = types[id] === TOKEN_TYPE.control || types[id] === TOKEN_TYPE.unknown || isKnownSpecial(spelling);
    if (!isSpecial && types[id] !== TOKEN_TYPE.userDefined) return;
    const stripsRight = isPhi3 && !['<unk>', '<s>', '<|endoftext|>'].includes(spelling);
    added.push({ id, spelling, isSpecial, stripsRight });
  });
  return added;
}

export async function vocabularyOfGguf(metadata: ReadonlyMap<string, GgufValue>): Promise<Vocabulary> {
  const fields: Fields = new Fields(metadata);
  const model = fields.one('ggml.model', 'string');
  if (model !== 'llama' && model !== 'gpt2') fields.refuse('ggml.model', `'gpt2' (BPE) or 'llama' (SentencePiece)`);
  const spellings = fields.list('ggml.tokens', 'string') ?? fields.refuse('ggml.tokens', 'an array of strings');
  const count = spellings.length;
  const algorithm = model === 'llama' ? sentencePiece(fields, count) : byteLevel(fields, count);

  const types = fields.list('ggml.token_type', 'number', count) ?? [];
  const added = await addedTokens(spellings, types, String(metadata.get('general.name')));
  const ends = [
    algorithm.eos,
    ...ROLES_THAT_END.map((role) => fields.token(role, count)),
    ...added.filter(({ spelling }) => isKnownEnd(spelling)).map(({ id }) => id),
  ];
  return {
    ...algorithm,
    spellings: spellings.map((spelling, id) => (types[id] === TOKEN_TYPE.unused ? undefined : spelling)),
    added,
    ends: new Set(ends.filter((id) => id !== undefined)),
    chatTemplate: fields.one('chat_template', 'string'),
  };
}
