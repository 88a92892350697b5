// The asynchronous half of the WebGPU back end's work, which is waiting and reading.
import type * as Gpu from '#types/gpu';
import { invalid, tagOf } from '../check.js';
import { rowOf } from '../dtypes.js';
import { WebGemmError } from '../error.js';
import { inPieces, reasonOf, within } from '../platform.js';
import { error, Runtime } from '../runtime.js';
import type { DType } from '../types.js';
import { PipelineSource } from './pipelines.js';
import { MAP_MODE_READ, StagingBuffers, USAGE } from './staging.js';

/** Firefox looks for finished work every 100 ms, or when something is submitted. */
const POLL_MS = 2;
const NANOSECONDS_PER_MS = 1e6;

const wholeWords = (bytes: number): number => Math.ceil(bytes / 4) * 4;

export class WebGpuRuntime extends Runtime<typeof Gpu> {
  readonly backend = 'webgpu';
  readonly info: { adapter: string };
  readonly identity: string;
  device!: GPUDevice;
  /** Resolves when every error scope so far has been reported to Rust, in order. */
  #checked: Promise<unknown> = Promise.resolve();
  readonly #staging = new StagingBuffers();
  readonly #pipelines = new PipelineSource();
  /** For each operation of a profile, when it was submitted and when it was seen to be done. */
  readonly #timed: { submitted: number; done: Promise<number> }[] = [];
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
    createComputePipeline: (device: GPUDevice, descriptor: GPUComputePipelineDescriptor): unknown =>
      this.#pipelines.create(device, descriptor),
    stopTimer: (): void => {
      const now = () => performance.now();
      this.#timed.push({ submitted: now(), done: this.device.queue.onSubmittedWorkDone().then(now, now) });
    },
    beginScope: (): void => {
      this.device.pushErrorScope('out-of-memory');
      this.device.pushErrorScope('internal');
      this.device.pushErrorScope('validation');
    },
    endScope: (scope: number): void => {
      // A scope can only reject if the device is lost, which is reported by itself.
      const pop = () => this.device.popErrorScope().catch(() => null);
      this.#checked = Promise.all([pop(), pop(), pop(), this.#checked]).then(([mistake, refusal, shortage]) =>
        this.quietly(() => this.call('settle', scope, (shortage ?? refusal ?? mistake)?.message, Boolean(shortage))),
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
    const batch = this.call('flush');
    await this.#wait(
      this.device.queue.onSubmittedWorkDone().catch((cause: unknown) => this.lose(reasonOf(cause), cause)),
    );
    this.call('finish', batch);
    this.call('takeFailure');
  }

  #copy(from: GPUBuffer, offset: number, to: GPUBuffer, bytes: number): void {
    const encoder = this.device.createCommandEncoder();
    encoder.copyBufferToBuffer(from, offset, to, 0, wholeWords(bytes));
    this.device.queue.submit([encoder.finish()]);
  }

  /** Submits all work, and then a copy of a tensor from `readable`. Gives the last batch. */
  #copyOut(handle: number, purpose: 'read' | 'export', to: GPUBuffer, bytes: number): number {
    return this.call('transfer', handle, purpose, (from: GPUBuffer, offset: number) =>
      this.#copy(from, offset, to, bytes),
    );
  }

  /** The bytes that `fill` has the GPU copy to a staging buffer. */
  async #download(bytes: number, fill: (staging: GPUBuffer) => void): Promise<ArrayBuffer> {
    const length = wholeWords(bytes);
    const staging = this.#staging.take(this.device, length);
    try {
      fill(staging);
      await this.#wait(staging.mapAsync(MAP_MODE_READ, 0, length));
      const copy = new Uint8Array(bytes);
      await inPieces(bytes, (start, end) => {
        this.check();
        copy.set(new Uint8Array(staging.getMappedRange(start, wholeWords(end - start)), 0, end - start), start);
      });
      staging.unmap();
      this.#staging.giveBack(staging);
      return copy.buffer;
    } catch (cause) {
      staging.destroy();
      throw cause instanceof WebGemmError ? cause : await this.#explain(cause, bytes);
    } finally {
      if (!this.ended) this.touch();
    }
  }

  async read(handle: number, bytes: number): Promise<ArrayBuffer> {
    let batch = 0;
    const copy = await this.#download(bytes, (staging) => (batch = this.#copyOut(handle, 'read', staging, bytes)));
    this.call('finish', batch);
    this.call('checkResult', handle);
    return copy;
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
    this.#copyOut(handle, 'export', buffer, bytes);
    return buffer;
  }

  importBuffer(buffer: unknown, shape: Float64Array, dtype: DType): number {
    const { usage, mapState, size } = Object(buffer) as Partial<GPUBuffer>;
    if (typeof usage !== 'number' || tagOf(buffer) !== 'GPUBuffer') {
      throw invalid('buffer', buffer, 'a GPUBuffer');
    }
    if (!(usage & USAGE.copySrc)) throw invalid('buffer.usage', usage, 'one that includes COPY_SRC');
    if (mapState !== 'unmapped') throw invalid('buffer.mapState', mapState, "'unmapped'");
    const handle = this.call('importTarget', size!, shape, dtype);
    const bytes = shape.reduce((count, extent) => count * extent, rowOf(dtype).bytes);
    this.call('transfer', handle, 'import', (to: GPUBuffer) => this.#copy(buffer as GPUBuffer, 0, to, bytes));
    return handle;
  }

  async prepare(recording: number, inputs: Uint32Array, isKept: () => boolean): Promise<void> {
    const ask = () => this.call('requestPipelines', recording, inputs);
    const [requests, compiling] = this.#pipelines.compileAsked(this.device, ask);
    const handOver = async (compiled: Promise<GPUComputePipeline | undefined>, index: number): Promise<void> => {
      // One that failed is asked for again by the blocking call, whose errors are tracked.
      const pipeline = await compiled;
      this.#pipelines.supply(pipeline, () => this.call('endPipelineRequest', requests[index]!, Boolean(pipeline)));
    };
    await Promise.all(compiling.map(handOver));
    if (isKept()) this.call('encodeRecording', recording);
    await this.#checked;
    if (isKept()) this.call('checkRecording', recording);
  }

  async takeTimes(): Promise<number[]> {
    const timed = this.#timed.splice(0);
    if (timed.length > 0 && this.device.features.has('timestamp-query')) return this.#readTimestamps();
    const ends = Promise.all(timed.map(({ done }) => done));
    await this.#wait(ends);
    return (await ends).map((end, i, all) => Math.max(0, end - Math.max(timed[i]!.submitted, all[i - 1] ?? 0)));
  }

  async #readTimestamps(): Promise<number[]> {
    const source = this.call('takeTimestamps');
    const reading = this.#download(source.size, (staging) => this.#copy(source, 0, staging, source.size));
    source.destroy();
    const stamps = new BigUint64Array(await reading);
    // A GPU may reset its clock between two timestamps.
    const duration = (pair: number) => Math.max(0, Number(stamps[2 * pair + 1]! - stamps[2 * pair]!));
    return Array.from({ length: stamps.length / 2 }, (_, pair) => duration(pair) / NANOSECONDS_PER_MS);
  }

  protected advance(): void {
    const batch = this.call('flush');
    if (this.#watching || this.#waits > 0 || !this.call('finish', 0)) return;
    // Nobody is waiting, but the backlog must still learn that the GPU has caught up.
    this.#watching = true;
    void this.device.queue.onSubmittedWorkDone().then(
      () =>
        this.quietly(() => {
          this.#watching = false;
          this.call('finish', batch);
          this.advance();
        }),
      () => {},
    );
  }

  override releaseIdle(): void {
    super.releaseIdle();
    this.#staging.clear();
  }

  protected close(): void {
    clearInterval(this.#poll);
    this.#staging.clear();
    this.device.destroy();
  }
}
