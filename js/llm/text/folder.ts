// Reads the tokenizer of a Hugging Face folder.
import { Tokenizer } from '@huggingface/tokenizers';
import { WebGemmError } from 'webgemm';
import { show } from '../../check.js';
import { failure } from '../../sources/failure.js';
import { isKnownEnd, isKnownSpecial, looksSpecial } from './known-tokens.js';
import { visitInTasks } from './slices.js';
import { cutAround, DIGIT, GPT_2, NUMBER } from './splitters.js';
import { type AddedToken, type Pair, SPACE, type Vocabulary } from './vocabulary.js';

/** The parsed tokenizer.json, tokenizer_config.json, config.json and generation_config.json, and chat_template.jinja. */
export interface TextFiles {
  tokenizer: unknown;
  tokenizerConfig?: unknown;
  config?: unknown;
  generationConfig?: unknown;
  chatTemplate?: string;
}

interface PreTokenizerJson {
  type: string;
  pretokenizers?: PreTokenizerJson[];
  [setting: string]: unknown;
}

interface PostProcessorJson {
  processors?: PostProcessorJson[];
  single?: { SpecialToken?: { id: string } }[];
}

interface AddedTokenJson {
  id: number;
  content: string;
  special?: boolean;
  normalized?: boolean;
  lstrip?: boolean;
  rstrip?: boolean;
}

interface TokenizerJson {
  model: {
    type?: string;
    vocab: Record<string, number>;
    merges: Pair[];
    unk_token?: string | null;
    ignore_merges?: boolean;
    end_of_word_suffix?: string | null;
    continuing_subword_prefix?: string | null;
  };
  added_tokens?: AddedTokenJson[];
  normalizer?: object | null;
  pre_tokenizer?: PreTokenizerJson | null;
  post_processor?: PostProcessorJson | null;
}

type TokenName = string | { content: string } | null | undefined;

/** What is read of tokenizer_config.json, config.json and generation_config.json. */
interface ConfigJson {
  bos_token?: TokenName;
  eos_token?: TokenName;
  add_bos_token?: boolean | null;
  bos_token_id?: number | null;
  eos_token_id?: number | number[] | null;
  chat_template?: string | { name: string; template: string }[] | null;
}

/** Far above any model's vocabulary. A list by id is made up to the greatest. */
const MAX_ID = 1 << 24;

/** A flat list of steps. Those that the library does otherwise than Python's `tokenizers` become patterns. */
function stepsOf(step: PreTokenizerJson | null | undefined): PreTokenizerJson[] {
  if (!step) return [];
  if (step.type === 'Sequence') return step.pretokenizers!.flatMap(stepsOf);
  // The library knows only the digits of ASCII here.
  if (step.type === 'Digits') return [cutAround(step.individual_digits ? DIGIT : NUMBER)];
  // Here it takes JavaScript's white space for Unicode's.
  if (step.type === 'ByteLevel' && step.use_regex !== false && !step.add_prefix_space)
    return [cutAround(GPT_2), { ...step, use_regex: false }];
  // And here it never cuts.
  if (step.type === 'Metaspace' && step.split !== false) return [step, cutAround(`${SPACE}[^${SPACE}]*`)];
  return [step];
}

function pipelineOf(normalizer: object | null, steps: PreTokenizerJson[]): Pick<Vocabulary, 'normalize' | 'split'> {
  // The library makes its parts from JSON only for a whole tokenizer, whose model is not needed.
  const parts = new Tokenizer(
    {
      normalizer,
      pre_tokenizer: { type: 'Sequence', pretokenizers: steps },
      model: { type: 'BPE', vocab: {}, merges: [] },
      added_tokens: [],
      post_processor: null,
      decoder: null,
    },
    {},
  );
  return {
    normalize: (text) => parts.normalizer?.normalize(text) ?? text,
    split: (text, isFirst) => parts.pre_tokenizer!.pre_tokenize(text, { section_index: isFirst ? 0 : 1 }),
  };
}

async function spellingsOf(file: string, { model, added_tokens = [] }: TokenizerJson): Promise<string[]> {
  const spellings: string[] = [];
  const place = (spelling: unknown, id: number): void => {
    if (typeof spelling !== 'string' || !Number.isInteger(id) || id < 0 || id >= MAX_ID)
      throw failure(file, `has the token ${show(spelling)} with the id ${show(id)}`);
    spellings[id] = spelling;
  };
  await visitInTasks(Object.keys(model.vocab), (spelling) => place(spelling, model.vocab[spelling]!));
  for (const { content, id } of added_tokens) place(content, id);
  return spellings;
}

/** The special token that the post-processor puts before a text. */
function leadingToken(processor: PostProcessorJson | null | undefined): string | undefined {
  return processor?.single?.[0]?.SpecialToken?.id ?? processor?.processors?.map(leadingToken).find(Boolean);
}

function templateOf({ chat_template: given }: ConfigJson): string | undefined {
  const template = Array.isArray(given) ? given.find(({ name }) => name === 'default')?.template : given;
  return template ?? undefined;
}

function checkModel(file: string, { model }: TokenizerJson): void {
  // The oldest files name no type.
  const type = model.type ?? (model.merges && 'BPE');
  if (type !== 'BPE') throw failure(file, `gives its model as ${show(type)}, but it must be 'BPE'`);
  if (!model.merges.every((pair) => typeof pair === 'string' || Array.isArray(pair)))
    throw failure(file, `gives its merges as ${show(model.merges)}, but they must be strings or pairs`);
  for (const affix of ['end_of_word_suffix', 'continuing_subword_prefix'] as const)
    if (model[affix]) throw failure(file, `has the ${affix} ${show(model[affix])}, which is not supported`);
}

function addedToken(json: AddedTokenJson, alphabet: Vocabulary['alphabet']): AddedToken {
  const { id, content: spelling, lstrip: stripsLeft, rstrip: stripsRight } = json;
  const isSpecial = json.special || looksSpecial(spelling) || isKnownSpecial(spelling);
  const token = { id, spelling, isSpecial, stripsLeft, stripsRight };
  // Markup is always found in the given text, where a chat knows which of it came from the messages.
  return isSpecial ? token : { ...token, isNormalized: json.normalized, isPiece: alphabet === 'pieces' };
}

async function read(file: string, files: TextFiles): Promise<Vocabulary> {
  const tokenizer = files.tokenizer as TokenizerJson;
  const settings = (files.tokenizerConfig ?? {}) as ConfigJson;
  const configs = [files.config ?? {}, files.generationConfig ?? {}] as ConfigJson[];
  checkModel(file, tokenizer);
  const { model } = tokenizer;
  const spellings = await spellingsOf(file, tokenizer);
  const idOf = (name: TokenName): number | undefined => {
    const id = name ? spellings.indexOf(typeof name === 'string' ? name : name.content) : -1;
    return id < 0 ? undefined : id;
  };

  const steps = stepsOf(tokenizer.pre_tokenizer);
  const alphabet = steps.some(({ type }) => type === 'ByteLevel') ? 'bytes' : 'pieces';
  const added = (tokenizer.added_tokens ?? []).map((json) => addedToken(json, alphabet));
  const leading = leadingToken(tokenizer.post_processor);
  const eos = idOf(settings.eos_token);
  const ends = [
    eos,
    ...configs.flatMap((config) => config.eos_token_id),
    ...added.filter(({ spelling }) => isKnownEnd(spelling)).map(({ id }) => id),
  ];
  return {
    spellings,
    alphabet,
    ...pipelineOf(tokenizer.normalizer ?? null, steps),
    merging: { pairs: model.merges },
    prefersWholeWords: model.ignore_merges ?? false,
    added,
    bos: idOf(settings.bos_token ?? leading) ?? configs[0]!.bos_token_id ?? undefined,
    eos,
    unknown: idOf(model.unk_token),
    addsBos: settings.add_bos_token ?? leading !== undefined,
    ends: new Set(ends.filter((id) => typeof id === 'number')),
    chatTemplate: files.chatTemplate ?? templateOf(settings),
  };
}

/** `file` is what errors call its tokenizer.json. */
export async function vocabularyOfFolder(file: string, files: TextFiles): Promise<Vocabulary> {
  try {
    return await read(file, files);
  } catch (cause) {
    if (cause instanceof WebGemmError) throw cause;
    throw failure(file, `or its settings cannot be read: ${(cause as Error).message}`, cause);
  }
}
