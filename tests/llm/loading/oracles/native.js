// Runs native llama.cpp, from the installation whose prefix is in LLAMA_CPP.
import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { smollmFolder, smollmGguf } from './smollm-gguf.js';

const PREFIX = process.env.LLAMA_CPP;
if (!PREFIX) throw new Error('Set LLAMA_CPP to the prefix of llama.cpp: micromamba create -p PREFIX llama.cpp');

export const here = (path) => fileURLToPath(new URL(path, import.meta.url));
export const WORK = here('../../../../target/llm-oracles');
mkdirSync(WORK, { recursive: true });

export const tool = (name) => `${PREFIX}/bin/${name}`;
export const run = (program, args, input) =>
  execFileSync(program, args.map(String), { input, stdio: 'pipe', maxBuffer: 2 ** 30 });

export function rowsOf(bytes, count) {
  const values = new Float32Array(new Uint8Array(bytes).buffer);
  const length = values.length / count;
  return Array.from({ length: count }, (_, row) => values.subarray(row * length, (row + 1) * length));
}

/** The scores after each of `tokens`, and after each of `steps` greedy tokens more. */
export function llamaScores(path, contextLength, tokens, steps = 0) {
  const program = `${WORK}/llama-scores`;
  if (!existsSync(program)) {
    const libraries = [
      `-L${PREFIX}/lib`,
      `-Wl,-rpath,${PREFIX}/lib`,
      '-Wl,--allow-shlib-undefined',
      '-lllama',
      '-lggml',
    ];
    run('c++', [here('llama-scores.cc'), '-o', program, `-I${PREFIX}/include`, ...libraries]);
  }
  return rowsOf(run(program, [path, contextLength, steps, ...tokens]), tokens.length + steps);
}

export const argmax = (scores) => scores.reduce((best, score, i) => (score > scores[best] ? i : best), 0);

/** The path of SmolLM2-135M-Instruct in one of llama-quantize's types. */
export async function smollmFile(type) {
  const [source, path] = [`${WORK}/smollm-BF16.gguf`, `${WORK}/smollm-${type}.gguf`];
  if (!existsSync(source)) writeFileSync(source, await smollmGguf(await smollmFolder()));
  if (!existsSync(path)) run(tool('llama-quantize'), [source, path, type, 1]);
  return path;
}

/** The same weights as f32, with which llama.cpp rounds no activation. */
export function widened(path, threads = 1) {
  const wide = `${WORK}/smollm-widened.gguf`;
  run(tool('llama-quantize'), ['--allow-requantize', path, wide, 'F32', threads]);
  return wide;
}
