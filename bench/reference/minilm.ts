// MiniLM on one sequence, by plain loops in f64, to check both libraries against.
import { openSafetensors } from '../../examples/safetensors.ts';
import { gelu, layerNorm, softmax, sumOver } from './math.ts';
import { EMBEDDING_WIDTH, MINILM_LAYERS } from '../workloads/workloads.ts';

const HEAD_WIDTH = 32;

/** One vector a token. */
type States = number[][];

function dot(left: number[], right: Float32Array, offset: number): number {
  let total = 0;
  for (let i = 0; i < left.length; i++) total += left[i]! * right[offset + i]!;
  return total;
}

function attend(queries: States, keys: States, values: States): States {
  return queries.map((query) => {
    const shares = Array.from({ length: EMBEDDING_WIDTH / HEAD_WIDTH }, (_, head) => {
      const start = head * HEAD_WIDTH;
      const score = (key: number[]) => sumOver(HEAD_WIDTH, (i) => query[start + i]! * key[start + i]!);
      return softmax(keys.map((key) => score(key) / Math.sqrt(HEAD_WIDTH)));
    });
    return query.map((_, i) => sumOver(values.length, (t) => shares[Math.floor(i / HEAD_WIDTH)]![t]! * values[t]![i]!));
  });
}

/** The mean of the last hidden state. */
export function referenceEmbedding(safetensors: ArrayBuffer, ids: number[]): number[] {
  const parameter = openSafetensors(safetensors);
  const pair = (name: string) => [parameter(`${name}.weight`).data, parameter(`${name}.bias`).data] as const;
  const norm = (name: string, x: States) => x.map((row) => layerNorm(row, ...pair(`${name}.LayerNorm`), 1e-12));
  const linear = (name: string, x: States) => {
    const [weight, bias] = pair(name);
    return x.map((row) => Array.from(bias, (offset, j) => offset + dot(row, weight, j * row.length)));
  };
  const plus = (x: States, y: States) => x.map((row, t) => row.map((value, i) => value + y[t]![i]!));
  const lookUp = (table: string, index: (position: number) => number) => {
    const { data } = parameter(`embeddings.${table}_embeddings.weight`);
    return ids.map((_, t) => Array.from(data.subarray(index(t) * EMBEDDING_WIDTH, (index(t) + 1) * EMBEDDING_WIDTH)));
  };

  const tables = [lookUp('word', (t) => ids[t]!), lookUp('position', (t) => t), lookUp('token_type', () => 0)];
  let x = norm('embeddings', tables.reduce(plus));
  for (let index = 0; index < MINILM_LAYERS; index++) {
    const layer = `encoder.layer.${index}`;
    const addAndNorm = (name: string, y: States) => norm(name, plus(x, linear(`${name}.dense`, y)));
    const part = (name: string) => linear(`${layer}.attention.self.${name}`, x);
    x = addAndNorm(`${layer}.attention.output`, attend(part('query'), part('key'), part('value')));
    const expanded = linear(`${layer}.intermediate.dense`, x).map((row) => row.map(gelu));
    x = addAndNorm(`${layer}.output`, expanded);
  }
  return x[0]!.map((_, i) => sumOver(ids.length, (t) => x[t]![i]!) / ids.length);
}
