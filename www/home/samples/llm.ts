// The first page shows the rest of this file.
import { createContext } from 'webgemm';
import { loadModel } from 'webgemm/llm';

export async function* ask(ggufUrl: string, content: string) {
  using ctx = await createContext();
  using model = await loadModel(ctx, ggufUrl, { cache: true });
  yield* model.chat([{ role: 'user', content }]); // piece by piece
}
