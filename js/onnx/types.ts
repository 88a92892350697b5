import type { WebGemmError } from '../error.js';
import type { Context } from '../types.js';

export interface ContextOption {
  /** The context to run on. Without it, sessions share one for each back end, chosen by `executionProviders`; none means 'auto'. */
  context?: Context;
}

/** What `create` rejects with if a model is sound but cannot be run. Its code is 'unavailable'. */
export interface UnsupportedModelError extends WebGemmError {
  /** Each operator, attribute, type and opset, once, in words such as 'the operator Det'. */
  readonly missing: readonly string[];
}
