// Checks every matrix that ONNX Runtime's own 4-bit quantizer makes of MiniLM. It needs Python, so CI leaves it out.
// Run: python tests/models/oracle.py 4bit && node --import tsx tests/models/check-4bit.js
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { MODEL_CACHE } from '../../scripts/models.ts';
import { checkQuantizedLayers } from './measures.js';
import { withPage } from './page.js';

const files = JSON.parse(await readFile(join(MODEL_CACHE, '4bit', 'expected.json'), 'utf8'));
for (const backend of ['wasm', 'webgpu']) {
  await withPage(backend, async (call) => {
    for (const [file, layers] of Object.entries(files)) {
      const results = await call('quantizedLayers', `4bit/${file}`, layers);
      console.log(`${backend}, ${file}: ${layers.length} matrices, ${checkQuantizedLayers(layers, results)}`);
    }
  });
}
