/// <reference lib="esnext.disposable" preserve="true" />
// The public types of 'webgemm/llm'.
import type { WeightsSource } from 'webgemm';
import type { Source } from '../sources/types.js';

export type { Source };

/** A Hugging Face folder of config, tokenizer and safetensors. With `bits`, its matrices are quantized as they load. */
export interface Folder {
  folder: string | URL;
  bits?: 4 | 8;
}

export interface ReadOptions {
  /** In a browser, keep what was fetched for the next visit. Off by default. */
  cache?: boolean;
  /** If it aborts, the download stops, and whatever waits for it rejects with the signal's reason. */
  signal?: AbortSignal;
  /** `totalBytes` is undefined while it is not known. */
  onProgress?: (loadedBytes: number, totalBytes: number | undefined) => void;
}

export interface LoadOptions extends ReadOptions {
  /** 4,096 by default, or less if the model's own is, or if the context's limit on a tensor calls for it. */
  contextLength?: number;
}

/** A value of a GGUF file's metadata. A 64-bit integer is a bigint only if a number cannot hold it. */
export type GgufValue = number | bigint | boolean | string | readonly GgufValue[];

/** The types that `ctx.weights` takes as the format 'gguf'. */
export type WeightsType = Extract<WeightsSource, { format: 'gguf' }>['type'];

/** Later releases may add types. */
export type GgufType =
  | WeightsType
  | ('IQ1_S' | 'IQ1_M' | 'IQ2_XXS' | 'IQ2_XS' | 'IQ2_S' | 'IQ3_XXS' | 'IQ3_S' | 'TQ1_0' | 'TQ2_0' | 'Q1_0' | 'NVFP4')
  | ('I8' | 'I16' | 'I32' | 'I64' | 'F64');

/** Later releases may add types. */
export type SafetensorsType =
  | ('F64' | 'F32' | 'F16' | 'BF16' | 'F8_E5M2' | 'F8_E4M3' | 'F8_E8M0')
  | ('I64' | 'I32' | 'I16' | 'I8' | 'U64' | 'U32' | 'U16' | 'U8' | 'BOOL');

export interface TensorInfo<Type extends string = string> {
  readonly name: string;
  readonly type: Type;
  /** The outermost extent first, in both formats: a linear layer is [outputs, inputs]. */
  readonly shape: readonly number[];
  /** From the start of the file. */
  readonly byteOffset: number;
  readonly byteLength: number;
}

export interface StoredTensor<Type extends string = string> extends TensorInfo<Type> {
  /** Its bytes as the file has them, in a buffer of their own that belongs to the caller. */
  readonly data: Uint8Array<ArrayBuffer>;
}

/** An open file whose header was read and checked. */
export interface TensorFile<Value, Type extends string> extends Disposable {
  readonly metadata: ReadonlyMap<string, Value>;
  /** In the order of their bytes. */
  readonly tensors: readonly TensorInfo<Type>[];
  /** The tensors that `filter` accepts, or all, as they arrive. It works once, and the end of the loop closes the file. */
  read(filter?: (tensor: TensorInfo<Type>) => boolean): AsyncIterable<StoredTensor<Type>>;
  /** Stops the download. Safe twice. */
  dispose(): void;
}

export interface GenerateOptions {
  /** By default it goes on until an end token or a full context. */
  maxTokens?: number;
  /** 0 is greedy. The defaults are 0.8, with `topK` 40, `topP` 0.95, no `minP` and no penalty. */
  temperature?: number;
  topK?: number;
  topP?: number;
  minP?: number;
  repetitionPenalty?: number;
  /** The same seed repeats the text, on the same context and from the same state of the cache. */
  seed?: number;
  /** Ends before the first of these, which is left out. */
  stop?: readonly string[];
  signal?: AbortSignal;
}

/** Pieces of text, each of whole characters. Leaving the loop stops the work. */
export interface Generation extends AsyncIterable<string> {
  /**
   * `promptTokens` is known at once, `tokens` grows with the reply, and all is complete once the loop has ended.
   * `reusedTokens` are those of the prompt that the cache already held.
   */
  readonly summary: {
    tokens: number[];
    promptTokens: number;
    reusedTokens: number;
    reason?: 'end' | 'stop' | 'max-tokens' | 'context-full';
  };
}

export interface LanguageModel extends Disposable {
  readonly info: { architecture: string; contextLength: number; vocabularySize: number };
  /** Adds no special token, and reads none out of the text. */
  tokenize(text: string): number[];
  detokenize(tokens: readonly number[]): string;
  /** Through the model's own template. A message's text stays text, even where it spells a special token. */
  chat(messages: readonly { role: string; content: string }[], options?: GenerateOptions): Generation;
  /** A string gets the model's first token before it, if the model asks for one. Tokens are taken as they are. */
  generate(prompt: string | readonly number[], options?: GenerateOptions): Generation;
  /** The scores of the token after `tokens`. */
  logits(tokens: readonly number[]): Promise<Float32Array>;
  dispose(): void;
}
