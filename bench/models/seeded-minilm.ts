// MiniLM in f32 with its real shapes and seeded weights, made in memory, so that a page downloads no model.
import type { Parameter } from '../../examples/safetensors.ts';
import type { Environment } from '../libraries/library.ts';
import { randomFloats, seededRandom } from '../workloads/random.ts';
import { EMBEDDING_WIDTH as WIDTH, MINILM_LAYERS } from '../workloads/workloads.ts';
import { encodeSafetensors } from './safetensors.ts';

const TABLE_ROWS = { word: 30_522, position: 512, token_type: 2 };

function seededParameters(): [name: string, Parameter][] {
  const random = seededRandom(1);
  const parameters: [string, Parameter][] = [];
  const draw = (name: string, shape: [number, number?], bound: number, mean = 0) => {
    const data = randomFloats(shape[0] * (shape[1] ?? 1), bound, random);
    parameters.push([name, { shape: shape as number[], data: mean ? data.map((value) => mean + value) : data }]);
  };
  const norm = (name: string) => {
    draw(`${name}.LayerNorm.weight`, [WIDTH], 0.1, 1);
    draw(`${name}.LayerNorm.bias`, [WIDTH], 0.1);
  };
  const linear = (name: string, outputs: number, inputs: number) => {
    // This keeps the variance of its input, so that every layer shows in the checked result.
    draw(`${name}.weight`, [outputs, inputs], Math.sqrt(3 / inputs));
    draw(`${name}.bias`, [outputs], 0.1);
  };

  for (const [table, rows] of Object.entries(TABLE_ROWS))
    draw(`embeddings.${table}_embeddings.weight`, [rows, WIDTH], 1);
  norm('embeddings');
  for (let index = 0; index < MINILM_LAYERS; index++) {
    const layer = `encoder.layer.${index}`;
    for (const part of ['self.query', 'self.key', 'self.value', 'output.dense'])
      linear(`${layer}.attention.${part}`, WIDTH, WIDTH);
    norm(`${layer}.attention.output`);
    linear(`${layer}.intermediate.dense`, 4 * WIDTH, WIDTH);
    linear(`${layer}.output.dense`, WIDTH, 4 * WIDTH);
    norm(`${layer}.output`);
  }
  return parameters;
}

/** It brings the ONNX encoder with it, which only onnxruntime-web needs. */
export const importGraphWriter = () => import('./minilm-graph.ts');

/** Makes the weights when they are first read. The graph is as large, and is not kept. */
export function seededModelReader(): NonNullable<Environment['readModel']> {
  let safetensors: ArrayBuffer | undefined;
  return async (file) => {
    safetensors ??= encodeSafetensors(seededParameters()).buffer;
    if (file === 'minilm.safetensors') return safetensors;
    if (file !== 'minilm.onnx') throw new Error(`The seeded model has no ${file}`);
    // Under Node, the encoder's bytes may be a view of a larger buffer.
    return new Uint8Array((await importGraphWriter()).miniLmGraph(safetensors)).buffer;
  };
}
