// The rows of `--llm`, and what is found on each.
import type { Backend } from '../libraries/library.ts';
import type { EngineName } from './engines/engine.ts';

export interface LlmRow {
  id: string;
  kind: 'cold' | 'prefill' | 'decode';
  /** The prompt's tokens. */
  length: number;
  /** The tokens that its time is for. */
  tokens: number;
}

export const COLD: LlmRow = { id: 'cold start', kind: 'cold', length: 32, tokens: 1 };
export const DEPTHS = { near: 128, far: 2048 };
const SIZES: Record<Backend, { prompt: number; reply: number }> = {
  wasm: { prompt: 128, reply: 32 },
  webgpu: { prompt: 512, reply: 128 },
};

export function llmRows(backend: Backend, only?: RegExp): LlmRow[] {
  const { prompt, reply } = SIZES[backend];
  const decode = (length: number): LlmRow => ({ id: `decode at ${length}`, kind: 'decode', length, tokens: reply });
  const prefill: LlmRow = { id: `prefill of ${prompt}`, kind: 'prefill', length: prompt, tokens: prompt };
  return [COLD, prefill, ...Object.values(DEPTHS).map(decode)].filter(({ id }) => only?.test(id) ?? true);
}

export type Entrant = EngineName | 'native';

export interface Timing {
  ms: number;
  samples: number[];
  /** Of its first tokens: how many were checked, how many webgemm would have chosen too, and their mean shortfall. */
  agreement: { checked: number; same: number; shortfall: number };
  /** On a GPU, for each token of a reply. */
  dispatches?: number;
}

export type LlmOutcome = Timing | { failure: string; disagrees?: true };

export interface LlmResult {
  model: string;
  row: LlmRow;
  outcomes: Partial<Record<Entrant, LlmOutcome>>;
}

export interface LlmRun {
  backend: Backend;
  threads?: number;
  hardware: string;
  command: string;
  libraries: Partial<Record<Entrant, string>>;
  results: LlmResult[];
}
