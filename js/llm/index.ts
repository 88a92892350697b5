export { openGguf, openSafetensors } from './files/readers.js';
export { loadModel } from './load.js';
export type * from './types.js';
