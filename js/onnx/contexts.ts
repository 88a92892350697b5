// The contexts that sessions share, one for each back end, set up by onnxruntime-web's `env`.
import { env } from 'onnxruntime-common';
import { type Context, createContext } from 'webgemm';
import type { Backend } from './options.js';

const shared = new Map<Backend | 'auto', Promise<Context>>();

async function open(backend: Backend | 'auto'): Promise<Context> {
  const { numThreads, simd } = env.wasm;
  const ctx = await createContext({
    backend,
    threads: numThreads || undefined,
    simd: simd === false ? 'none' : simd === 'fixed' ? 'simd128' : undefined,
    gpu: { powerPreference: env.webgpu.powerPreference },
  });
  const earlier = backend === 'auto' && (await shared.get(ctx.backend)?.catch(() => undefined));
  if (earlier) {
    ctx.dispose();
    return earlier;
  }
  if (backend === 'auto') remember(ctx.backend, Promise.resolve(ctx));
  // Apps make their GPU-resident inputs with it.
  if (ctx.gpuDevice) env.webgpu.device = ctx.gpuDevice as never;
  return ctx;
}

/** One that fails to start, or is lost, is made anew for the next session. */
function remember(backend: Backend | 'auto', opening: Promise<Context>): Promise<Context> {
  const forget = () => shared.get(backend) === opening && shared.delete(backend);
  shared.set(backend, opening);
  opening.then((ctx) => ctx.lost).then(forget, forget);
  return opening;
}

const contextOf = (backend: Backend | 'auto'): Promise<Context> =>
  shared.get(backend) ?? remember(backend, open(backend));

/** That of the first back end that starts. */
export function sharedContext([first, ...others]: readonly Backend[]): Promise<Context> {
  const opening = contextOf(first ?? 'auto');
  return others.length > 0 ? opening.catch(() => sharedContext(others)) : opening;
}
