import type { InferenceSession as Ort, InferenceSessionFactory } from 'onnxruntime-common';
import type { Source } from '../sources/types.js';
import { Session } from './session.js';
import type { ContextOption } from './types.js';

export { env, Tensor } from 'onnxruntime-common';
export type { Env, OnnxValue, TypedTensor } from 'onnxruntime-common';
export { installForTransformers } from './transformers.js';
export type * from './types.js';

export interface InferenceSession extends Ort {}

export declare namespace InferenceSession {
  /** onnxruntime-web's options, and `context`. */
  interface SessionOptions extends Ort.SessionOptions, ContextOption {}
  type RunOptions = Ort.RunOptions;
  type FeedsType = Ort.FeedsType;
  type FetchesType = Ort.FetchesType;
  type ReturnType = Ort.ReturnType;
  type OnnxValueMapType = Ort.OnnxValueMapType;
  type ValueMetadata = Ort.ValueMetadata;
  type TensorValueMetadata = Ort.TensorValueMetadata;
  type ExecutionProviderConfig = Ort.ExecutionProviderConfig;
}

/** `create` takes a URL, a path under Node, or the model's bytes. */
export const InferenceSession: {
  create(model: Source | ArrayBufferLike, options?: InferenceSession.SessionOptions): Promise<InferenceSession>;
} & InferenceSessionFactory = Session;
