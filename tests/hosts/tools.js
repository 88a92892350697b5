// What a scenario is given, in a page or in Node: the package, a known product, and mocks.
import { createContext, matmul, sum } from '../../pkg/index.js';

export * from '../../pkg/index.js';

export const sleep = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

/** Waits for `condition`. If it never holds, the scenario fails as a hang. */
export async function until(condition) {
  while (!(await condition())) await sleep(20);
}

export const internals = (ctx) => ctx[Symbol.for('webgemm.internals')];

/** The square of `ones[n,n]`. */
export const square = (ctx, n) =>
  ctx.scope(() => {
    const ones = ctx.full([n, n], 1);
    return matmul(ones, ones);
  });

/** Whether a product comes out right. It is large enough for the workers, or small enough for a software GPU. */
export async function computes(ctx) {
  const n = ctx.backend === 'wasm' ? 256 : 4;
  const total = ctx.scope(() => sum(square(ctx, n)));
  const value = await total.item();
  total.dispose();
  return value === n ** 3;
}

/** What a new context is like, and whether it computes. */
export async function probe(options) {
  const ctx = await createContext(options);
  const { threads, simd, notes } = ctx.info;
  const right = await computes(ctx);
  ctx.dispose();
  return { backend: ctx.backend, threads, simd, notes, right };
}

/** 'fulfilled', or the error of a promise or a function as 'code: message'. */
export async function outcome(work) {
  try {
    await (typeof work === 'function' ? work() : work);
    return 'fulfilled';
  } catch (error) {
    return `${error.code ?? error.name}: ${error.message}`;
  }
}

/** Puts `replacement(original, ...args)` in the place of a method. Returns a function that undoes this. */
export function wrap(owner, name, replacement) {
  const original = owner[name];
  owner[name] = function (...args) {
    return replacement.call(this, original.bind(this), ...args);
  };
  return () => (owner[name] = original);
}

/** The same for a class: `replacement(construct, ...args)` makes each instance. */
export function wrapClass(owner, name, replacement) {
  const original = owner[name];
  const construct = (...args) => new original(...args);
  owner[name] = new Proxy(original, { construct: (_, args) => replacement(construct, ...args) });
  return () => (owner[name] = original);
}

/** Makes the software adapter pass for hardware, so that 'auto' tries it. */
export function disguiseAdapter() {
  const info = { vendor: 'mock', architecture: '', description: '', isFallbackAdapter: false, subgroupMinSize: 4 };
  Object.defineProperty(GPUAdapter.prototype, 'info', { value: info });
}

/** Makes `WebAssembly.Memory` refuse a shared memory whose maximum is over `mebibytes`, as iOS does. */
export const limitSharedMemory = (mebibytes) =>
  wrapClass(WebAssembly, 'Memory', (construct, descriptor) => {
    if (descriptor.shared && descriptor.maximum > mebibytes * 16) throw new RangeError('Out of memory');
    return construct(descriptor);
  });

/** The GPU buffers that are made from now on and not yet destroyed. */
export function trackBuffers() {
  const live = new Set();
  if (!globalThis.GPUDevice) return live;
  wrap(GPUDevice.prototype, 'createBuffer', (create, descriptor) => {
    const buffer = create(descriptor);
    live.add(buffer);
    return buffer;
  });
  wrap(GPUBuffer.prototype, 'destroy', function (destroy) {
    live.delete(this);
    destroy();
  });
  return live;
}

/** Makes the device's next buffer with the flag `usage` an invalid one, which is what a failed allocation gives. */
export function failNextBuffer(device, usage) {
  const undo = wrap(device, 'createBuffer', (create, descriptor) => {
    if (!(descriptor.usage & usage)) return create(descriptor);
    undo();
    return create({ ...descriptor, usage: 0 });
  });
}

/** Slows the ticks that the package's deadlines count, for scenarios with many more workers than cores. */
export function extendDeadlines() {
  wrap(globalThis, 'setInterval', (start, tick, ms) => start(tick, 20 * ms));
}
