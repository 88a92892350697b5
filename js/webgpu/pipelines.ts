// Lets wgpu, which only has the blocking call, use pipelines that the browser has compiled in the background.

export class PipelineSource {
  #intercept: ((descriptor: GPUComputePipelineDescriptor) => unknown) | undefined;

  /** The build has wgpu call this in the place of the device's own method. */
  create(device: GPUDevice, descriptor: GPUComputePipelineDescriptor): unknown {
    return this.#intercept ? this.#intercept(descriptor) : device.createComputePipeline(descriptor);
  }

  /**
   * Runs `ask`, and starts each pipeline that wgpu asks for at once, so that it compiles while the next shader is parsed.
   * wgpu gets a stand-in, which it must not keep. A compilation that fails resolves to undefined.
   */
  compileAsked<T>(device: GPUDevice, ask: () => T): [T, Promise<GPUComputePipeline | undefined>[]] {
    const compiling: Promise<GPUComputePipeline | undefined>[] = [];
    const start = (descriptor: GPUComputePipelineDescriptor): object => {
      compiling.push(device.createComputePipelineAsync(descriptor).catch(() => undefined));
      return {};
    };
    return [this.#answering(ask, start), compiling];
  }

  /** Runs `ask`, and gives wgpu `pipeline` if it asks for one. */
  supply(pipeline: GPUComputePipeline | undefined, ask: () => void): void {
    this.#answering(ask, () => pipeline);
  }

  #answering<T>(ask: () => T, answer: (descriptor: GPUComputePipelineDescriptor) => unknown): T {
    this.#intercept = answer;
    try {
      return ask();
    } finally {
      this.#intercept = undefined;
    }
  }
}
