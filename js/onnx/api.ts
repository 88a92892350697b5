// What an app sees: onnxruntime-web's API, with a few additions.
import type { InferenceSession as Ort } from 'onnxruntime-common';
import type { Source } from '../sources/types.js';
import { Session } from './session.js';
import type { ContextOption } from './types.js';

export type * from 'onnxruntime-common';
export { Tensor } from 'onnxruntime-common';
export { env } from './env.js';
export { installForTransformers } from './transformers.js';
export type * from './types.js';

/** A model that is ready to run. */
export interface InferenceSession extends Ort {}

export declare namespace InferenceSession {
  /** onnxruntime-web's options, and `context`. */
  interface SessionOptions extends Ort.SessionOptions, ContextOption {}
  type OnnxValueMapType = Ort.OnnxValueMapType;
  type NullableOnnxValueMapType = Ort.NullableOnnxValueMapType;
  type FeedsType = Ort.FeedsType;
  type FetchesType = Ort.FetchesType;
  type ReturnType = Ort.ReturnType;
  type ExecutionProviderOptionMap = Ort.ExecutionProviderOptionMap;
  type ExecutionProviderName = Ort.ExecutionProviderName;
  type ExecutionProviderConfig = Ort.ExecutionProviderConfig;
  type ExecutionProviderOption = Ort.ExecutionProviderOption;
  type CpuExecutionProviderOption = Ort.CpuExecutionProviderOption;
  type WebAssemblyExecutionProviderOption = Ort.WebAssemblyExecutionProviderOption;
  type WebGLExecutionProviderOption = Ort.WebGLExecutionProviderOption;
  type XnnpackExecutionProviderOption = Ort.XnnpackExecutionProviderOption;
  type WebGpuExecutionProviderOption = Ort.WebGpuExecutionProviderOption;
  type WebNNExecutionProviderOption = Ort.WebNNExecutionProviderOption;
  type RunOptions = Ort.RunOptions;
  type ValueMetadataBase = Ort.ValueMetadataBase;
  type NonTensorValueMetadata = Ort.NonTensorValueMetadata;
  type TensorValueMetadata = Ort.TensorValueMetadata;
  type ValueMetadata = Ort.ValueMetadata;
}

export interface InferenceSessionFactory {
  /** `model` is a URL, a path under Node, or the model's bytes, which may change once this has resolved. */
  create(model: Source | ArrayBufferLike, options?: InferenceSession.SessionOptions): Promise<InferenceSession>;
  /** The model is a part of `buffer`, by default up to its end. */
  create(
    buffer: ArrayBufferLike,
    byteOffset: number,
    byteLength?: number,
    options?: InferenceSession.SessionOptions,
  ): Promise<InferenceSession>;
}

export const InferenceSession: InferenceSessionFactory = Session;
