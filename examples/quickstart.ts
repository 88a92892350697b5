import { createContext, matmul, mean } from 'webgemm';

const ctx = await createContext(); // WebGPU if there is one, else wasm
const a = ctx.full([1024, 1024], 0.5);
const run = () => ctx.scope(() => mean(matmul(a, a))).item();
await run(); // the first call compiles the kernels
const start = performance.now();
const result = await run();
const gflops = (2 * 1024 ** 3) / (performance.now() - start) / 1e6;
console.log(`mean ${result} on ${ctx.backend}, at ${gflops.toFixed(0)} GFLOP/s`);
