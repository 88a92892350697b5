// An app with a language model.
import { createContext } from 'webgemm';
import { loadModel } from 'webgemm/llm';

export async function reply(url, options) {
  const ctx = await createContext(options);
  try {
    const model = await loadModel(ctx, url, { contextLength: 64 });
    let text = '';
    for await (const piece of model.chat([{ role: 'user', content: 'Hello' }], { temperature: 0, maxTokens: 8 })) {
      text += piece;
    }
    return text;
  } finally {
    ctx.dispose();
  }
}
