// A model of the llama architecture, as the writers of its files take it.
import type { Matrix } from './blocks.ts';

export interface Shape {
  layers: number;
  width: number;
  hidden: number;
  heads: number;
  kvHeads: number;
  vocabulary: number;
  /** The scores have a matrix of their own, and do not use the embeddings. */
  untied?: true;
}

/** Every model here has these. */
export const ROPE_BASE = 100_000;
export const EPSILON = 1e-5;

/** A value of GGUF's metadata. A bare number is written as u32. */
export type Field = string | boolean | number | { f32: number } | string[] | Int32Array | Float32Array;

export type Part = 'attn_q' | 'attn_k' | 'attn_v' | 'attn_output' | 'ffn_gate' | 'ffn_up' | 'ffn_down';

export interface Llama {
  shape: Shape;
  /** By its GGUF name, without '.weight'. Rope pairs the two halves of a head, as in Hugging Face's files. */
  matrix(name: string, n: number, k: number): Matrix;
  /** The scales of a norm. */
  gains(name: string): Float32Array;
  /** GGUF's fields under 'tokenizer.ggml.'. */
  tokenizer: Record<string, Field>;
  /** The tokens of a prompt that the model goes on from without ending. */
  prompt(length: number): number[];
  /** For the peers that take and give only text. */
  textOf(tokens: number[]): string;
  tokensOf(text: string): number[];
}

export const headSize = ({ width, heads }: Shape) => width / heads;

/** The rows and columns of each matrix of a layer. */
export function partSizes(shape: Shape): Record<Part, [n: number, k: number]> {
  const { width, hidden } = shape;
  const keys = shape.kvHeads * headSize(shape);
  return {
    attn_q: [width, width],
    attn_k: [keys, width],
    attn_v: [keys, width],
    attn_output: [width, width],
    ffn_gate: [hidden, width],
    ffn_up: [hidden, width],
    ffn_down: [width, hidden],
  };
}
