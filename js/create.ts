// createContext: checks the options, and picks a back end.
import { folderUrl } from './assets.js';
import * as check from './check.js';
import { makeContext } from './context.js';
import { WebGemmError } from './error.js';
import { transpose } from './ops/layout.js';
import { matmul } from './ops/products.js';
import { sum } from './ops/reductions.js';
import { reasonOf, within } from './platform.js';
import type { Context, ContextOptions } from './types.js';
import { openWasm } from './wasm.js';
import { openWebGpu } from './webgpu.js';

const MAX_THREADS = 64;
const SELF_CHECK_DEADLINE_MS = 10_000;

function assetsFolder(name: string, value: unknown): URL {
  try {
    if (typeof value === 'string' || value instanceof URL) return folderUrl(value);
  } catch {
    // It is refused below, as any other value is.
  }
  throw check.invalid(name, value, 'the URL of a folder');
}

/** The sum of x @ xᵀ, where x is 1 to 82 in rows of two. It reads past the ends of buffers, and takes subgroups. */
const SELF_CHECK_SUM = 1681 ** 2 + 1722 ** 2;

async function selfCheck(context: Context): Promise<void> {
  const [reading] = context.scope(() => {
    const x = context.tensor(
      new Float32Array(82).map((_, i) => i + 1),
      [41, 2],
    );
    return [sum(matmul(x, transpose(x))).item()] as const;
  });
  const result = await within(SELF_CHECK_DEADLINE_MS, 'the self-check', reading);
  if (result !== SELF_CHECK_SUM) {
    throw new Error(`the GPU failed its self-check: it computed ${result} for ${SELF_CHECK_SUM}`);
  }
}

/** Starts the fastest back end that works here. `info.notes` says why anything faster was passed over. */
export async function createContext(options?: ContextOptions): Promise<Context> {
  const given = check.options(options, ['backend', 'threads', 'simd', 'gpu', 'assets', 'tuning']);
  const backend = check.optional(check.oneOf('auto', 'webgpu', 'wasm'), 'backend', given.backend) ?? 'auto';
  const threads = check.optional(check.integer, 'threads', given.threads);
  if (threads !== undefined && (threads < 1 || threads > MAX_THREADS)) {
    throw check.invalid('threads', threads, `from 1 to ${MAX_THREADS}`);
  }
  const simd = check.optional(check.oneOf('relaxed', 'simd128', 'none'), 'simd', given.simd);
  const assets = check.optional(assetsFolder, 'assets', given.assets);
  const gpu = check.options(given.gpu, ['powerPreference', 'baseline'], 'gpu');
  const powerPreference = check.optional(
    check.oneOf('low-power', 'high-performance'),
    'gpu.powerPreference',
    gpu.powerPreference,
  );
  const baseline = check.optional(check.boolean, 'gpu.baseline', gpu.baseline) ?? false;

  const notes: string[] = [];
  if (backend !== 'wasm') {
    let context: Context | undefined;
    try {
      const gpuNotes: string[] = [];
      const runtime = await openWebGpu({ required: backend === 'webgpu', powerPreference, baseline, assets }, gpuNotes);
      context = makeContext(runtime, gpuNotes, given.tuning);
      if (backend === 'auto') await selfCheck(context);
      return context;
    } catch (cause) {
      context?.dispose();
      if (backend === 'webgpu') {
        if (cause instanceof WebGemmError && cause.code === 'load-failed') throw cause;
        throw new WebGemmError('unavailable', `backend is 'webgpu', but ${reasonOf(cause)}`, { cause });
      }
      notes.push(
        `WebGPU is not used, since ${reasonOf(cause)}. It needs a current browser with hardware acceleration on, and https or localhost.`,
      );
    }
  }
  return makeContext(await openWasm({ threads, simd, assets }, notes), notes, given.tuning);
}
