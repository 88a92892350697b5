// The app's entry. The tests call the two functions of `app`.
import { multiply } from './multiply.js';

function inWorker(options) {
  const worker = new Worker(new URL('./worker.js', import.meta.url), { type: 'module' });
  return new Promise((resolve, reject) => {
    worker.addEventListener('message', ({ data }) => resolve(data));
    worker.addEventListener('error', ({ message }) => reject(new Error(`the app's worker failed: ${message}`)));
    worker.postMessage(options);
  }).finally(() => worker.terminate());
}

globalThis.app = { inPage: multiply, inWorker };
