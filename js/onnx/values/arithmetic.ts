// Elementwise work on values: on the host for shapes and small constants, and else through the core.
import * as core from 'webgemm';
import type { Tensor } from 'webgemm';
import { castTo, dtypeOf, type ElementType, fitTo } from './elements.js';
import { spread, suitsHost } from './layout.js';
import { commonShape } from './shapes.js';
import type { Value } from './value.js';

export type HostFunction = (...operands: number[]) => number | boolean;

/** `compute` of inputs that broadcast, unless that is work for the device. */
export function onHost(type: ElementType, inputs: readonly Value[], compute: HostFunction): Value | undefined {
  if (!inputs.every(({ numbers }) => numbers)) return undefined;
  const dims = commonShape(...inputs.map((input) => input.dims));
  if (!suitsHost(dims, inputs)) return undefined;
  const [lists, fit] = [inputs.map((input) => spread(input, dims)), fitTo(type)];
  const numbers = lists[0]!.map((_, i) => fit(Number(compute(...lists.map((list) => list[i]!)))));
  return inputs[0]!.onHost(dims, numbers, type);
}

/** `x` as an operand beside `other`, which is a tensor: a number, unless that would lose axes of the result. */
export const beside = (other: Value, x: Value): Tensor | number => (x.rank <= other.rank ? x.operand : x.tensor);

export function applyBinary(operation: core.Binary, a: Value, b: Value): Tensor {
  const second = beside(a, b);
  return operation(typeof second === 'number' ? a.tensor : beside(b, a), second);
}

export function cast(x: Value, type: ElementType): Value {
  if (x.type === type) return x;
  const { numbers } = x;
  if (numbers) return x.onHost(x.dims, numbers.map(castTo(x.type, type)), type);
  return x.onDevice(type === 'bool' ? core.notEqual(x.tensor, 0) : core.cast(x.tensor, dtypeOf(type)), type);
}

/** For steps of several operations, which should not round to f16 between them. */
export const widened = (x: Value): Tensor => core.cast(x.tensor, 'f32');

export const total = (terms: readonly Tensor[]): Tensor => terms.reduce((sum, term) => core.add(sum, term));

/** The sum of the terms that are given. */
export function sumOf(first: Tensor, ...others: (Tensor | undefined | false)[]): Tensor;
export function sumOf(...terms: (Tensor | undefined | false)[]): Tensor | undefined;
export function sumOf(...terms: (Tensor | undefined | false)[]): Tensor | undefined {
  const given = terms.filter((term) => !!term);
  return given.length > 0 ? total(given) : undefined;
}

/** Computes a tensor, reads it and frees it. */
export async function readScoped(ctx: core.Context, compute: () => Tensor): Promise<ArrayLike<number>> {
  const tensor = ctx.scope(compute);
  return tensor.data().finally(() => tensor.dispose());
}
