// Generates with wllama, which is llama.cpp built for the web. Its two versions have different APIs.
import type { Environment } from '../../libraries/library.ts';
import { CONTEXT_LENGTH, GGUF_FILE, stepwise, WLLAMA_VERSIONS, type Engine, type Prompt } from './engine.ts';

const QUIET = { suppressNativeLog: true, logger: { ...console, debug() {}, log() {} } };

/** `scripts` is the URL of the package's folder of scripts. */
async function openOnWasm(scripts: string, file: Blob, threads: number): Promise<Engine> {
  const { Wllama } = await import(`${scripts}index.js`);
  const builds = ['single-thread', 'multi-thread'].map((kind) => `${kind}/wllama.wasm`);
  const wllama = new Wllama(Object.fromEntries(builds.map((path) => [path, scripts + path])), QUIET);
  await wllama.loadModel([file], { n_threads: threads, n_ctx: CONTEXT_LENGTH, n_batch: 512 });
  await wllama.samplingInit({ temp: 0, top_k: 1 });
  let held = 0;
  return stepwise(WLLAMA_VERSIONS.wasm, async (tokens, position) => {
    if (position === 0) await wllama.kvClear();
    else if (position < held) await wllama.kvRemove(position, -1);
    held = position + tokens.length;
    await wllama.decode(tokens, {});
    return (await wllama.samplingSample()).token;
  });
}

/** This version takes and gives only text, and streams a token late, so the times are from its own clock. */
async function openOnGpu(scripts: string, file: Blob): Promise<Engine> {
  const { Wllama } = await import(`${scripts}index.js`);
  // Its own cache manager needs a browser's storage.
  const wllama = new Wllama({ default: `${scripts}wasm/wllama.wasm` }, { ...QUIET, cacheManager: {} });
  // Or else it may fetch a slower build from a CDN.
  wllama.setCompat(null);
  await wllama.loadModel([file], { n_threads: 1, n_gpu_layers: 999, n_ctx: CONTEXT_LENGTH, n_parallel: 1 });

  async function complete({ text }: Prompt, count: number, reuses: boolean) {
    const greedy = { temperature: 0, top_k: 1, ignore_eos: true };
    const reply = await wllama.createCompletion({ prompt: text, max_tokens: count, cache_prompt: reuses, ...greedy });
    if (reply.timings.predicted_n !== count) throw new Error(`it made ${reply.timings.predicted_n} of ${count} tokens`);
    return { ...reply.timings, output: reply.choices[0].text };
  }
  return {
    description: WLLAMA_VERSIONS.webgpu,
    async prefill(prompt) {
      const { prompt_ms: ms, output } = await complete(prompt, 1, false);
      return { ms, output };
    },
    async decode(prompt, count) {
      // Its clock for a reply starts at the first token.
      const { predicted_ms: ms, output } = await complete(prompt, count + 1, true);
      return { ms, output };
    },
  };
}

export async function open({ backend, threads, models, readModel }: Environment): Promise<Engine> {
  const scripts = `${models}llm/wllama/esm/`;
  const file = new Blob([await readModel!(GGUF_FILE)]);
  return backend === 'wasm' ? openOnWasm(scripts, file, threads) : openOnGpu(scripts, file);
}
