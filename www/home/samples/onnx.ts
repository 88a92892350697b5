// The first page shows the rest of this file.
import * as ort from 'webgemm/onnx'; // was 'onnxruntime-web'

export async function predict(url: string, values: number[]) {
  const session = await ort.InferenceSession.create(url);
  const x = new ort.Tensor('float32', values);
  const { y } = await session.run({ x }); // your model's names
  await session.release();
  return y.data;
}
