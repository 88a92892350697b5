// One thread of the wasm probes. It answers each order when it has carried it out.
import { FMA_STEPS, READ_STREAMS, type Order } from './wasm.ts';

const PAGE_BYTES = 65536;
const LINE_BYTES = 64;

let loops: {
  memory: WebAssembly.Memory;
  fma(steps: number, factor: number): number;
  read(at: number, length: number): number;
};
let buffers = { streamBytes: 0, copies: 0 };
let turn = 0;

function fill(bytes: number, copies: number) {
  buffers = { streamBytes: LINE_BYTES * Math.ceil(bytes / READ_STREAMS / LINE_BYTES), copies };
  const missing = buffers.streamBytes * READ_STREAMS * copies - loops.memory.buffer.byteLength;
  loops.memory.grow(Math.max(0, Math.ceil(missing / PAGE_BYTES)));
  // Pages that were never written all map to one page of zeros, which stays in the cache.
  new Uint8Array(loops.memory.buffer).fill(1);
}

const CALLS = {
  fma: () => loops.fma(FMA_STEPS, 1e-3),
  read: () => loops.read((turn++ % buffers.copies) * buffers.streamBytes * READ_STREAMS, buffers.streamBytes),
};

addEventListener('message', ({ data: order }: MessageEvent<Order>) => {
  if (order.kind === 'load') loops = new WebAssembly.Instance(new WebAssembly.Module(order.loops)).exports as never;
  else if (order.kind === 'fill') fill(order.bytes, order.copies);
  else for (let call = 0; call < order.calls; call++) CALLS[order.kind]();
  postMessage('done');
});
