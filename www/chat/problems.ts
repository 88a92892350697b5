// Why a model did not load or reply, in a visitor's words, with what they can do about it.
import { WebGemmError } from 'webgemm';
import { LastingError } from '../shared/activity.ts';
import { messageOf } from '../shared/format.ts';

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

type Rewording = [pattern: RegExp, reword: (...groups: string[]) => string];

// All the faults of a file share one code, so they are told apart by their messages. The first match counts.
const FAULTS_OF_DOWNLOAD: Rewording[] = [
  [/is an HTML page/, () => PROBLEMS.webPage],
  [/could not be fetched: HTTP (\d+)/, (status) => problemOfStatus(Number(status))],
  [/^https?:\S+ could not be read/, () => 'The download failed. Check your connection, and try again.'],
  [/^(.*) is cut short or damaged/, (file) => `${file} is incomplete or damaged. Download it again.`],
];
const FAULTS_OF_CHOICE: Rewording[] = [
  [
    /^(.*) is (?:not a GGUF file|JSON, not a GGUF)/,
    (file) => `${file} is not a GGUF file. A model's name ends in .gguf.`,
  ],
  [/is one of the (\d+) parts/, (count) => `This model is split into ${count} files. Choose all of them together.`],
  [/is a whole model/, () => 'Choose one model at a time.'],
  [
    /gives general\.architecture as (.*), but it must be .*: (.*)/,
    (found, known) => `This model's architecture is ${found}, which webgemm does not run. It runs ${known}.`,
  ],
  [
    /the type (\w+), but the supported ones are (.*)/,
    (found, known) => `This file has weights of the type ${found}, which webgemm does not run. It runs ${known}.`,
  ],
];

function reworded(message: string, rewordings: readonly Rewording[]): string | undefined {
  for (const [pattern, reword] of rewordings) {
    const match = message.match(pattern);
    if (match) return reword(...match.slice(1));
  }
  return undefined;
}

/** An error of loading gets new words, if it is webgemm's. Any other stays as it is. */
export function explained(cause: unknown): unknown {
  if (!(cause instanceof WebGemmError)) return cause;
  const { code, message } = cause;
  const passing = code === 'out-of-memory' ? NO_MEMORY : reworded(message, FAULTS_OF_DOWNLOAD);
  if (passing) return new Error(passing, { cause });
  const lasting = reworded(message, FAULTS_OF_CHOICE);
  if (lasting) return new LastingError(lasting, { cause });
  return new Error(`This model cannot be loaded: ${message}`, { cause });
}

/** For a model that failed as it replied. */
export function breakdown(cause: unknown): Error {
  const isLost = cause instanceof WebGemmError && cause.code === 'device-lost';
  const reason = isLost ? 'the browser ended its work, as it may when memory runs short' : messageOf(cause);
  return new Error(`The model stopped working: ${reason}.`, { cause });
}
