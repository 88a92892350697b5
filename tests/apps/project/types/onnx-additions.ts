// A strict app's use of what webgemm/onnx adds to onnxruntime-web's API.
import { createContext } from 'webgemm';
import { InferenceSession, installForTransformers, type UnsupportedModelError } from 'webgemm/onnx';

const context = await createContext();
installForTransformers({ context });
await InferenceSession.create(await fetch('/model.onnx'), { context }).catch((error: UnsupportedModelError) =>
  error.missing.join(error.code),
);
await InferenceSession.create(new ArrayBuffer(8), 0, 8, { context });
