// Runs MiniLM as examples/minilm.ts writes it by hand.
import { createContext } from 'webgemm';
import { loadMiniLM } from '../../../examples/minilm.ts';
import { describeContext, readAndDispose } from '../../libraries/webgemm.ts';
import { WEIGHTS_FILE, type Open } from './entrant.ts';

export const open: Open = async ({ backend, threads, readModel }, { inputs }) => {
  const file = await readModel!(WEIGHTS_FILE);
  const ctx = await createContext(backend === 'wasm' ? { backend, threads } : { backend });
  const model = loadMiniLM(ctx, file);
  const { data, dims } = inputs['input_ids']!;
  const [count, length] = dims as [number, number];
  const unpadded = (row: number) => [...data.subarray(row * length, (row + 1) * length)].map(Number).filter(Boolean);
  const batch = Array.from({ length: count }, (_, row) => unpadded(row));
  await model.prepare(batch);
  const call = async () => [(await readAndDispose(model.embed(batch))) as Float32Array];
  return { call, description: describeContext(ctx) };
};
