// The script of each worker: it instantiates the module on the shared memory, and serves the queue.
import bind from '#glue/threads';
import { builtin, reasonOf } from '../platform.js';

export interface Order {
  module: WebAssembly.Module;
  memory: WebAssembly.Memory;
  stackBytes: number;
}
export type Report = 'ready' | 'progress' | 'stopped' | { failure: string };

interface Port {
  postMessage(report: Report): void;
  addEventListener(type: 'message', listener: (event: MessageEvent<Order>) => void): void;
}
const port = (builtin?.('node:worker_threads').parentPort ?? globalThis) as unknown as Port;
const report = port.postMessage.bind(port);

port.addEventListener('message', ({ data: { module, memory, stackBytes } }) => {
  try {
    const core = bind({ ready: () => report('ready'), notify: () => report('progress') });
    const { __wbindgen_thread_destroy: freeStack } = core.initSync({ module, memory, thread_stack_size: stackBytes });
    core.serve();
    freeStack();
    report('stopped');
  } catch (cause) {
    report({ failure: reasonOf(cause) });
  }
});
