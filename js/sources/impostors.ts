// Names what hosts and Git give in the place of a file.
import { Absent, failure } from './failure.js';

/** How much of a file's start is looked at. */
export const START_BYTES = 256;

/** A chat template may well start with a tag, so only those that start a page count. */
const PAGE = /^\s*<(!|\?xml|(html|head|body|title|meta|script|style|div|h1)\b)/i;
const JSON_TEXT = /^\s*(\{\s*["}]|\[\s*[{"])/;
const LFS_POINTER = /^version https:\/\/git-lfs/;

export type Expected =
  'a GGUF file' | 'a safetensors file' | 'an ONNX model' | "a model's data" | 'a chat template' | 'JSON';

/** Throws if `start` is that of an HTML page, a Git LFS pointer, or JSON that was not expected. */
export function refuseImpostor(file: string, start: Uint8Array, expected: Expected): void {
  const text = new TextDecoder().decode(start);
  if (PAGE.test(text)) {
    // Hosts answer with a page for a link to the file's description, for a login, and often for any missing file.
    const advice = "On Hugging Face, a file's URL has /resolve/, not /blob/.";
    throw failure(file, `is an HTML page, not ${expected}. ${advice}`, new Absent('an HTML page', false));
  }
  if (LFS_POINTER.test(text)) {
    throw failure(file, `is a Git LFS pointer, not ${expected}. Fetch it with \`git lfs pull\`.`);
  }
  if (expected !== 'JSON' && JSON_TEXT.test(text)) {
    throw failure(file, `is JSON, not ${expected}. It starts with ${text.trim().slice(0, 80)}`);
  }
}
