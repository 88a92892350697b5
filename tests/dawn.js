// Gives Node Chrome's WebGPU.
export async function installDawn() {
  const { create, globals } = await import('webgpu');
  Object.assign(globalThis, globals);
  globalThis.navigator ??= {};
  // Dawn crashes if this object is collected, which `navigator` prevents.
  Object.defineProperty(navigator, 'gpu', { value: create([]) });
}
