// An app that was written for onnxruntime-web.
import * as ort from 'webgemm/onnx';

export async function infer(url, executionProviders) {
  const session = await ort.InferenceSession.create(url, { executionProviders });
  const { y } = await session.run({ x: new ort.Tensor('float32', [1, 2]) });
  await session.release();
  return [...y.data];
}
