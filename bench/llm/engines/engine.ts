// What the benchmark needs of a library that runs a language model, and the ones that it knows.
import type { Activations, Backend } from '../../libraries/library.ts';
import { clock } from '../../measure/timing.ts';

/** Room for the longest prompt and its reply. */
export const CONTEXT_LENGTH = 2304;

export interface Prompt {
  tokens: number[];
  text: string;
}

export interface Reply {
  ms: number;
  /** The greedy tokens, or their text from a library that gives nothing else. */
  output: number[] | string;
}

export interface Engine {
  /** The version, and what the library chose to run on. */
  description: string;
  /** From an empty cache to the first token. */
  prefill(prompt: Prompt): Promise<Reply>;
  /** After a prefill of `prompt`: takes the cache back to before its last token, and makes `count` passes of one token. */
  decode(prompt: Prompt, count: number): Promise<Reply>;
  /** webgemm's alone. */
  scores?(tokens: number[]): Promise<Float32Array>;
}

export interface OnnxForm {
  f16: boolean;
  /** The activations of MatMulNBits, or int8 weights with a scale a column. */
  products: Activations | 'integer';
}

interface Contender {
  title: string;
  library: 'webgemm' | 'onnxruntime' | 'wllama';
  backends: Backend[];
  /** Without it, the model is the GGUF file. */
  onnx?: OnnxForm;
  /** It would take minutes over the longest prompt. */
  shortOnly?: true;
}

const onnxruntime = (title: string, backend: Backend, onnx: OnnxForm): Contender => ({
  title: `onnxruntime-web, ${title}`,
  library: 'onnxruntime',
  backends: [backend],
  onnx,
});

const KNOWN = {
  webgemm: { title: 'webgemm', library: 'webgemm', backends: ['wasm', 'webgpu'] },
  'onnxruntime-int8': onnxruntime('int8', 'wasm', { f16: false, products: 'integer' }),
  'onnxruntime-f16': onnxruntime('f16', 'webgpu', { f16: true, products: 'f32' }),
  'onnxruntime-f16-int8': onnxruntime('f16 and int8', 'webgpu', { f16: true, products: 'int8' }),
  'onnxruntime-f32': onnxruntime('f32', 'webgpu', { f16: false, products: 'f32' }),
  'onnxruntime-f32-int8': onnxruntime('f32 and int8', 'webgpu', { f16: false, products: 'int8' }),
  wllama: { title: 'wllama', library: 'wllama', backends: ['wasm', 'webgpu'], shortOnly: true },
} satisfies Record<string, Contender>;

export type EngineName = keyof typeof KNOWN;
export const ENGINES: Record<EngineName, Contender> = KNOWN;
export const PEER_NAMES = (Object.keys(ENGINES) as EngineName[]).filter((name) => name !== 'webgemm');

/** Files in the folder of the models. */
export const GGUF_FILE = 'llm/model.gguf';
export const onnxFileOf = (name: EngineName) => `llm/${name}.onnx` as const;
export const weightsFileOf = <Path extends string>(graph: Path) => `${graph}.weights` as const;

/** The last wllama whose wasm has llama.cpp's SIMD dot products, and the latest, which has WebGPU. */
export const WLLAMA_VERSIONS: Record<Backend, string> = { wasm: '2.3.1', webgpu: '3.13.0' };

export function argmax(scores: Float32Array): number {
  let best = 0;
  for (let i = 1; i < scores.length; i++) if (scores[i]! > scores[best]!) best = i;
  return best;
}

/** An engine from `advance`, which puts tokens at a position, forgets all after them, and gives the next token. */
export function stepwise(
  description: string,
  advance: (tokens: number[], position: number) => Promise<number>,
): Engine {
  async function run(first: number[], position: number, count: number): Promise<Reply> {
    const output: number[] = [];
    const ms = await clock(async () => {
      output.push(await advance(first, position));
      while (output.length < count) output.push(await advance(output.slice(-1), position + output.length));
    });
    return { ms, output };
  }
  return {
    description,
    prefill: ({ tokens }) => run(tokens, 0, 1),
    decode: ({ tokens }, count) => run(tokens.slice(-1), tokens.length - 1, count),
  };
}
