// Records what llama.cpp and Transformers make of the seeded models, and llama.cpp of SmolLM2.
// PYTHON must have torch and transformers.
// LLAMA_CPP=PREFIX PYTHON=PROGRAM node --import tsx tests/llm/loading/oracles/record.js
import { readFileSync, writeFileSync } from 'node:fs';
import { CASES } from '../cases.js';
import { writeModel } from '../disk.js';
import { LENGTHS, promptOf, sampleOf } from '../seeded.js';
import { argmax, here, llamaScores, rowsOf, run, smollmFile, tool, widened, WORK } from './native.js';
import { smollmFolder, smollmGguf } from './smollm-gguf.js';

const rounded = (scores) => sampleOf(scores).map((score) => Number(score.toFixed(4)));

const models = [];
for (const [name, model] of Object.entries(CASES)) {
  models.push({ name, model, tokens: promptOf(model), path: await writeModel(WORK, name, model) });
}

const prompts = models.filter(({ model }) => model.config).map(({ path, tokens }) => [path, tokens]);
run(process.env.PYTHON ?? 'python3', [here('transformers-scores.py')], JSON.stringify(Object.fromEntries(prompts)));

const lines = models.map(({ name, model, tokens, path }) => {
  const rows = model.config
    ? rowsOf(readFileSync(`${path}/scores.bin`), tokens.length)
    : llamaScores(path, 256, tokens);
  const samples = LENGTHS.map((length) => rounded(rows[length - 1]));
  return `${JSON.stringify(name)}: ${JSON.stringify(samples)}`;
});
writeFileSync(here('seeded.json'), `{\n${lines.join(',\n')}\n}\n`);

const [prompt, smollm] = ['Once upon a time, in a village by the sea,', await smollmFile('F16')];
const ids = JSON.parse(run(tool('llama-tokenize'), ['-m', smollm, '-p', prompt, '--ids', '--log-disable']));
const rows = llamaScores(smollm, 256, ids, 23).slice(ids.length - 1);
const quantized = {};
for (const type of ['Q8_0', 'Q4_0']) {
  const path = `${WORK}/smollm-rounded.gguf`;
  writeFileSync(path, await smollmGguf(await smollmFolder(), type));
  const scoresOf = (file) => rounded(llamaScores(file, 256, ids).at(-1));
  quantized[type] = { native: scoresOf(path), widened: scoresOf(widened(path)) };
}
const record = { prompt, tokens: rows.map(argmax), scores: rounded(rows[0]), quantized };
writeFileSync(here('smollm.json'), `${JSON.stringify(record)}\n`);
