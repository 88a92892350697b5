// The host of the GPU runs: Node with Dawn, Chrome's WebGPU, in a process for each library.
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { extname } from 'node:path';
import { remote, type Call, type Host } from './service.ts';

export type Reply = { value: unknown } | { failure: string };

/** The extension is .ts, or .js in a bundle. */
const SCRIPT = new URL(`dawn-process${extname(import.meta.url)}`, import.meta.url);

/** A library that hangs loses its row, and the run goes on. */
const CALL_LIMIT_MS = 60_000;

/** Node 24 has behind a flag what Chrome has on, and onnxruntime-web's lighter build needs. */
const JSPI_FLAGS = parseInt(process.versions.node) === 24 ? ['--experimental-wasm-jspi'] : [];

/** `folder` holds the models. */
export function startDawn(folder: string): Host {
  return {
    description: `Node ${process.versions.node} with Dawn`,
    async start() {
      const child = fork(SCRIPT, [folder], {
        serialization: 'advanced',
        execArgv: [...process.execArgv, ...JSPI_FLAGS],
      });
      const exited = once(child, 'exit');
      const died = exited.then(([code, signal]): [Reply] => [{ failure: `its process ended with ${signal ?? code}` }]);
      const nextReply = async () => {
        const watchdog = setTimeout(() => child.kill('SIGKILL'), CALL_LIMIT_MS);
        const [reply] = (await Promise.race([once(child, 'message'), died])) as [Reply];
        clearTimeout(watchdog);
        if ('failure' in reply) throw new Error(reply.failure);
        return reply.value;
      };
      const send = (call: Call) => {
        if (child.connected) child.send(call);
        return nextReply();
      };
      // The first reply says that Dawn has loaded.
      await nextReply();
      return remote(send, async () => {
        child.kill('SIGKILL');
        await exited;
      });
    },
    close: async () => {},
  };
}
