// The published MiniLM, in f32 and in 8 bits, gives native ONNX Runtime's outputs.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { createContext } from 'webgemm';
import { REAL_MODELS } from '../../../bench/onnx/catalog.ts';
import { errorAgainstNative } from './native.js';

for (const [name, threads] of [
  ['minilm', 1],
  ['minilm-batch', 2],
  ['minilm-8bit', 2],
]) {
  const model = REAL_MODELS[name];
  test(`${model.title} agrees with native ONNX Runtime, and leaves nothing behind`, async (t) => {
    const ctx = await createContext({ backend: 'wasm', threads });
    t.after(() => ctx.dispose());
    const error = await errorAgainstNative(ctx, model);
    assert.ok(error <= model.bound, `the error is ${error}, and ${model.bound} is allowed`);
    assert.equal(ctx.memory().tensors, 0);
  });
}
