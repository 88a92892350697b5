// Tensors as the files of cases hold them: { type, dims, base64 }, little-endian.
import assert from 'node:assert/strict';
import { Tensor } from 'webgemm/onnx';

const ARRAYS = {
  bool: Uint8Array,
  float16: globalThis.Float16Array ?? Uint16Array,
  float32: Float32Array,
  int8: Int8Array,
  int16: Int16Array,
  int32: Int32Array,
  int64: BigInt64Array,
  uint8: Uint8Array,
  uint32: Uint32Array,
};

export const bytesOf = (base64) => new Uint8Array(Buffer.from(base64, 'base64'));

const tensorOf = ({ type, dims, base64 }) => new Tensor(type, new ARRAYS[type](bytesOf(base64).buffer), dims);

export const tensorsOf = (stored) =>
  Object.fromEntries(Object.entries(stored).map(([name, tensor]) => [name, tensorOf(tensor)]));

function halfOf(bits) {
  const [exponent, fraction] = [(bits >> 10) & 31, bits & 1023];
  const finite = exponent ? (1024 + fraction) * 2 ** (exponent - 25) : fraction * 2 ** -24;
  const special = fraction ? NaN : Infinity;
  return (bits >> 15 ? -1 : 1) * (exponent === 31 ? special : finite);
}

const numbersOf = ({ data }) => Array.from(data, data instanceof Uint16Array ? halfOf : Number);

/** `toleranceFor` takes an output's expected numbers and its type, and gives the error allowed for each number. */
export function assertOutputs(outputs, stored, toleranceFor) {
  for (const [name, tensor] of Object.entries(tensorsOf(stored))) {
    const output = outputs[name];
    assert.equal(`${name} is ${output.type} [${output.dims}]`, `${name} is ${tensor.type} [${tensor.dims}]`);
    const [actual, expected] = [numbersOf(output), numbersOf(tensor)];
    const tolerance = toleranceFor(expected, tensor.type);
    const agrees = (value, i) =>
      Number.isFinite(value) ? Math.abs(actual[i] - value) <= tolerance(value) : Object.is(actual[i], value);
    const at = expected.findIndex((value, i) => !agrees(value, i));
    assert.equal(at, -1, `${name}[${at}] is ${actual[at]}, but should be ${expected[at]}`);
  }
}
