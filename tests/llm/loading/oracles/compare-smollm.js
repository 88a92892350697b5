// Holds SmolLM2-135M-Instruct, in four types, to native llama.cpp: scores, greedy tokens and perplexity.
// LLAMA_CPP=PREFIX node --import tsx tests/llm/loading/oracles/compare-smollm.js [--text FILE] [--threads N] [TYPE...]
import { spawnSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { parseArgs } from 'node:util';
import { createContext } from 'webgemm';
import { loadModel } from 'webgemm/llm';
import { relativeError } from '../agreement.js';
import { argmax, here, llamaScores, smollmFile, tool } from './native.js';

const PROMPTS = ['The capital of France is', 'def fibonacci(n):\n', 'Once upon a time, in a village by the sea,'];
const STEPS = 32;
const CHUNK = 512;
/** Rounding activations to 8 bits moves the scores, in llama.cpp as well. A choice may differ only within `margin`. */
const LIMITS = { float: { error: 0.005, margin: 0.02 }, quantized: { error: 0.15, margin: 0.5 } };

const { values: options, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    text: { type: 'string', default: here('../../../../LICENSE-APACHE') },
    threads: { type: 'string', default: '1' },
  },
});

function logSumExp(scores) {
  const greatest = scores[argmax(scores)];
  return greatest + Math.log(scores.reduce((sum, score) => sum + Math.exp(score - greatest), 0));
}

/** Follows llama.cpp's greedy tokens. Where we would choose another, `margin` is how far behind llama.cpp has it. */
async function compareGreedy(model, path) {
  const result = { error: 0, margin: 0, same: 0 };
  for (const prompt of PROMPTS) {
    const tokens = model.tokenize(prompt);
    for (const expected of llamaScores(path, CHUNK, tokens, STEPS - 1).slice(tokens.length - 1)) {
      const found = await model.logits(tokens);
      const [ours, theirs] = [argmax(found), argmax(expected)];
      result.error = Math.max(result.error, relativeError(found, expected));
      result.margin = Math.max(result.margin, expected[theirs] - expected[ours]);
      if (ours === theirs) result.same++;
      tokens.push(theirs);
    }
  }
  return result;
}

/** As llama-perplexity takes it: over the second half of each whole chunk. */
async function perplexity(model, text) {
  const tokens = model.tokenize(text);
  let [loss, count] = [0, 0];
  for (let start = 0; start + CHUNK <= tokens.length; start += CHUNK) {
    for (let end = start + CHUNK / 2 + 1; end < start + CHUNK; end++, count++) {
      const scores = await model.logits(tokens.slice(start, end));
      loss += logSumExp(scores) - scores[tokens[end]];
    }
  }
  return Math.exp(loss / count);
}

/** It takes minutes, so its log is kept. */
function nativePerplexity(path, text) {
  const log = `${path}.${createHash('sha256').update(text).digest('hex').slice(0, 12)}.log`;
  if (!existsSync(log)) {
    const args = ['-m', path, '-f', options.text, '-c', CHUNK, '-b', CHUNK, '-t', options.threads];
    const more = ['--device', 'none', '--flash-attn', 'off', '--no-escape', '--no-warmup'];
    const { stdout, stderr, status } = spawnSync(tool('llama-perplexity'), [...args, ...more].map(String));
    if (status !== 0) throw new Error(`llama-perplexity failed: ${stderr}`);
    writeFileSync(log, `${stdout}${stderr}`);
  }
  return Number(readFileSync(log, 'utf8').match(/Final estimate: PPL = ([\d.]+)/)[1]);
}

// llama.cpp drops a file's last line break.
const text = readFileSync(options.text, 'utf8').replace(/\n$/, '');
const ctx = await createContext({ threads: Number(options.threads) });
for (const type of positionals.length > 0 ? positionals : ['F16', 'Q8_0', 'Q4_0', 'Q4_K_M']) {
  const path = await smollmFile(type);
  const theirs = nativePerplexity(path, text);
  const model = await loadModel(ctx, path, { contextLength: CHUNK });
  const { error, margin, same } = await compareGreedy(model, path);
  const ours = await perplexity(model, text);
  const limits = LIMITS[type.includes('Q') ? 'quantized' : 'float'];
  const agrees = error <= limits.error && margin <= limits.margin && Math.abs(ours / theirs - 1) <= 0.01;
  console.log(
    `${agrees ? 'ok  ' : 'FAIL'} ${type}: scores within ${(100 * error).toPrecision(2)}%; ` +
      `${same} of ${PROMPTS.length * STEPS} greedy tokens the same, the rest within ${margin.toFixed(2)}; ` +
      `perplexity ${ours.toFixed(4)} against ${theirs}, on ${model.tokenize(text).length} tokens`,
  );
  if (!agrees) process.exitCode = 1;
  model.dispose();
}
ctx.dispose();
