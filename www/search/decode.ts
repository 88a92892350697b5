// Reads a file's bytes as text, in the encodings that editors save English in.

/** Control characters that other files are full of. Text may have white space, a log's escapes, and DOS's end mark. */
// oxlint-disable-next-line no-control-regex
const BINARY = /[\x00-\x08\x0e-\x19\x1c-\x1f]/;

const isMostlyAscii = (text: string) => text.replaceAll(/\p{ASCII}/gu, '').length <= text.length / 3;

/**
 * Undefined if the bytes are not text, or are in an encoding that would be misread. With `cut`, they may end in the
 * middle of a character.
 */
export function decodeText(bytes: Uint8Array, { cut = false } = {}): string | undefined {
  function decodeAs(encoding: string): string | undefined {
    try {
      const text = new TextDecoder(encoding, { fatal: true }).decode(bytes, { stream: cut });
      return BINARY.test(text) ? undefined : text;
    } catch {
      return undefined;
    }
  }

  if (bytes[0] === 0xff && bytes[1] === 0xfe) return decodeAs('utf-16le');
  if (bytes[0] === 0xfe && bytes[1] === 0xff) return decodeAs('utf-16be');
  // Almost any bytes are valid in all but UTF-8, so there the letters must also look like English.
  return (
    decodeAs('utf-8') ??
    ['windows-1252', 'utf-16le', 'utf-16be'].map(decodeAs).find((text) => text && isMostlyAscii(text))
  );
}
