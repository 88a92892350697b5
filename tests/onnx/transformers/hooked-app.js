// An app that installs the hook. It also says how many tensors a scenario left on its context.
import { createContext } from 'webgemm';
import { installForTransformers } from 'webgemm/onnx';
import { play } from './scenarios.js';

export async function run(settings) {
  const context = await createContext({ backend: 'wasm' });
  try {
    installForTransformers({ context });
    const result = await play(await import('@huggingface/transformers'), { ...settings, device: 'auto' });
    return { result, tensorsLeft: context.memory().tensors };
  } finally {
    context.dispose();
  }
}
