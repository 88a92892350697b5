// How each family of byte-level tokenizers cuts text into words. A GGUF file gives only the family's name.
import { ByteLevelPreTokenizer, SplitPreTokenizer } from '@huggingface/tokenizers';

export interface Family {
  /** Each cuts the words of the one before it, around its matches. They are in tokenizer.json's dialect. */
  patterns: readonly string[];
  prefersWholeWords?: boolean;
  /** For a file that does not say. */
  addsBos?: boolean;
}

const { raw } = String;
const anyOf = (...patterns: string[]): string => patterns.join('|');

const CONTRACTION = `'s|'t|'re|'ve|'m|'ll|'d`;
const LEADING_MARK = raw`[^\r\n\p{L}\p{N}]?`;
const SYMBOLS = raw` ?[^\s\p{L}\p{N}]+`;
/** The last space of a run is left for the word that follows. */
const SPACES = raw`\s+(?!\S)|\s+`;
const LINE_ENDS = raw`\s*[\r\n]+`;
export const DIGIT = raw`\p{N}`;
const THREE_DIGITS = raw`\p{N}{1,3}`;
export const NUMBER = raw`\p{N}+`;

const ASIAN_TEXT = raw`[\u0800-\u9fa5\uac00-\ud7ff&&\S]+`;

export const GPT_2 = anyOf(CONTRACTION, raw` ?\p{L}+`, ` ?${NUMBER}`, SYMBOLS, SPACES);

const likeGpt4 = (digits: string): string =>
  anyOf(`(?i:${CONTRACTION})`, raw`${LEADING_MARK}\p{L}+`, digits, raw`${SYMBOLS}[\r\n]*`, LINE_ENDS, SPACES);

/** Cuts where small letters give way to capitals. As in llama.cpp, only the letters of ASCII have a case. */
function likeGpt4o(digits: string, ending = ''): string {
  const [capital, small] = [raw`[^\P{L}a-z]`, raw`[^\P{L}A-Z]`];
  const word = `${LEADING_MARK}(?:${capital}*${small}+|${capital}+${small}*)${ending}`;
  return anyOf(word, digits, raw`${SYMBOLS}[\r\n/]*`, LINE_ENDS, SPACES);
}

const FAMILIES: [names: string[], family: Family][] = [
  [['default'], { patterns: [raw`[\p{P}$+<=>^~|]+`, GPT_2, NUMBER, '[0-9]{3}'] }],
  [['gpt-2', 'phi-2', 'mpt', 'olmo', 'jais', 'trillion', 'gigachat', 'mellum', 'a.x-4.0'], { patterns: [GPT_2] }],
  [['smollm', 'starcoder', 'refact', 'command-r', 'codeshell', 'exaone', 'minerva-7b'], { patterns: [DIGIT, GPT_2] }],
  [
    ['llama-bpe', 'llama3', 'llama-v3', 'falcon3', 'pixtral', 'midm-2.0'],
    { patterns: [likeGpt4(THREE_DIGITS)], prefersWholeWords: true, addsBos: true },
  ],
  [['dbrx', 'smaug-bpe'], { patterns: [likeGpt4(THREE_DIGITS)] }],
  [['qwen2', 'deepseek-r1-qwen', 'stablelm2', 'megrez'], { patterns: [likeGpt4(DIGIT)] }],
  [['tekken'], { patterns: [likeGpt4o(DIGIT)], prefersWholeWords: true, addsBos: true }],
  [['gpt-4o', 'llama4'], { patterns: [likeGpt4o(THREE_DIGITS, `(?i:${CONTRACTION})?`)] }],
  [['deepseek-coder'], { patterns: [raw`[\r\n]`, raw`\s?\p{L}+`, raw`\s?\p{P}+`, ASIAN_TEXT, DIGIT] }],
];

export const FAMILY_NAMES = FAMILIES.flatMap(([names]) => names);

export const familyNamed = (name: string): Family | undefined => FAMILIES.find(([names]) => names.includes(name))?.[1];

/** The step of a tokenizer.json that cuts around the matches of a pattern. */
export const cutAround = (pattern: string) =>
  ({ type: 'Split', pattern: { Regex: pattern }, behavior: 'Isolated', invert: false }) as const;

export function splitterOf({ patterns }: Family): (text: string) => string[] {
  const steps = [
    ...patterns.map((pattern) => new SplitPreTokenizer(cutAround(pattern))),
    new ByteLevelPreTokenizer({ type: 'ByteLevel', use_regex: false }),
  ];
  return (text) => steps.reduce((words, step) => step.pre_tokenize(words), [text]);
}
