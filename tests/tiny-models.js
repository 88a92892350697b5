// Model files that load in no time, for the tests of samples and of apps.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { CASES } from './llm/loading/cases.js';
import { ggufContents } from './llm/loading/seeded.js';
import { writeGguf } from './llm/loading/writers.js';
import { model, node } from './onnx/writer.js';

/** Writes model.onnx, in which y = -x, and model.gguf, a seeded decoder that can chat. */
export function writeTinyModels(folder) {
  const negate = model({ inputs: { x: 'float32' }, nodes: [node('Neg', 'x', 'y')], outputs: { y: 'float32' } });
  writeFileSync(join(folder, 'model.onnx'), negate);

  const decoder = ggufContents(CASES.qwen2);
  decoder.metadata['tokenizer.chat_template'] = '{% for message in messages %}{{ message.content }}{% endfor %}';
  writeFileSync(join(folder, 'model.gguf'), writeGguf(decoder));
}
