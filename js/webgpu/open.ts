// Opens the WebGPU back end: finds an adapter, and a way of using it that passes the self-check.
import bind from '#glue/gpu';
import { compile, loadFailure, locate } from '../assets.js';
import { reasonOf, within } from '../platform.js';
import type { Runtime } from '../runtime.js';
import { WebGpuRuntime } from './runtime.js';
import { selfCheck } from './self-check.js';

/** How long the browser has to answer, when wasm could be used instead and when it could not. */
const DEADLINES_MS = {
  optional: { request: 2000, selfCheck: 10_000 },
  required: { request: 60_000, selfCheck: 60_000 },
};

interface Options {
  required: boolean;
  powerPreference?: GPUPowerPreference;
  baseline: boolean;
  assets?: URL;
  /** The device that the app's tuning was made on. */
  tunedDevice: unknown;
}

/** An adapter, and how to ask for it. It only decides what is worth fetching: wgpu asks for its own. */
interface Candidate {
  adapter: GPUAdapter;
  powerPreference: GPUPowerPreference | undefined;
  name: string;
  /** As it stands in stored tunings. */
  identity: string;
}

const deadlinesOf = ({ required }: Options) => DEADLINES_MS[required ? 'required' : 'optional'];

async function request(options: Options, powerPreference: GPUPowerPreference | undefined): Promise<Candidate> {
  const asking = navigator.gpu.requestAdapter({ powerPreference });
  const adapter = await within(deadlinesOf(options).request, 'requestAdapter', asking);
  if (!adapter) throw new Error('the browser offers no adapter');
  const { vendor, architecture, description } = adapter.info;
  const name = [vendor, architecture, description].filter(Boolean).join(' ') || 'unknown';
  return { adapter, powerPreference, name, identity: `webgpu ${name}${options.baseline ? ' baseline' : ''}` };
}

/** The adapter that the app prefers, or else the one that its tuning is for, or else the fastest. */
async function findAdapter(options: Options): Promise<Candidate> {
  const { powerPreference, tunedDevice } = options;
  const first = await request(options, powerPreference ?? 'high-performance');
  const isForGpu = typeof tunedDevice === 'string' && tunedDevice.startsWith('webgpu ');
  if (powerPreference || !isForGpu || first.identity === tunedDevice) return first;
  // A tuning may also have been made on whichever adapter the browser gives unasked.
  const others = (['low-power', undefined] as const).map((other) => request(options, other).catch(() => first));
  return (await Promise.all(others)).find(({ identity }) => identity === tunedDevice) ?? first;
}

async function openDevice(options: Options, candidate: Candidate, subgroups: boolean): Promise<WebGpuRuntime> {
  const runtime = new WebGpuRuntime(candidate.name, candidate.identity);
  const url = locate('webgpu.wasm', options.assets);
  const instantiate = async () => {
    const core = bind(runtime.host);
    return { core, memory: (await core.default({ module_or_path: await compile(url) })).memory };
  };
  const { core, memory } = await instantiate().catch((cause: unknown) => Promise.reject(loadFailure(url, cause)));

  const [{ info, limits }, { baseline }] = [candidate.adapter, options];
  const opening = core.open(
    candidate.powerPreference,
    info.vendor,
    info.architecture,
    baseline ? undefined : Math.min(limits.maxBufferSize, limits.maxStorageBufferBindingSize),
    baseline ? undefined : limits.maxComputeWorkgroupStorageSize,
    subgroups ? (info.subgroupMinSize ?? 4) : 0,
    !baseline && Boolean(navigator.gpu.wgslLanguageFeatures?.has('packed_4x8_integer_dot_product')),
    !baseline && candidate.adapter.features.has('timestamp-query'),
  ) as Promise<GPUDevice>;
  const device = await within(deadlinesOf(options).request, 'requestDevice', opening).catch((cause: unknown) => {
    opening.then(
      (late) => late.destroy(),
      () => {},
    );
    throw cause;
  });
  runtime.start(core, memory, device);
  if (baseline) runtime.call('widenF16InSoftware');
  return runtime;
}

export async function openWebGpu(options: Options, notes: string[]): Promise<Runtime> {
  if (!(globalThis.navigator as Partial<Navigator> | undefined)?.gpu) throw new Error('there is no navigator.gpu');
  const candidate = await findAdapter(options);
  const { adapter, name } = candidate;
  if (adapter.info.isFallbackAdapter || /swiftshader|llvmpipe|lavapipe|basic render/i.test(name)) {
    if (!options.required) throw new Error(`the only adapter (${name}) runs in software, which is slower than wasm`);
    notes.push("The adapter runs in software. backend: 'wasm' is faster here.");
  }
  if (!adapter.features.has('subgroups') && !options.baseline) {
    notes.push('The adapter has no subgroups, so reductions use shared memory. Chrome 134 has them on most GPUs.');
  }

  const openChecked = async (subgroups: boolean): Promise<Runtime> => {
    const runtime = await openDevice(options, candidate, subgroups);
    try {
      await selfCheck(runtime, deadlinesOf(options).selfCheck);
      return runtime;
    } catch (cause) {
      runtime.dispose();
      if (!subgroups) throw cause;
      // WGSL allows subgroups that are not full, which the kernels do not expect.
      notes.push(`Subgroups are not used, since with them ${reasonOf(cause)}. Reductions use shared memory instead.`);
      return openChecked(false);
    }
  };
  return openChecked(adapter.features.has('subgroups') && !options.baseline);
}
