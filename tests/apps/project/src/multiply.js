// The app's one use of the library.
import { createContext, matmul, sum } from 'webgemm';

export async function multiply(options) {
  const ctx = await createContext(options);
  try {
    // Large enough for the workers, or small enough for a software GPU.
    const n = ctx.backend === 'wasm' ? 256 : 4;
    const ones = ctx.full([n, n], 1);
    return { backend: ctx.backend, ...ctx.info, n, total: await sum(matmul(ones, ones)).item() };
  } finally {
    ctx.dispose();
  }
}
