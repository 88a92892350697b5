// The script of each worker: it instantiates the module on the shared memory, and becomes a thread of rayon's pool.
import bind from '#glue/threads';
import { builtin, reasonOf } from './platform.js';

export interface Order {
  module: WebAssembly.Module;
  memory: WebAssembly.Memory;
  receiver: number;
}
export type Report = 'ready' | 'progress' | { failure: string };

const STACK_BYTES = 256 * 1024;

interface Port {
  postMessage(report: Report): void;
  addEventListener(type: 'message', listener: (event: MessageEvent<Order>) => void): void;
}
const port = (builtin?.('node:worker_threads').parentPort ?? globalThis) as unknown as Port;
const report = port.postMessage.bind(port);

port.addEventListener('message', ({ data: { module, memory, receiver } }) => {
  try {
    const core = bind({ notify: () => report('progress') });
    core.initSync({ module, memory, thread_stack_size: STACK_BYTES });
    report('ready');
    core.wbg_rayon_start_worker(receiver);
  } catch (cause) {
    report({ failure: reasonOf(cause) });
  }
});
