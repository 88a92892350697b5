// What the benchmark needs of a library, and the libraries that it knows. Each one loads only when it is opened.
import type { Operand } from '../operands.ts';
import type { Workload } from '../workloads.ts';

export type Backend = 'wasm' | 'webgpu';
export type ModelFile = 'minilm.safetensors' | 'minilm.onnx' | 'minilm-8bit.onnx';

export interface Environment {
  backend: Backend;
  /** How many threads compute on wasm. */
  threads: number;
  /** The URL, ending in a slash, under which PEER_FILES lie. */
  modules: string;
  /** Only the rows of whole models need it. */
  readModel?(file: ModelFile): Promise<ArrayBuffer>;
  /** A stored tuning, which webgemm must adopt. */
  tuning?: Record<string, unknown>;
}

/** One row, with its inputs resident. */
export interface Job {
  /** Issues one call, and disposes of its result at once. */
  run(): void | Promise<unknown>;
  /** Makes one call and reads its result: row-major, channels first, and the indices for top-k. */
  read(): Promise<ArrayLike<number | bigint>>;
  dispose(): void | Promise<void>;
}

export interface Library {
  /** The version, and what the library chose to run on. */
  description: string;
  /** Undefined if the library lacks the operation. */
  prepare(workload: Workload, operands: Operand[]): Promise<Job | undefined>;
  /** Resolves when every call issued is done. */
  sync(): Promise<unknown>;
  /** These are webgemm's alone. */
  tune?(options?: { signal?: AbortSignal; onProgress?: (done: number, total: number) => void }): Promise<unknown>;
  /** The kernel variants of each family, and a way to make a family use one. */
  variants?(): Record<string, string[]>;
  force?(family: string, variant: string): void;
  reservedBytes?(): number;
  close?(): void;
}

const ADAPTERS = {
  webgemm: () => import('./webgemm.ts'),
  onnxruntime: () => import('./onnxruntime.ts'),
  tfjs: () => import('./tfjs.ts'),
  // It sizes its pool as it is imported.
  jax: ({ threads }: Environment) => withCoreCount(threads, () => import('./jax.ts')),
};

export type LibraryName = keyof typeof ADAPTERS;
export const LIBRARY_NAMES = Object.keys(ADAPTERS) as LibraryName[];
export const LIBRARY_TITLES: Record<LibraryName, string> = {
  webgemm: 'webgemm',
  onnxruntime: 'onnxruntime-web',
  tfjs: 'TensorFlow.js',
  jax: 'jax-js',
};

/** The files of node_modules that the peers fetch as they start, and that no bundle holds. */
export const PEER_FILES: Record<Backend, string[]> = {
  wasm: [
    'onnxruntime-web/dist/ort.wasm.min.mjs',
    'onnxruntime-web/dist/ort-wasm-simd-threaded.mjs',
    'onnxruntime-web/dist/ort-wasm-simd-threaded.wasm',
    '@tensorflow/tfjs-backend-wasm/dist/tfjs-backend-wasm.wasm',
    '@tensorflow/tfjs-backend-wasm/dist/tfjs-backend-wasm-simd.wasm',
    '@tensorflow/tfjs-backend-wasm/dist/tfjs-backend-wasm-threaded-simd.wasm',
  ],
  webgpu: [
    'onnxruntime-web/dist/ort.webgpu.min.mjs',
    'onnxruntime-web/dist/ort-wasm-simd-threaded.asyncify.mjs',
    'onnxruntime-web/dist/ort-wasm-simd-threaded.asyncify.wasm',
  ],
};

/** A peer's thread count is global and set once, so a page can open it for one count only. */
export async function openLibrary(name: LibraryName, environment: Environment): Promise<Library> {
  return (await ADAPTERS[name](environment)).open(environment);
}

/** Runs `body` while the browser reports `cores` cores, for the peers that size their pools by nothing else. */
export async function withCoreCount<T>(cores: number, body: () => Promise<T>): Promise<T> {
  Object.defineProperty(navigator, 'hardwareConcurrency', { value: cores, configurable: true });
  try {
    return await body();
  } finally {
    Reflect.deleteProperty(navigator, 'hardwareConcurrency');
  }
}
