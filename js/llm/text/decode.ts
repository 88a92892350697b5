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
export function decoderOf(vocabulary: Vocabulary): (startsText: boolean) => TextStream {
  const { spellings, alphabet } = vocabulary;
  const added = new Set(vocabulary.added.map(({ id }) => id));
  const addsSpace = alphabet === 'pieces' && vocabulary.split('a', true).join('').startsWith(SPACE);
  const byteOfCharacter = new ByteLevelDecoder({ type: 'ByteLevel' }).byte_decoder;
  const utf8 = new TextEncoder();

  function bytesOf(token: number): Uint8Array {
    const spelling = spellings[token] ?? '';
    if (added.has(token)) return utf8.encode(spelling);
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
        const start = dropsSpace && !added.has(token) && text.startsWith(' ') ? 1 : 0;
        dropsSpace = false;
        return text.slice(start);
      },
      flush: () => decoder.decode(),
    };
  };
}
