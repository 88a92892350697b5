/// <reference lib="esnext.disposable" preserve="true" />
// The public types of 'webgemm/llm'.

/** Bytes that may be far away, and too many to hold at once. A string or URL is fetched; under Node it may be a path. */
export type Source = string | URL | Blob | Response | ReadableStream<Uint8Array> | ArrayBuffer | Uint8Array;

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
  /** 4,096 by default, or the model's own if that is less. */
  contextLength?: number;
}

/** A value of a GGUF file's metadata. A 64-bit integer is a bigint only if a number cannot hold it. */
export type GgufValue = number | bigint | boolean | string | readonly GgufValue[];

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
  /** Complete once the loop has ended. `reusedTokens` are those of the prompt that the cache already held. */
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
