export { createContext } from './create.js';
export { type ErrorCode, WebGemmError } from './error.js';
export * from './ops/attention.js';
export * from './ops/elementwise.js';
export * from './ops/layout.js';
export * from './ops/products.js';
export * from './ops/reductions.js';
export type * from './types.js';
