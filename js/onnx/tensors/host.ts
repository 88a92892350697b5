// Reads a value into one of onnxruntime-web's tensors.
import { Tensor } from 'onnxruntime-common';
import { encode, viewAs } from '../values/elements.js';
import type { Value } from '../values/value.js';

async function elementsOf(value: Value): Promise<Tensor.DataType> {
  const { type, numbers } = value;
  if (numbers && type !== 'float16') return viewAs(type, encode(type, numbers));
  const bytes = await value.bytes();
  return type === 'int64' ? BigInt64Array.from(viewAs('int32', bytes), BigInt) : viewAs(type, bytes);
}

/** The constructor turns the bits of float16 into a Float16Array, where the engine has those. */
export async function hostTensorOf(value: Value): Promise<Tensor> {
  return new Tensor(value.type, await elementsOf(value), [...value.dims]);
}
