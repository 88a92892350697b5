// createContext: checks the options, and picks a back end.
import { folderUrl } from './assets.js';
import * as check from './check.js';
import { makeContext } from './context.js';
import { WebGemmError } from './error.js';
import { reasonOf } from './platform.js';
import type { Context, ContextOptions, Tuning } from './types.js';
import { openWasm } from './wasm/open.js';
import { openWebGpu } from './webgpu/open.js';

const MAX_THREADS = 64;

function assetsFolder(name: string, value: unknown): URL {
  try {
    if (typeof value === 'string' || value instanceof URL) return folderUrl(value);
  } catch {
    // It is refused below, as any other value is.
  }
  throw check.invalid(name, value, 'the URL of a folder');
}

/** wasm-bindgen's glue needs these for every string, and would fail only at the first. */
function requireTextCodecs(): void {
  const missing = ['TextDecoder', 'TextEncoder'].find((name) => !(name in globalThis));
  if (!missing) return;
  const advice = "Browsers and Node have it, but Jest's jsdom does not: define it, or test in the 'node' environment.";
  throw new WebGemmError('load-failed', `could not start, since ${missing} is not defined. ${advice}`);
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

  requireTextCodecs();
  const notes: string[] = [];
  if (backend !== 'wasm') {
    try {
      const [gpuNotes, tunedDevice] = [[] as string[], (Object(given.tuning) as Tuning).device];
      const required = backend === 'webgpu';
      const runtime = await openWebGpu({ required, powerPreference, baseline, assets, tunedDevice }, gpuNotes);
      return makeContext(runtime, gpuNotes, given.tuning);
    } catch (cause) {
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
