// The script of each page that chromium.ts opens.
import { openWasmProbes } from '../machine/wasm.ts';
import { answer, createService, type Call } from './service.ts';

declare global {
  var answerCall: (call: Call) => Promise<unknown>;
}

async function download(path: string): Promise<ArrayBuffer> {
  const response = await fetch(path);
  if (!response.ok) throw new Error(`${path} answered with status ${response.status}`);
  return response.arrayBuffer();
}

const threads = Number(new URL(import.meta.url).searchParams.get('threads'));
const service = createService(
  {
    backend: 'wasm',
    threads,
    modules: `${location.origin}/modules/`,
    models: `${location.origin}/models/`,
    readModel: (file) => download(`/models/${file}`),
  },
  async () => openWasmProbes(await download('/bench/loops.wasm'), '/bench/wasm-worker.js', threads),
);
globalThis.answerCall = (call) => answer(service, call);
