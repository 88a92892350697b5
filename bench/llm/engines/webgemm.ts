// Generates with webgemm, through its public API: tokens in, pieces of text out.
import { createContext } from 'webgemm';
import { loadModel } from 'webgemm/llm';
import type { Environment } from '../../libraries/library.ts';
import { describeContext } from '../../libraries/webgemm.ts';
import { clock } from '../../measure/timing.ts';
import { CONTEXT_LENGTH, GGUF_FILE, type Engine } from './engine.ts';

export async function open({ backend, threads, models }: Environment): Promise<Engine> {
  const ctx = await createContext(backend === 'wasm' ? { backend, threads } : { backend });
  const model = await loadModel(ctx, new URL(GGUF_FILE, models), { contextLength: CONTEXT_LENGTH });
  let isUsed = false;

  async function generate(prompt: number[], maxTokens: number) {
    const generation = model.generate(prompt, { temperature: 0, maxTokens });
    const ms = await clock(async () => {
      for await (const _ of generation);
    });
    const { tokens, reusedTokens, reason } = generation.summary;
    if (tokens.length !== maxTokens) throw new Error(`it made ${tokens.length} of ${maxTokens} tokens: ${reason}`);
    isUsed = true;
    return { ms, output: tokens, reusedTokens };
  }

  return {
    description: describeContext(ctx),
    async prefill({ tokens }) {
      // Another first token leaves the cache nothing to reuse.
      if (isUsed) await model.logits([tokens[0]! + 1]);
      const { reusedTokens, ...reply } = await generate(tokens, 1);
      if (reusedTokens > 0) throw new Error(`its prefill reused ${reusedTokens} tokens`);
      return reply;
    },
    decode: ({ tokens }, count) => generate(tokens, count),
    scores: (tokens) => model.logits(tokens),
  };
}
