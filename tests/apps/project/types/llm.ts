// A strict app's use of language models.
import { createContext } from 'webgemm';
import { loadModel, openSafetensors } from 'webgemm/llm';

const ctx = await createContext();
const model = await loadModel(ctx, { folder: '/model', bits: 4 }, { onProgress: (loaded) => loaded.toFixed() });
for await (const piece of model.generate('Once')) piece.trim();

for await (const { type, shape, data } of (await openSafetensors(new Blob())).read()) {
  if (type === 'BF16') ctx.fromBytes(data, shape, 'bf16');
}

// @ts-expect-error There are only 4 and 8 bits.
await loadModel(ctx, { folder: '/model', bits: 5 });
