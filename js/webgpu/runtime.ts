// The asynchronous half of the WebGPU back end's work, which is waiting and reading.
import type * as Gpu from '#types/gpu';
import { invalid, tagOf } from '../check.js';
import { WebGemmError } from '../error.js';
import { reasonOf, within } from '../platform.js';
import { error, Runtime } from '../runtime.js';

/** Firefox looks for finished work every 100 ms, or when something is submitted. */
const POLL_MS = 2;
/** Reads up to this size reuse their staging buffers, of which this many are kept. */
const STAGING = { maxBytes: 4 << 20, count: 8 };
/** GPUBufferUsage, which is not a global everywhere. */
const USAGE = { mapRead: 1, copySrc: 4, copyDst: 8, storage: 128 };
const MAP_MODE_READ = 1;

const wholeWords = (bytes: number): number => Math.ceil(bytes / 4) * 4;

export class WebGpuRuntime extends Runtime<typeof Gpu> {
  readonly backend = 'webgpu';
  readonly info: { adapter: string };
  readonly identity: string;
  device!: GPUDevice;
  /** Resolves when every error scope so far has been reported to Rust, in order. */
  #checked: Promise<unknown> = Promise.resolve();
  #staging: GPUBuffer[] = [];
  #waits = 0;
  #poll: ReturnType<typeof setInterval> | undefined;
  #watching = false;

  constructor(adapter: string, identity: string) {
    super();
    this.info = { adapter };
    this.identity = identity;
  }

  /** What the Rust side imports. */
  readonly host = {
    error,
    // wgpu names every limit that it knows, and a browser refuses those that it does not.
    requestDevice: (adapter: GPUAdapter, descriptor: GPUDeviceDescriptor): Promise<GPUDevice> => {
      const known = Object.entries(descriptor.requiredLimits ?? {}).filter(([name]) => name in adapter.limits);
      return adapter.requestDevice({ ...descriptor, requiredLimits: Object.fromEntries(known) });
    },
    beginScope: (): void => {
      this.device.pushErrorScope('out-of-memory');
      this.device.pushErrorScope('internal');
      this.device.pushErrorScope('validation');
    },
    endScope: (ticket: number): void => {
      // A scope can only reject if the device is lost, which is reported by itself.
      const pop = () => this.device.popErrorScope().catch(() => null);
      this.#checked = Promise.all([pop(), pop(), pop(), this.#checked]).then(([mistake, refusal, shortage]) =>
        this.quietly(() => this.call('settle', ticket, (shortage ?? refusal ?? mistake)?.message, Boolean(shortage))),
      );
    },
    // writeBuffer refuses resizable memory, and in some browsers shared memory.
    fixedBytes: (bytes: Uint8Array): Uint8Array =>
      bytes.buffer instanceof ArrayBuffer && !bytes.buffer.resizable ? bytes : bytes.slice(),
  };

  start(core: typeof Gpu, memory: WebAssembly.Memory, device: GPUDevice): void {
    this.attach(core, memory);
    this.device = device;
    void device.lost.then(({ message, reason }) => this.lose(`the GPU device was lost (${message || reason})`));
  }

  async #wait(work: Promise<unknown>): Promise<void> {
    const checked = this.#checked;
    this.#waits++;
    this.#poll ??= setInterval(() => this.device.queue.submit([]), POLL_MS);
    try {
      await work;
      await checked;
    } finally {
      if (--this.#waits === 0) this.#poll = void clearInterval(this.#poll);
    }
  }

  async sync(): Promise<void> {
    const ticket = this.call('flush');
    await this.#wait(
      this.device.queue.onSubmittedWorkDone().catch((cause: unknown) => this.lose(reasonOf(cause), cause)),
    );
    this.call('finish', ticket);
    this.call('takeFailure');
  }

  async read(handle: number, bytes: number): Promise<ArrayBuffer> {
    const length = wholeWords(bytes);
    const size = length > STAGING.maxBytes ? length : 2 ** Math.ceil(Math.log2(Math.max(length, 256)));
    const spare = this.#staging.findIndex((buffer) => buffer.size === size);
    const [staging = this.device.createBuffer({ size, usage: USAGE.mapRead | USAGE.copyDst })] =
      spare < 0 ? [] : this.#staging.splice(spare, 1);
    let reusable = false;
    try {
      const ticket = this.call('copyOut', handle, staging, false);
      await this.#wait(
        staging.mapAsync(MAP_MODE_READ, 0, length).catch((cause: unknown) => this.#explain(cause, bytes)),
      );
      this.call('finish', ticket);
      this.call('checkResult', handle);
      const copy = staging.getMappedRange(0, length).slice(0, bytes);
      staging.unmap();
      reusable = size <= STAGING.maxBytes;
      return copy;
    } catch (cause) {
      throw cause instanceof WebGemmError ? cause : await this.#explain(cause, bytes);
    } finally {
      if (!reusable) staging.destroy();
      else if (this.#staging.push(staging) > STAGING.count) this.#staging.shift()?.destroy();
      if (!this.ended) this.touch();
    }
  }

  /** A failed mapping means a lost device, which may be announced a little later, or else no memory. */
  async #explain(cause: unknown, bytes: number): Promise<never> {
    await within(200, 'the device', this.lost).catch(() => {});
    this.check();
    throw new WebGemmError('out-of-memory', `could not read ${bytes} bytes from the GPU: ${reasonOf(cause)}`, {
      cause,
    });
  }

  exportBuffer(handle: number, bytes: number): GPUBuffer {
    const buffer = this.device.createBuffer({
      size: wholeWords(bytes),
      usage: USAGE.storage | USAGE.copySrc | USAGE.copyDst,
    });
    this.call('copyOut', handle, buffer, true);
    return buffer;
  }

  importBuffer(buffer: unknown, shape: Float64Array, dtype: string): number {
    const { usage, mapState } = Object(buffer) as Partial<GPUBuffer>;
    if (typeof usage !== 'number' || tagOf(buffer) !== 'GPUBuffer') {
      throw invalid('buffer', buffer, 'a GPUBuffer');
    }
    if (!(usage & USAGE.copySrc)) throw invalid('buffer.usage', usage, 'one that includes COPY_SRC');
    if (mapState !== 'unmapped') throw invalid('buffer.mapState', mapState, "'unmapped'");
    return this.call('copyIn', buffer as GPUBuffer, shape, dtype);
  }

  protected advance(): void {
    const ticket = this.call('flush');
    if (this.#watching || this.#waits > 0 || !this.call('finish', 0)) return;
    // Nobody is waiting, but the backlog must still learn that the GPU has caught up.
    this.#watching = true;
    void this.device.queue.onSubmittedWorkDone().then(
      () =>
        this.quietly(() => {
          this.#watching = false;
          this.call('finish', ticket);
          this.advance();
        }),
      () => {},
    );
  }

  override releaseIdle(): void {
    super.releaseIdle();
    for (const buffer of this.#staging.splice(0)) buffer.destroy();
  }

  protected close(): void {
    clearInterval(this.#poll);
    this.#staging = [];
    this.device.destroy();
  }
}
