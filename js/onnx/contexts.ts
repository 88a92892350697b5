// The contexts that sessions share: one for each back end, made when it is first needed, and never disposed of.
import { env } from 'onnxruntime-common';
import { type Context, type ContextOptions, createContext } from 'webgemm';
import * as check from '../check.js';

export type Backend = Context['backend'];
type Choice = Backend | 'auto';

const shared = new Map<Choice, Promise<Context>>();
let device: GPUDevice | undefined;

/** That of the shared WebGPU context, while there is one. */
export const startedDevice = (): GPUDevice | undefined => device;

function optionsFromEnv(backend: Choice): ContextOptions {
  const { numThreads, simd } = env.wasm;
  const { powerPreference, adapter, forceFallbackAdapter } = env.webgpu;
  if (backend !== 'wasm') {
    const reason = 'webgemm picks its own adapter';
    check.absent('env.webgpu.adapter', adapter ?? undefined, reason);
    check.absent('env.webgpu.forceFallbackAdapter', forceFallbackAdapter || undefined, reason);
  }
  return {
    backend,
    threads: numThreads || undefined,
    simd: simd === false ? 'none' : simd === 'fixed' ? 'simd128' : undefined,
    gpu: { powerPreference },
  };
}

/** One that fails to start, or is lost, is made anew for the next session. */
function remember(choice: Choice, opening: Promise<Context>): Promise<Context> {
  shared.set(choice, opening);
  const forget = () => {
    if (shared.get(choice) !== opening) return;
    shared.delete(choice);
    if (choice === 'webgpu') device = undefined;
  };
  const watch = (ctx: Context) => {
    if (choice === 'webgpu') device = ctx.gpuDevice;
    return ctx.lost;
  };
  opening.then(watch).then(forget, forget);
  return opening;
}

/** 'auto' comes to one of the two back ends. It shares that one's context, so that tensors can pass between sessions. */
async function openAuto(): Promise<Context> {
  const ctx = await createContext(optionsFromEnv('auto'));
  const earlier = shared.has(ctx.backend) && (await shared.get(ctx.backend)!.catch(() => undefined));
  if (!earlier) return remember(ctx.backend, Promise.resolve(ctx));
  ctx.dispose();
  return earlier;
}

async function contextOf(choice: Choice): Promise<Context> {
  return shared.get(choice) ?? remember(choice, choice === 'auto' ? openAuto() : createContext(optionsFromEnv(choice)));
}

/** That of the first back end that this host has. With none given, it is the faster that works. */
export async function sharedContext([first, ...others]: readonly Backend[]): Promise<Context> {
  try {
    return await contextOf(first ?? 'auto');
  } catch (error) {
    const isMistakeOfApp = (error as { code?: string }).code === 'invalid-argument';
    if (others.length === 0 || isMistakeOfApp) throw error;
    return sharedContext(others);
  }
}
