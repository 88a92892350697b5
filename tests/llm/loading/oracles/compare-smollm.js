// Holds SmolLM2-135M-Instruct, in four types, to native llama.cpp: scores, greedy tokens and perplexity.
// LLAMA_CPP=PREFIX node --import tsx tests/llm/loading/oracles/compare-smollm.js [--text FILE] [--threads N] [TYPE...]
import { spawnSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { parseArgs } from 'node:util';
import { createContext } from 'webgemm';
import { loadModel } from 'webgemm/llm';
import { relativeError } from '../agreement.js';
import { argmax, here, llamaScores, smollmFile, tool, widened } from './native.js';

const PROMPTS = ['The capital of France is', 'def fibonacci(n):\n', 'Once upon a time, in a village by the sea,'];
const STEPS = 32;
const TOTAL_STEPS = PROMPTS.length * STEPS;
const CHUNK = 512;
/** Our scores may be this much further from the unrounded ones than llama.cpp's own are, by the f16 cache. */
const SLACK = 0.005;
/** We may choose another token than llama.cpp only if it scores the two this close. */
const MARGINS = { float: 0.02, quantized: 0.5 };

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

/** Follows llama.cpp's greedy tokens. The errors are means, each from the scores with no rounded activation. */
async function compareGreedy(model, path) {
  const result = { ourError: 0, theirError: 0, margin: 0, same: 0 };
  const wide = widened(path, options.threads);
  for (const prompt of PROMPTS) {
    const start = model.tokenize(prompt);
    const native = llamaScores(path, CHUNK, start, STEPS - 1).slice(start.length - 1);
    const tokens = [...start, ...native.map(argmax)];
    const unrounded = llamaScores(wide, CHUNK, tokens).slice(start.length - 1);
    for (const [step, theirs] of native.entries()) {
      const ours = await model.logits(tokens.slice(0, start.length + step));
      result.ourError += relativeError(ours, unrounded[step]) / TOTAL_STEPS;
      result.theirError += relativeError(theirs, unrounded[step]) / TOTAL_STEPS;
      result.margin = Math.max(result.margin, theirs[argmax(theirs)] - theirs[argmax(ours)]);
      if (argmax(ours) === argmax(theirs)) result.same++;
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

const percent = (share) => `${(100 * share).toPrecision(2)}%`;

// llama.cpp drops a file's last line break.
const text = readFileSync(options.text, 'utf8').replace(/\n$/, '');
const ctx = await createContext({ threads: Number(options.threads) });
for (const type of positionals.length > 0 ? positionals : ['F16', 'Q8_0', 'Q4_0', 'Q4_K_M']) {
  const path = await smollmFile(type);
  const theirs = nativePerplexity(path, text);
  const model = await loadModel(ctx, path, { contextLength: CHUNK });
  const { ourError, theirError, margin, same } = await compareGreedy(model, path);
  const ours = await perplexity(model, text);
  const isClose = margin <= MARGINS[type.includes('Q') ? 'quantized' : 'float'];
  const agrees = isClose && ourError <= 1.5 * theirError + SLACK && Math.abs(ours / theirs - 1) <= 0.01;
  console.log(
    `${agrees ? 'ok  ' : 'FAIL'} ${type}: error of scores ${percent(ourError)}, and llama.cpp's ${percent(theirError)}; ` +
      `${same} of ${TOTAL_STEPS} greedy tokens the same, the rest within ${margin.toFixed(2)}; ` +
      `perplexity ${ours.toFixed(4)} against ${theirs}, on ${model.tokenize(text).length} tokens`,
  );
  if (!agrees) process.exitCode = 1;
  model.dispose();
}
ctx.dispose();
