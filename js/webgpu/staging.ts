// The mappable buffers that reads go through.

/** GPUBufferUsage, which is not a global everywhere. */
export const USAGE = { mapRead: 1, copySrc: 4, copyDst: 8, storage: 128 };
export const MAP_MODE_READ = 1;

/** Buffers up to this size are reused, and this many of them are kept. */
const MAX_REUSED_BYTES = 4 << 20;
const MAX_SPARES = 8;

export class StagingBuffers {
  readonly #spares: GPUBuffer[] = [];

  take(device: GPUDevice, bytes: number): GPUBuffer {
    const size = bytes > MAX_REUSED_BYTES ? bytes : 2 ** Math.ceil(Math.log2(Math.max(bytes, 256)));
    const spare = this.#spares.findIndex((buffer) => buffer.size === size);
    if (spare >= 0) return this.#spares.splice(spare, 1)[0]!;
    return device.createBuffer({ size, usage: USAGE.mapRead | USAGE.copyDst });
  }

  /** For a buffer that was read without fault, and is unmapped. */
  giveBack(buffer: GPUBuffer): void {
    if (buffer.size > MAX_REUSED_BYTES) buffer.destroy();
    else if (this.#spares.push(buffer) > MAX_SPARES) this.#spares.shift()!.destroy();
  }

  clear(): void {
    for (const buffer of this.#spares.splice(0)) buffer.destroy();
  }
}
