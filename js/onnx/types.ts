import type { Context } from '../types.js';

export interface ContextOption {
  /** The context to run on. Without it, sessions share one for each back end, chosen by `executionProviders`; none means 'auto'. */
  context?: Context;
}
