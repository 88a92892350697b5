// Why a model did not load, in a visitor's words, with what they can do about it.
import { WebGemmError } from 'webgemm';

const FROM_DISK = 'download the file yourself, and choose it from your disk.';

export const PROBLEMS = {
  notUrl: 'Give the whole URL of a GGUF file, starting with https://.',
  notFileOnHub:
    'That page of Hugging Face is not a GGUF file. Under “Files”, open one that ends in .gguf, and copy its URL.',
  unreachable: `The server cannot be reached, or does not let other sites read its files (CORS). If the URL works in a new tab, ${FROM_DISK}`,
  silent: 'The server does not answer. Try again later.',
  signIn: `The server does not give this file to everyone. If you can sign in there, ${FROM_DISK}`,
  webPage: `That is a web page and not the model, perhaps a page to sign in on. Open it in a new tab, ${FROM_DISK}`,
};

export function problemOfStatus(status: number): string {
  if (status === 401 || status === 403) return PROBLEMS.signIn;
  if (status === 404) return 'The server has no file at that URL.';
  return `The server answered with error ${status}. Try again later.`;
}

const NO_MEMORY = 'This model does not fit in the memory that the browser gives. Try a smaller one.';

/** All the faults of a file share one code, so they are told apart by their messages. The first match counts. */
const REWORDINGS: [pattern: RegExp, reword: (...groups: string[]) => string][] = [
  [/is an HTML page/, () => PROBLEMS.webPage],
  [/could not be fetched: HTTP (\d+)/, (status) => problemOfStatus(Number(status))],
  [/^https?:\S+ could not be read/, () => 'The download failed. Check your connection, and try again.'],
  [
    /^(.*) is (?:not a GGUF file|JSON, not a GGUF)/,
    (file) => `${file} is not a GGUF file. A model's name ends in .gguf.`,
  ],
  [/^(.*) is cut short or damaged/, (file) => `${file} is incomplete or damaged. Download it again.`],
  [/is one of the (\d+) parts/, (count) => `This model is split into ${count} files. Choose all of them together.`],
  [/is a whole model/, () => 'Choose one model at a time.'],
  [
    /gives general\.architecture as (.*), but it must be .*: (.*)/,
    (found, known) => `This model's architecture is ${found}, which webgemm does not run. It runs ${known}.`,
  ],
];

function reworded({ code, message }: WebGemmError): string {
  if (code === 'out-of-memory') return NO_MEMORY;
  for (const [pattern, reword] of REWORDINGS) {
    const match = message.match(pattern);
    if (match) return reword(...match.slice(1));
  }
  return `This model cannot be loaded: ${message}`;
}

/** An error of webgemm's gets new words. Any other stays as it is. */
export function explained(cause: unknown): unknown {
  return cause instanceof WebGemmError ? new Error(reworded(cause), { cause }) : cause;
}
