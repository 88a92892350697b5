// Reads the tokenizer in a GGUF file's metadata, with llama.cpp's defaults for what the file leaves out.
import { Settings } from '../files/settings.js';
import type { GgufValue } from '../types.js';
import { isKnownEnd, isKnownSpecial } from './known-tokens.js';
import { visitInTasks } from './slices.js';
import { FAMILY_NAMES, familyNamed, splitterOf } from './splitters.js';
import { type AddedToken, SPACE, type Vocabulary } from './vocabulary.js';

const TOKEN_TYPE = { unknown: 2, control: 3, userDefined: 4, unused: 5 };
const ROLES_THAT_END = ['eot', 'eom', 'fim_pad', 'fim_rep', 'fim_sep'];
/** What llama.cpp takes for the first and the last token of a byte-level vocabulary that names none. */
const BYTE_LEVEL_BOUNDARY = 11;

/** The token with a role, such as 'bos'. llama.cpp passes over an id that is out of range, and so files have them. */
function tokenOf(settings: Settings, role: string, count: number, fallback?: number): number | undefined {
  const given = settings.optional(`${role}_token_id`, 'number');
  return [given, fallback].find((id) => Number.isInteger(id) && id! >= 0 && id! < count);
}

type Algorithm = Omit<Vocabulary, 'spellings' | 'added' | 'ends' | 'chatTemplate'>;

function sentencePiece(settings: Settings, count: number): Algorithm {
  const prefix = settings.flag('add_space_prefix', true) ? SPACE : '';
  return {
    alphabet: 'pieces',
    split: (text) => [prefix + text.replaceAll(' ', SPACE)],
    merging: {
      scores: settings.has('scores') ? settings.listOf('scores', 'number', count) : Array<number>(count).fill(0),
    },
    prefersWholeWords: false,
    unknown: tokenOf(settings, 'unknown', count, 0),
    bos: tokenOf(settings, 'bos', count, 1),
    eos: tokenOf(settings, 'eos', count, 2),
    addsBos: settings.flag('add_bos_token', true),
  };
}

function byteLevel(settings: Settings, count: number): Algorithm {
  const family = familyNamed(settings.optional('pre', 'string') || 'default');
  if (!family) throw settings.refusal('pre', `one of ${FAMILY_NAMES.join(', ')}`);
  return {
    alphabet: 'bytes',
    split: splitterOf(family),
    merging: { pairs: settings.listOf('merges', 'string') },
    prefersWholeWords: family.prefersWholeWords ?? false,
    bos: tokenOf(settings, 'bos', count, BYTE_LEVEL_BOUNDARY),
    eos: tokenOf(settings, 'eos', count, BYTE_LEVEL_BOUNDARY),
    addsBos: settings.flag('add_bos_token', family.addsBos ?? false),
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
  await visitInTasks(spellings, (spelling, id) => {
    const isSpecial = types[id] === TOKEN_TYPE.control || types[id] === TOKEN_TYPE.unknown || isKnownSpecial(spelling);
    if (!isSpecial && types[id] !== TOKEN_TYPE.userDefined) return;
    const stripsRight = isPhi3 && !['<unk>', '<s>', '<|endoftext|>'].includes(spelling);
    added.push({ id, spelling, isSpecial, stripsRight });
  });
  return added;
}

export async function vocabularyOfGguf(file: string, metadata: ReadonlyMap<string, GgufValue>): Promise<Vocabulary> {
  const settings = Settings.ofGguf(file, metadata, 'tokenizer.ggml.');
  const model = settings.choice('model', ['gpt2', 'llama']);
  const spellings = settings.listOf('tokens', 'string');
  const count = spellings.length;
  const algorithm = model === 'llama' ? sentencePiece(settings, count) : byteLevel(settings, count);

  const types = settings.has('token_type') ? settings.listOf('token_type', 'number', count) : [];
  const added = await addedTokens(spellings, types, String(metadata.get('general.name')));
  const ends = [
    algorithm.eos,
    ...ROLES_THAT_END.map((role) => tokenOf(settings, role, count)),
    ...added.filter(({ spelling }) => isKnownEnd(spelling)).map(({ id }) => id),
  ];
  return {
    ...algorithm,
    spellings: spellings.map((spelling, id) => (types[id] === TOKEN_TYPE.unused ? undefined : spelling)),
    added,
    ends: new Set(ends.filter((id) => id !== undefined)),
    chatTemplate: Settings.ofGguf(file, metadata).optional('tokenizer.chat_template', 'string'),
  };
}
