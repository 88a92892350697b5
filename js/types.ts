/// <reference lib="esnext.disposable" preserve="true" />
// The public types. They compile with or without the DOM's types, WebGPU's and Float16Array.
import type { WebGemmError } from './error.js';

declare global {
  interface GPUDevice {}
  interface GPUBuffer {}
}

/** `Float16Array`, where the app's TypeScript library has it. */
export type F16Array = typeof globalThis extends { Float16Array: { prototype: infer T } } ? T : never;

/** f16 values, or their bits. */
export type Halves = F16Array | Uint16Array;

/** The instances of one of the DOM's classes, where the app's TypeScript library has it. */
type Dom<Name extends string> = typeof globalThis extends Record<Name, { prototype: infer T }> ? T : never;

/** A picture: rows of RGBA bytes, as in ImageData, or anything that a canvas can draw. */
export type ImageSource =
  | { readonly data: Uint8ClampedArray | Uint8Array; readonly width: number; readonly height: number }
  | Dom<'ImageData'>
  | Dom<'ImageBitmap'>
  | Dom<'HTMLCanvasElement'>
  | Dom<'OffscreenCanvas'>
  | Dom<'HTMLImageElement'>
  | Dom<'HTMLVideoElement'>
  | Dom<'VideoFrame'>;

/** How a tensor's elements are stored. f16 is storage only: arithmetic on it is f32. */
export type DType = 'f32' | 'f16' | 'i32' | 'u32' | 'i16' | 'i8' | 'u8';
/** At most 8 extents. */
export type Shape = readonly number[];
export type NumericArray =
  | Float32Array
  | F16Array
  | Float64Array
  | Int32Array
  | Uint32Array
  | Int16Array
  | Int8Array
  | Uint8Array
  | Uint8ClampedArray
  | BigInt64Array;
export type Nested = number | readonly Nested[];

/** The array that each dtype is read as. */
export interface ArrayOf {
  f32: Float32Array<ArrayBuffer>;
  f16: Float32Array<ArrayBuffer>;
  i32: Int32Array<ArrayBuffer>;
  u32: Uint32Array<ArrayBuffer>;
  i16: Int16Array<ArrayBuffer>;
  i8: Int8Array<ArrayBuffer>;
  u8: Uint8Array<ArrayBuffer>;
}

export interface ContextOptions {
  /**
   * 'auto' (the default) takes WebGPU on a hardware adapter that passes a self-check, and else wasm.
   * 'webgpu' also takes a software adapter, and rejects with 'unavailable' if none passes.
   * 'wasm' never touches `navigator.gpu`.
   */
  backend?: 'auto' | 'webgpu' | 'wasm';
  /** wasm: how many threads compute, from 1 to 64. The default is the number of cores, up to 8. */
  threads?: number;
  /** wasm: the highest instruction set to use. The default is the best that the engine has. */
  simd?: 'relaxed' | 'simd128' | 'none';
  /**
   * webgpu: `powerPreference` is 'high-performance' by default, unless `tuning` was made on the other adapter.
   * `baseline` uses no optional feature and only the default limits.
   */
  gpu?: { powerPreference?: 'low-power' | 'high-performance'; baseline?: boolean };
  /** The folder that holds the package's .wasm files and worker.js, for hosts that move them. */
  assets?: string | URL;
  /** An earlier result of `tune()`. One that does not fit this device or version is ignored, with a note. */
  tuning?: Tuning;
}

/** A back end, with its own memory and queue. */
export interface Context extends Disposable {
  readonly backend: 'webgpu' | 'wasm';
  /** What was picked. */
  readonly info: {
    readonly threads?: number;
    readonly simd?: 'relaxed' | 'simd128' | 'none';
    readonly adapter?: string;
    /** Why anything faster was passed over, and how to get it. */
    readonly notes: readonly string[];
    /** At least 128 MiB. A larger tensor is refused with 'too-large'. Weights may be larger. */
    readonly maxTensorBytes: number;
  };
  /**
   * A copy of `data`. The shape defaults to the nesting or to [length], and the dtype to the array's own: f32 for
   * numbers and Float64Array, and i32 for BigInt64Array. A value that an integer dtype cannot hold throws.
   */
  tensor(data: NumericArray | Nested, shape?: Shape, dtype?: DType): Tensor;
  /** A copy of little-endian bytes at any alignment, as in a safetensors file. 'bf16' widens to f32. */
  fromBytes(bytes: ArrayBufferView | ArrayBuffer, shape: Shape, dtype: DType | 'bf16'): Tensor;
  /** A tensor of one value, f32 by default. */
  full(shape: Shape, value: number, dtype?: DType): Tensor;
  /** From `start` up to `end`, which is left out, by `step`, 1 by default. It is i32 if all three are integers, else f32. */
  arange(start: number, end: number, step?: number, dtype?: DType): Tensor;
  /** A picture as [1, channels, height, width]: resized, scaled to lie from 0 to 1, less `mean`, and over `std`. */
  fromImage(
    source: ImageSource,
    options?: {
      /** The picture's own by default. */
      size?: readonly [height: number, width: number];
      /** 'linear' by default. */
      mode?: Interpolation;
      /** Whether every pixel counts when it shrinks, as in Pillow. True by default, except with 'nearest'. */
      antialias?: boolean;
      /** One number, or one for each channel of the result. They are 0 and 1 by default. */
      mean?: number | readonly number[];
      std?: number | readonly number[];
      /** 'rgb' by default. */
      channels?: 'rgb' | 'bgr' | 'rgba';
      /** 'f32' by default. */
      dtype?: 'f32' | 'f16';
    },
  ): Tensor;
  /** A constant right-hand matrix, packed once for this back end. Several sources with one k are joined along n. */
  weights(source: WeightsSource | readonly WeightsSource[]): Weights;
  /**
   * As `weights`, but in steps that let the page run. The source's arrays must not change until it settles.
   * If `signal` aborts, it rejects with the signal's reason and keeps nothing.
   */
  loadWeights(source: WeightsSource | readonly WeightsSource[], options?: { signal?: AbortSignal }): Promise<Weights>;
  /** Room for the keys and values of one attention layer. `batch` is 1 and `dtype` 'f16' by default. Never scoped. */
  kvCache(options: {
    heads: number;
    headSize: number;
    capacity: number;
    batch?: number;
    dtype?: 'f16' | 'f32';
  }): KvCache;
  /**
   * Runs `body`, then disposes of the tensors it made, except those that it returns, alone or inside arrays and plain
   * objects. Those join the enclosing scope. Weights are never scoped. A body that returns a promise throws.
   */
  scope<T>(body: () => T & (T extends PromiseLike<unknown> ? never : unknown)): T;
  /** Takes a tensor out of every open scope, and returns it. The caller must dispose of it. */
  keep(tensor: Tensor): Tensor;
  /**
   * A faster form of `(...inputs) => ctx.scope(() => body(...inputs))`, with the same values within the numeric contract.
   * - `body` runs once for each new combination of the inputs' shapes, dtypes and strides, and its operations are
   *   replayed after that. A cache's length is no part of that. The 32 recordings that were used last are kept.
   * - JavaScript numbers, and data that `body` uploads, are frozen in the recording. Pass what changes as a tensor.
   * - Results are new tensors, which no later call overwrites. A fused step may skip a rounding to f16.
   * - A recording keeps alive the tensors, weights and caches that `body` took from outside, and `memory()` counts their bytes.
   *   If one of them was disposed and `body` has to run again, that call throws 'disposed'.
   * - Every call checks its inputs, and the room in all its caches, before it changes any.
   * - Inside `body`, these throw 'invalid-argument': reading, waiting, returning a promise, importing weights, packing a filter, `keep`,
   *   making a cache, a cache's `length`, `read` or `truncate`, and disposing of an input or of what came from outside.
   *   If `body` throws, nothing has run.
   * - One compiled function may call another. They are never scoped.
   */
  compile<Inputs extends readonly (Tensor | KvCache | readonly (Tensor | KvCache)[])[], Result>(
    body: (...inputs: Inputs) => Result,
  ): Compiled<Inputs, Result>;
  /**
   * Runs `body`, which may be async, and gives a row for each operation that was queued until it ended, in order.
   * Each runs by itself, so the whole takes longer than it otherwise would. It opens no scope.
   */
  profile(body: () => unknown): Promise<ProfileRow[]>;
  /** Resolves when all queued work is done, and rejects if any has failed since the last call. */
  sync(): Promise<void>;
  /** The number of live tensors, weights and caches, their bytes, and the bytes reserved with the pool's idle buffers. */
  memory(): { tensors: number; bytes: number; reservedBytes: number };
  /**
   * Times the kernel variants on this device, adopts the fastest and returns the choice as plain JSON.
   * If `signal` aborts, it rejects with the signal's reason and changes nothing.
   */
  tune(options?: { signal?: AbortSignal; onProgress?: (done: number, total: number) => void }): Promise<Tuning>;
  /** Resolves if the GPU device or a worker is lost. Pending reads and later calls then fail with 'device-lost'. */
  readonly lost: Promise<WebGemmError>;
  /** webgpu: the device, for the app's own passes. */
  readonly gpuDevice?: GPUDevice;
  /** webgpu: a tensor, f32 by default, copied on the GPU from a buffer of `gpuDevice` that has COPY_SRC usage. */
  fromGpuBuffer(buffer: GPUBuffer, shape: Shape, dtype?: DType): Tensor;
  /** Frees everything and ends the workers. Safe twice. Pending reads reject with 'disposed'; `lost` stays pending. */
  dispose(): void;
}

/** The result of `compile()`. */
export interface Compiled<Inputs extends readonly unknown[], Result> extends Disposable {
  (...inputs: Inputs): Result;
  /** Records, and compiles the GPU's pipelines side by side, so that the first call is as fast as the second. Runs nothing. */
  prepare(...inputs: Inputs): Promise<void>;
  /** Frees the recordings, and lets go of what they kept alive. Safe twice. */
  dispose(): void;
}

/** One operation of a profile, or several that were fused. Views do no work, and have no row. */
export interface ProfileRow {
  /** Such as 'matmul', or 'matmul + add + gelu'. */
  name: string;
  /** Of the tensors and weights that the first operation was given. */
  shapes: Shape[];
  resultShape: Shape;
  /** The kernel that ran. These names may change in any release. */
  variant: string;
  ms: number;
}

/** The result of `tune()`. Store it with `JSON.stringify`. */
export type Tuning = Readonly<Record<string, unknown>>;

/** An immutable array of numbers on a context's back end. */
export interface Tensor extends Disposable {
  readonly shape: Shape;
  readonly dtype: DType;
  /** A row-major copy that belongs to the caller. */
  data(): Promise<ArrayOf[DType]>;
  /** The same, typed. It rejects if the tensor has another dtype, except that 'f32' also reads f16. */
  data<D extends DType>(dtype: D): Promise<ArrayOf[D]>;
  /** The same as little-endian bytes, as `fromBytes` takes them. An f16 keeps its own bits. */
  bytes(): Promise<Uint8Array<ArrayBuffer>>;
  /** The same as nested arrays, or a number for rank 0. */
  array(): Promise<Nested>;
  /** The value of a tensor of one element. */
  item(): Promise<number>;
  /** webgpu: submits queued work, and returns a new row-major buffer (STORAGE | COPY_SRC | COPY_DST) that the caller owns. */
  toGpuBuffer(): GPUBuffer;
  /** Never throws, and is safe twice. Work and reads already started still give their values. */
  dispose(): void;
}

/** A packed [k, n] matrix, for the right-hand side of products. */
export interface Weights extends Disposable {
  readonly shape: readonly [k: number, n: number];
  dispose(): void;
}

/** The result of `packFilter()`. */
export interface Filter extends Disposable {
  /** That of the tensor that was packed. */
  readonly shape: Shape;
  dispose(): void;
}

/** The keys and values of one attention layer. It changes in place, in call order, as all work takes effect. */
export interface KvCache extends Disposable {
  /** The positions held, counting the appends that are still queued. */
  readonly length: number;
  readonly capacity: number;
  /** Adds [batch, heads, tokens, headSize] of each, as they are. Past the capacity: 'too-large', and no change. */
  append(keys: Tensor, values: Tensor): void;
  /** Copies of all that it holds, in its dtype. */
  read(): { keys: Tensor; values: Tensor };
  /** Forgets the positions from `length` on. */
  truncate(length: number): void;
  dispose(): void;
}

/** A rotary position embedding. Its angles are within 1e-3 up to position 131,072. */
export interface Rope {
  /** Pair i at position p turns by p * base^(-2i / size). 10,000 by default. */
  base?: number;
  /** In the place of `base`: the angle a position, for each of the size / 2 pairs. */
  frequencies?: Tensor;
  /** How many of a head's values turn, from the first. All by default. */
  size?: number;
  /** Pair i is values 2i and 2i + 1 (GGUF's llama). By default it is i and i + size / 2. */
  interleaved?: boolean;
}

/** The source of weights. `layout` is 'nk' for PyTorch's Linear and 'kn' for ONNX's MatMul. */
export type WeightsSource = { k: number; n: number } & (
  | {
      /** Float values, kept as they are or quantized in blocks, of 32 by default. */
      format: 'dense';
      data: Float32Array | Halves;
      layout: 'kn' | 'nk';
      quantize?: { bits: 4 | 8; blockSize?: number };
    }
  | {
      /** ONNX int8: a value is (code - zeroPoint) * scale, each of which is one number or one for each column. */
      format: 'int8';
      data: Int8Array | Uint8Array;
      layout: 'kn' | 'nk';
      scales?: number | Float32Array;
      zeroPoints?: number | Int8Array | Uint8Array;
    }
  | {
      /** ONNX MatMulNBits. With `zeroPoints: 7` it is also MLC's q4f16_1 and q4f32_1. */
      format: 'matmul-nbits';
      data: Uint8Array;
      bits: 2 | 4 | 8;
      blockSize: number;
      scales: Float32Array | Halves;
      zeroPoints?: number | Uint8Array | Float32Array | Halves;
    }
  | {
      /** The bytes of a GGUF tensor: n rows of k values. */
      format: 'gguf';
      data: Uint8Array;
      type:
        | 'F32'
        | 'F16'
        | 'BF16'
        | 'Q4_0'
        | 'Q4_1'
        | 'Q5_0'
        | 'Q5_1'
        | 'Q8_0'
        | 'Q2_K'
        | 'Q3_K'
        | 'Q4_K'
        | 'Q5_K'
        | 'Q6_K'
        | 'IQ4_NL'
        | 'IQ4_XS'
        | 'MXFP4';
      /** As in 'dense', for the three types of floats. */
      quantize?: { bits: 4 | 8; blockSize?: number };
    }
);

export type Activation = 'relu' | 'relu6' | 'gelu' | 'gelu-tanh' | 'silu' | 'sigmoid' | 'tanh' | 'hard-swish';
export type Interpolation = 'nearest' | 'linear' | 'cubic';
/** A number, or a tensor that broadcasts to the result: [M, 1] for one a row, [N] for one a column. */
export type PerChannel = number | Tensor;
export type Pair = number | readonly [height: number, width: number];
/** A pair pads the top and bottom by its height, and the left and right by its width. */
export type Padding = Pair | readonly [top: number, bottom: number, left: number, right: number];
export type Padding1d = number | readonly [before: number, after: number];
export type Indices =
  Tensor | readonly number[] | Int32Array | Uint32Array | Int16Array | Int8Array | Uint8Array | BigInt64Array;
/** Without `axis` it reduces everything. An empty list reduces each element alone. */
export type Reduction = (x: Tensor, options?: { axis?: number | readonly number[]; keepDims?: boolean }) => Tensor;
/**
 * The operands broadcast. With a number, the result has the tensor's dtype; beside f16 the number counts as f32.
 * f16 with f32 gives f32; other mixtures are refused.
 */
export type Binary = (a: Tensor | number, b: Tensor | number) => Tensor;
export type Unary = (x: Tensor) => Tensor;
