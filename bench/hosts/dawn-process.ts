// The script of each process that node.ts starts for a GPU. Its argument is the folder of the models.
import { create, globals } from 'webgpu';
import { openGpuProbes } from '../machine/gpu.ts';
import { modelAccess } from '../models/files.ts';
import { answerParent } from './answer-parent.ts';
import { InlineWorker } from './inline-worker.ts';
import { createService, type Setup } from './service.ts';

Object.assign(globalThis, globals);
// Node 20 has no navigator.
globalThis.navigator ??= { userAgent: 'Node.js' } as Navigator;

/** The peers' language models need `shader-f16`, which Dawn otherwise hides on NVIDIA's Vulkan driver. */
const PEER_FEATURES = ['enable-dawn-features=vulkan_enable_f16_on_nvidia'];

/** Before Node 24, Dawn's binding cannot upload from shared memory, where onnxruntime-web keeps everything. */
function copySharedUploads() {
  const { writeBuffer } = GPUQueue.prototype;
  GPUQueue.prototype.writeBuffer = function (buffer, offset, data, ...range) {
    const shared = data instanceof Uint8Array && data.buffer instanceof SharedArrayBuffer;
    return Reflect.apply(writeBuffer, this, [buffer, offset, shared ? data.slice() : data, ...range]);
  };
}

function hideVendor() {
  const { gpu } = navigator;
  const request = gpu.requestAdapter.bind(gpu);
  const requestAdapter: GPU['requestAdapter'] = async (options) => {
    const adapter = await request(options);
    if (!adapter) return adapter;
    const { description, isFallbackAdapter, subgroupMinSize, subgroupMaxSize } = adapter.info;
    const info = {
      vendor: '',
      architecture: '',
      device: '',
      description,
      isFallbackAdapter,
      subgroupMinSize,
      subgroupMaxSize,
    };
    return Object.defineProperty(adapter, 'info', { value: info });
  };
  Object.defineProperty(gpu, 'requestAdapter', { value: requestAdapter });
}

const modules = new URL('..', import.meta.resolve('webgpu')).href;
const service = createService(
  { backend: 'webgpu', threads: 1, modules, ...modelAccess(process.argv[2]!) },
  openGpuProbes,
);

answerParent(service, (call) => {
  const name = String(call.args[0]);
  const isLlmPeer = call.method === 'openEngine' && name !== 'webgemm';
  if (!navigator.gpu) Object.assign(navigator, { gpu: create(isLlmPeer ? PEER_FEATURES : []) });
  // TensorFlow.js looks for WebGPU only where there is a window.
  if (name === 'tfjs') Object.assign(globalThis, { window: globalThis });
  if (name === 'wllama')
    Object.assign(globalThis, { Worker: InlineWorker, self: { location: { href: import.meta.url } } });
  if (name.startsWith('onnxruntime') && parseInt(process.versions.node) < 24) copySharedUploads();
  if (call.method === 'open' && (call.args[1] as Setup | undefined)?.unknownVendor) hideVendor();
});
