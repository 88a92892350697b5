// Node as a host, with a process for each library: on a GPU through Dawn, Chrome's WebGPU, or on wasm.
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { extname } from 'node:path';
import type { Reply } from './answer-parent.ts';
import { remote, type Call, type Host } from './service.ts';

/** A library that hangs loses its row, and the run goes on. */
const CALL_LIMIT_MS = 60_000;

/** Node 24 has behind a flag what Chrome has on, and onnxruntime-web's lighter build needs. */
const JSPI_FLAGS = parseInt(process.versions.node) === 24 ? ['--experimental-wasm-jspi'] : [];

/** `folder` holds the models. With a thread count, on wasm; without, on the GPU. */
export function startNode(folder: string, threads?: number): Host {
  // The extension is .ts, or .js in a bundle.
  const script = new URL(`${threads ? 'wasm' : 'dawn'}-process${extname(import.meta.url)}`, import.meta.url);
  const [args, flags] = threads ? [[folder, `${threads}`], []] : [[folder], JSPI_FLAGS];
  return {
    description: `Node ${process.versions.node}${threads ? '' : ' with Dawn'}`,
    async start() {
      const child = fork(script, args, {
        serialization: 'advanced',
        execArgv: [...process.execArgv, ...flags],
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
      // The first reply says that the script has loaded.
      await nextReply();
      return remote(send, async () => {
        child.kill('SIGKILL');
        await exited;
      });
    },
    close: async () => {},
  };
}
