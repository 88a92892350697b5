// As with onnxruntime-web, the default export holds all the others.
export * from './api.js';
export * as default from './api.js';
