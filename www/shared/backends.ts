// Finds out what a back end runs on here, and describes it in a visitor's words.
import { createContext, type Context } from 'webgemm';
import { choose, element } from './dom.ts';
import { messageOf } from './format.ts';

export type Backend = Context['backend'];

export const BACKEND_NAMES: Record<Backend, string> = { webgpu: 'WebGPU', wasm: 'WebAssembly' };
const SIMD_NAMES = { relaxed: 'Relaxed SIMD', simd128: 'SIMD128', none: 'None' };

export type Device = Pick<Context, 'backend' | 'info'>;

/** Rejects, saying why, if the back end is unavailable. */
export function openContext(backend: Backend | 'auto'): Promise<Context> {
  return createContext({ backend }).catch((cause) => {
    const name = backend === 'auto' ? 'webgemm' : BACKEND_NAMES[backend];
    throw new Error(`${name} is not available here (${messageOf(cause)}).`, { cause });
  });
}

export async function probe(backend: Backend | 'auto'): Promise<Device> {
  const context = await openContext(backend);
  const device = { backend: context.backend, info: context.info };
  context.dispose();
  return device;
}

/** Why this browser cannot run WebGPU, or undefined if it can. */
export async function whyNoWebGpu(): Promise<string | undefined> {
  if (!isSecureContext) return 'WebGPU needs a page that is served over HTTPS or from localhost.';
  if (!navigator.gpu) return 'This browser does not have WebGPU.';
  if (await navigator.gpu.requestAdapter().catch(() => null)) return undefined;
  return 'This browser has WebGPU, but offers no graphics processor for it: there is none, or its use is turned off.';
}

/** Where WebGPU cannot run, disables it on a page's switch of back ends, and says why underneath. */
export async function limitBackends(backendSwitch: HTMLElement): Promise<void> {
  const reason = await whyNoWebGpu();
  if (!reason) return;
  const option = backendSwitch.querySelector<HTMLInputElement>('[value=webgpu]')!;
  option.disabled = true;
  option.setAttribute('aria-describedby', 'no-webgpu');
  choose(backendSwitch, 'wasm');
  backendSwitch.append(element('p', { className: 'hint', id: 'no-webgpu' }, reason));
}

/** The adapter, SIMD level and threads: whichever of them the back end has. */
export function factList({ adapter, simd, threads }: Context['info']): HTMLElement {
  const facts = Object.entries({ Adapter: adapter, SIMD: simd && SIMD_NAMES[simd], Threads: threads })
    .filter(([, value]) => value !== undefined)
    .map(([name, value]) => element('div', {}, element('dt', {}, name), element('dd', {}, String(value))));
  return element('dl', { className: 'facts' }, ...facts);
}

export function noteList(notes: readonly string[]): HTMLElement {
  return element('ul', { className: 'notes hint' }, ...notes.map((note) => element('li', {}, note)));
}
