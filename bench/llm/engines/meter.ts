// The side of `--llm` that runs in a page or process of its own, with one engine.
import type { Environment } from '../../libraries/library.ts';
import { countTraffic } from '../../measure/gpu-traffic.ts';
import { argmax, ENGINES, type Engine, type EngineName, type Prompt, type Reply } from './engine.ts';

/** Each one loads only when it is opened. */
const ADAPTERS = {
  webgemm: () => import('./webgemm.ts'),
  onnxruntime: () => import('./onnxruntime.ts'),
  wllama: () => import('./wllama.ts'),
};

/** How far the score of `token` lies below the best, in standard deviations of all the scores. */
export function shortfall(scores: Float32Array, token: number): number {
  const mean = scores.reduce((sum, score) => sum + score, 0) / scores.length;
  const variance = scores.reduce((sum, score) => sum + (score - mean) ** 2, 0) / scores.length;
  return (scores[argmax(scores)]! - scores[token]!) / Math.sqrt(variance);
}

export function engineService(environment: Environment) {
  let engine: Engine;
  return {
    /** In place of `open`: its time is from importing the library to having the first token after `prompt`. */
    async openEngine(name: EngineName, prompt: Prompt): Promise<Reply & { description: string }> {
      const start = performance.now();
      engine = await (await ADAPTERS[ENGINES[name].library]()).open(environment, name);
      const { output } = await engine.prefill(prompt);
      return { ms: performance.now() - start, output, description: engine.description };
    },
    prefill: (prompt: Prompt) => engine.prefill(prompt),
    decode: (prompt: Prompt, count: number) => engine.decode(prompt, count),
    /** On a GPU: those of one more token, so that what a reply costs once is left out. */
    async dispatchesOfToken(prompt: Prompt): Promise<number> {
      const dispatches = async (count: number) => (await countTraffic(() => engine.decode(prompt, count))).dispatches;
      const few = await dispatches(2);
      return (await dispatches(3)) - few;
    },
    /** webgemm: the shortfall of each token of another library's reply, given the tokens before it. */
    async shortfalls(prompt: number[], reply: number[]): Promise<number[]> {
      const found: number[] = [];
      for (const [index, token] of reply.entries())
        found.push(shortfall(await engine.scores!([...prompt, ...reply.slice(0, index)]), token));
      return found;
    },
  };
}
