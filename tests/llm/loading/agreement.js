// Compares a seeded model's scores with the recorded ones. It needs only Node and pkg/.
import { mkdtemp, readFile, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { loadModel } from '../../../pkg/llm.js';
import { CASES } from './cases.js';
import { writeModel } from './disk.js';
import { LENGTHS, promptOf, sampleOf } from './seeded.js';

export const EXPECTED = JSON.parse(await readFile(new URL('oracles/seeded.json', import.meta.url), 'utf8'));

/** The root mean square of the differences, over that of the expected values. */
export function relativeError(found, expected) {
  let [differences, squares] = [0, 0];
  for (const [i, value] of expected.entries()) {
    differences += (found[i] - value) ** 2;
    squares += value ** 2;
  }
  return Math.sqrt(differences / squares);
}

/** Floats differ by the f16 cache. With quantized weights both sides round activations, each in its own way. */
const limitOf = ({ bits, type = 'F32' }) => (bits || type.includes('Q') ? 0.08 : 0.005);

/** The worst error over the prompt's lengths, its limit, and the bytes that disposing of the model left behind. */
export async function compareSeeded(ctx, name) {
  const seeded = CASES[name];
  const parent = await mkdtemp(join(tmpdir(), 'webgemm-'));
  const before = ctx.memory();
  const errors = [];
  try {
    const path = await writeModel(parent, name, seeded);
    const source = seeded.config ? { folder: path, bits: seeded.bits } : path;
    const model = await loadModel(ctx, source, { contextLength: seeded.contextLength ?? 256 });
    for (const [i, length] of LENGTHS.entries()) {
      const scores = await model.logits(promptOf(seeded).slice(0, length));
      errors.push(relativeError(sampleOf(scores), EXPECTED[name][i]));
    }
    model.dispose();
  } finally {
    await rm(parent, { recursive: true });
  }
  return { error: Math.max(...errors), limit: limitOf(seeded), leftBytes: ctx.memory().bytes - before.bytes };
}
