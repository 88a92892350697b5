import { createContext, matmul, mean } from 'webgemm';

const ctx = await createContext(); // WebGPU if there is one, else wasm
const a = ctx.full([1024, 1024], 0.5);
const run = () => ctx.scope(() => mean(matmul(a, a))).item();
await run(); // the first call compiles the kernels
const [start, result, end] = [performance.now(), await run(), performance.now()];
console.log(`mean ${result} on ${ctx.backend}, at ${Math.round((2 * 1024 ** 3) / (end - start) / 1e6)} GFLOP/s`);
