// Opens the context that the tests of models run on. WEBGEMM_TARGET is 'node' (wasm, the default), 'dawn' or 'dawn-baseline'.
import { after } from 'node:test';
import { createContext } from 'webgemm';
import { installDawn } from './dawn.js';

const OPTIONS = {
  node: { backend: 'wasm', threads: 1 },
  dawn: { backend: 'webgpu' },
  'dawn-baseline': { backend: 'webgpu', gpu: { baseline: true } },
};
const options = OPTIONS[process.env.WEBGEMM_TARGET ?? 'node'];
if (!options) throw new Error(`WEBGEMM_TARGET must be one of ${Object.keys(OPTIONS).join(', ')}`);

if (options.backend === 'webgpu') await installDawn();

export const openContext = () => createContext(options);

export const ctx = await openContext();
after(() => ctx.dispose());

export const typedError = (code, message = /./) => ({ name: 'WebGemmError', code, message });
