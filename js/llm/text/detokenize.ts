// Tokens to text, one at a time, by way of their bytes: a character may be spread over several tokens.
import { ByteLevelDecoder } from '@huggingface/tokenizers';
import { SPACE, type Vocabulary } from './vocabulary.js';

export interface TextStream {
  /** The characters that this token completes. */
  push(token: number): string;
  /** U+FFFD if a character was left unfinished, and else nothing. */
  flush(): string;
}

const BYTE_TOKEN = /^<0x([0-9A-F]{2})>$/;

/** `startsText` drops the space that the tokenizer would have put before a text. */
export function detokenizerOf(vocabulary: Vocabulary): (startsText: boolean) => TextStream {
  const { spellings, alphabet, added, normalize = (text: string) => text } = vocabulary;
  const literal = new Set(added.filter(({ isPiece }) => !isPiece).map(({ id }) => id));
  // Each stands for the text that it is found as, which may have gained a space.
  const normalized = new Map(
    added.filter((token) => token.isNormalized).map(({ id, spelling }) => [id, normalize(spelling)]),
  );
  const addsSpace = alphabet === 'pieces' && vocabulary.split(normalize('a'), true).join('').startsWith(SPACE);
  const byteOfCharacter = new ByteLevelDecoder({ type: 'ByteLevel' }).byte_decoder;
  const utf8 = new TextEncoder();

  function bytesOf(token: number): Uint8Array {
    const spelling = normalized.get(token) ?? spellings[token] ?? '';
    if (literal.has(token)) return utf8.encode(spelling);
    if (alphabet === 'bytes')
      return Uint8Array.from([...spelling].flatMap((letter) => byteOfCharacter[letter] ?? [...utf8.encode(letter)]));
    const [, hex] = BYTE_TOKEN.exec(spelling) ?? [];
    return hex ? Uint8Array.of(Number.parseInt(hex, 16)) : utf8.encode(spelling.replaceAll(SPACE, ' '));
  }

  return (startsText) => {
    const decoder = new TextDecoder('utf-8', { ignoreBOM: true });
    let dropsSpace = startsText && addsSpace;
    return {
      push(token) {
        const text = decoder.decode(bytesOf(token), { stream: true });
        const start = dropsSpace && !literal.has(token) && text.startsWith(' ') ? 1 : 0;
        dropsSpace = false;
        return text.slice(start);
      },
      flush: () => decoder.decode(),
    };
  };
}
