// Hands the outputs of a run to the app: read, left on the device, or copied into the tensors that it gave.
import type { Tensor } from 'onnxruntime-common';
import { bytesOf } from '../../arrays.js';
import { invalid, show } from '../../check.js';
import type { Fetches } from '../fetches.js';
import type { Output } from '../load.js';
import { blame } from '../run/evaluate.js';
import { mismatch } from '../values/shapes.js';
import { haveSameItems, type Value } from '../values/value.js';
import { hostTensorOf } from './host.js';
import { hostBytesOf, isOnDevice } from './inputs.js';
import { fillBuffer, residentTensorOf } from './resident.js';

async function fillOnDevice(what: string, target: Tensor, value: Value): Promise<void> {
  const uploaded = value.uploaded();
  try {
    await fillBuffer(target, uploaded);
  } catch (error) {
    throw blame(what, error);
  } finally {
    uploaded.dispose();
  }
}

async function fillOnHost(what: string, target: Tensor, value: Value): Promise<void> {
  const { data } = await hostTensorOf(value);
  hostBytesOf(what, target, value.type).set(bytesOf(what, data));
}

async function fill(what: string, target: Tensor, value: Value): Promise<Tensor> {
  if (target.type !== value.type) throw invalid(`the type of ${what}`, target.type, `'${value.type}'`);
  if (!haveSameItems(target.dims, value.dims)) {
    throw mismatch(`${what} has shape ${show(target.dims)}, but the output has ${show(value.dims)}`);
  }
  await (isOnDevice(what, target) ? fillOnDevice : fillOnHost)(what, target, value);
  return target;
}

/** `values` are those of all the `outputs`, and stay the caller's. */
export async function resultsOf(outputs: readonly Output[], values: readonly Value[], fetches: Fetches) {
  const byName = new Map(outputs.map((output, i) => [output.name, { ...output, value: values[i]! }]));
  const wanted = Array.from(fetches, ([name, target]) => ({ ...byName.get(name)!, target }));
  const tensors = await Promise.all(
    wanted.map(({ name, staysOnDevice, value, target }) => {
      if (target) return fill(`fetches.${name}`, target, value);
      return staysOnDevice ? undefined : hostTensorOf(value);
    }),
  );
  // Those that stay come last, so that a read that fails leaves none behind.
  return Object.fromEntries(
    wanted.map(({ name, value }, i) => [name, tensors[i] ?? residentTensorOf(value.uploaded())]),
  );
}
