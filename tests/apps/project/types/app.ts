// Uses the declarations as an app would. The errors that it expects show that nothing is `any`.
import { createContext, matmul, topK, WebGemmError, type Context, type ErrorCode, type Tensor } from 'webgemm';

export async function best(ctx: Context, query: Tensor): Promise<Int32Array> {
  using weights = ctx.weights({ format: 'dense', layout: 'nk', k: 2, n: 2, data: new Float32Array(4) });
  using indices = ctx.scope(() => topK(matmul(query, weights, { activation: 'gelu' }), 1).indices);
  return await indices.data('i32');
}

export const codeOf = (error: unknown): ErrorCode | undefined =>
  error instanceof WebGemmError ? error.code : undefined;

const ctx = await createContext({ backend: 'wasm', assets: new URL('./files/', import.meta.url) });
const x = ctx.tensor([[1, 2]]);
ctx.fromImage({ data: new Uint8Array(4), width: 1, height: 1 }, { size: [2, 2] });
// @ts-expect-error: a picture is not its address.
ctx.fromImage('cat.png');
// @ts-expect-error: there is no such back end.
await createContext({ backend: 'webgl' });
// @ts-expect-error: there is no such option.
matmul(x, x, { transpose: true });
// @ts-expect-error: a scope cannot span an await.
ctx.scope(async () => x);
