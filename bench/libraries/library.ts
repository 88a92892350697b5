// What the benchmark needs of a library, and the libraries that it knows.
import type { Operand } from '../workloads/operands.ts';
import type { Workload } from '../workloads/workloads.ts';

export type Backend = 'wasm' | 'webgpu';
/** What a product with quantized weights computes in. */
export type Activations = 'int8' | 'f32';
export type ModelFile =
  | `${'llm' | 'onnx'}/${string}`
  | 'minilm.safetensors'
  | 'minilm.onnx'
  | 'minilm-8bit.onnx'
  | `minilm-nbits-${Activations}.onnx`;

export interface Environment {
  backend: Backend;
  /** How many threads compute on wasm. */
  threads: number;
  /** The URL, ending in a slash, under which PEER_FILES lie. */
  modules: string;
  /** Only the rows of whole models need it. */
  readModel?(file: ModelFile): Promise<ArrayBuffer>;
  /** The URL, ending in a slash, of the folder that it reads. Only language models need it. */
  models?: string;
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
  version: string;
  /** The version, and what the library chose to run on. */
  description: string;
  /** The names of settings of which none is best on every device. The row is timed with each, and the best counts. */
  settings?(workload: Workload): string[];
  /** Undefined if the library lacks the operation. */
  prepare(workload: Workload, operands: Operand[]): Promise<Job | undefined>;
  /** Resolves when every call issued is done. */
  sync(): Promise<unknown>;
  /** These are webgemm's alone. */
  tune?(options?: { signal?: AbortSignal; onProgress?: (done: number, total: number) => void }): Promise<unknown>;
  /** The kernel variants of each family, and a way to make a family use one. */
  variants?(): Record<string, string[]>;
  force?(family: string, variant: string): void;
  /** The kernels that `calls` run, in order. */
  kernelsOf?(calls: () => unknown): Promise<string[]>;
  reservedBytes?(): number;
  close?(): void;
}

export const LIBRARY_TITLES = {
  webgemm: 'webgemm',
  onnxruntime: 'onnxruntime-web',
  tfjs: 'TensorFlow.js',
  jax: 'jax-js',
};
export type LibraryName = keyof typeof LIBRARY_TITLES;
export const LIBRARY_NAMES = Object.keys(LIBRARY_TITLES) as LibraryName[];

const ortFiles = (entry: string, build: string) =>
  [`ort.${entry}.min.mjs`, `ort-wasm-simd-threaded${build}.mjs`, `ort-wasm-simd-threaded${build}.wasm`].map(
    (file) => `onnxruntime-web/dist/${file}`,
  );

/** The builds of onnxruntime-web, each with its entry first. It waits for a GPU through JSPI, or else Asyncify. */
export const ORT_BUILDS = {
  wasm: ortFiles('wasm', ''),
  jspi: ortFiles('jspi', '.jspi'),
  asyncify: ortFiles('webgpu', '.asyncify'),
};

export function ortBuildFor(backend: Backend): keyof typeof ORT_BUILDS {
  if (backend === 'wasm') return 'wasm';
  return 'Suspending' in WebAssembly ? 'jspi' : 'asyncify';
}

/** The files of node_modules that the peers fetch as they start, and that no bundle holds. */
export const PEER_FILES: Record<Backend, string[]> = {
  wasm: [
    ...ORT_BUILDS.wasm,
    '@tensorflow/tfjs-backend-wasm/dist/tfjs-backend-wasm.wasm',
    '@tensorflow/tfjs-backend-wasm/dist/tfjs-backend-wasm-simd.wasm',
    '@tensorflow/tfjs-backend-wasm/dist/tfjs-backend-wasm-threaded-simd.wasm',
  ],
  webgpu: [...ORT_BUILDS.jspi, ...ORT_BUILDS.asyncify],
};

/** Runs `body` while the browser reports `cores` cores, for the peers that size their pools by nothing else. */
export async function withCoreCount<T>(cores: number, body: () => Promise<T>): Promise<T> {
  Object.defineProperty(navigator, 'hardwareConcurrency', { value: cores, configurable: true });
  try {
    return await body();
  } finally {
    Reflect.deleteProperty(navigator, 'hardwareConcurrency');
  }
}
