// A model's text: its tokenizer and its chat template, from a GGUF file or a Hugging Face folder.
import type { GgufValue } from '../types.js';
import { chatRendererOf, type Message } from './chat.js';
import { detokenizerOf, type TextStream } from './detokenize.js';
import { encoderOf, isMarkup } from './encode.js';
import { type TextFiles, vocabularyOfFolder } from './folder.js';
import { vocabularyOfGguf } from './gguf.js';
import type { Vocabulary } from './vocabulary.js';

export type { Message, TextFiles, TextStream };

export interface TextCodec {
  /** Adds no special token, and reads none out of the text. */
  tokenize(text: string): number[];
  /** The same, after the model's first token if it asks for one. */
  tokenizePrompt(text: string): number[];
  /** The prompt for the reply to `messages`. */
  tokenizeChat(messages: readonly Message[]): number[];
  /** Special tokens are spelled out. */
  detokenize(tokens: readonly number[]): string;
  /** `startsText` is false for tokens that go on from others, whose first space is then kept. */
  stream(startsText: boolean): TextStream;
  /** The tokens that end a generation. */
  readonly ends: ReadonlySet<number>;
}

async function codecOf(vocabulary: Vocabulary): Promise<TextCodec> {
  const [encode, stream, renderChat] = [
    await encoderOf(vocabulary),
    detokenizerOf(vocabulary),
    chatRendererOf(vocabulary),
  ];
  const first = vocabulary.addsBos && vocabulary.bos !== undefined ? [vocabulary.bos] : [];
  const tokenize = (text: string): number[] => encode(text, (token) => !token.isSpecial);
  return {
    tokenize,
    tokenizePrompt: (text) => first.concat(tokenize(text)),
    tokenizeChat(messages) {
      const { text, quoted } = renderChat(messages);
      const tokens = encode(text, (token, offset) => !(quoted.has(offset) && isMarkup(token)));
      // Some templates write the first token themselves.
      return tokens[0] === first[0] ? tokens : first.concat(tokens);
    },
    detokenize(tokens) {
      const text = stream(true);
      return tokens.map((token) => text.push(token)).join('') + text.flush();
    },
    stream,
    ends: vocabulary.ends,
  };
}

/** `file` and `folder` are names, for errors. */
export const textOfGguf = async (file: string, metadata: ReadonlyMap<string, GgufValue>): Promise<TextCodec> =>
  codecOf(await vocabularyOfGguf(file, metadata));

export const textOfFolder = async (folder: string, files: TextFiles): Promise<TextCodec> =>
  codecOf(await vocabularyOfFolder(`${folder}/tokenizer.json`, files));
