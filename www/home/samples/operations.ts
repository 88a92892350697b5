// The first page shows the rest of this file, and runs it on each back end.
import { createContext, matmul, sum } from 'webgemm';

export async function run(backend: 'webgpu' | 'wasm') {
  const ctx = await createContext({ backend });
  const a = ctx.tensor([1, 2, 3, 4], [2, 2]);
  const b = ctx.tensor([5, 6, 7, 8], [2, 2]);
  const product = matmul(a, b);
  const sums = sum(product, { axis: 1 });
  const results = [await product.array(), await sums.array()];
  ctx.dispose();
  return results;
}
