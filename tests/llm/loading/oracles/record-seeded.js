// Records in seeded.json what llama.cpp and Transformers make of the seeded models. PYTHON must have torch and transformers.
// LLAMA_CPP=PREFIX PYTHON=PROGRAM node tests/llm/loading/oracles/record-seeded.js
import { readFileSync, writeFileSync } from 'node:fs';
import { CASES } from '../cases.js';
import { writeModel } from '../disk.js';
import { LENGTHS, promptOf, sampleOf } from '../seeded.js';
import { here, llamaScores, rowsOf, run, WORK } from './native.js';

const models = [];
for (const [name, model] of Object.entries(CASES)) {
  if (!model.sameAs) models.push({ name, model, tokens: promptOf(model), path: await writeModel(WORK, name, model) });
}

const prompts = models.filter(({ model }) => model.config).map(({ path, tokens }) => [path, tokens]);
run(process.env.PYTHON ?? 'python3', [here('transformers-scores.py')], JSON.stringify(Object.fromEntries(prompts)));

const lines = models.map(({ name, model, tokens, path }) => {
  const rows = model.config
    ? rowsOf(readFileSync(`${path}/scores.bin`), tokens.length)
    : llamaScores(path, 256, tokens);
  const samples = LENGTHS.map((length) => sampleOf(rows[length - 1]).map((score) => Number(score.toFixed(4))));
  return `${JSON.stringify(name)}: ${JSON.stringify(samples)}`;
});
writeFileSync(here('seeded.json'), `{\n${lines.join(',\n')}\n}\n`);
