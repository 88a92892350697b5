// Quantization, and products of integers.
import * as core from 'webgemm';
import type { PerChannel, Tensor } from 'webgemm';
import { type Node, operator } from '../graph/node.js';
import { packIntegers } from '../graph/weights.js';
import { widened } from '../values/arithmetic.js';
import { dtypeOf, type ElementType } from '../values/elements.js';
import { entryOf, expand, reshape, take, unsqueeze } from '../values/layout.js';
import { along, axisOf } from '../values/shapes.js';
import type { Value } from '../values/value.js';
import { Motion, overImage, STILL } from './windows.js';

const { add, div, mul, sub } = core;

/** One value for each block of `size` along an axis, repeated to one for each element. */
export function perElement(blocks: Value, axis: number, size: number, extent: number): Value {
  const repeated = expand(unsqueeze(blocks, axis + 1), along(axis + 1, blocks.rank + 1).with(0, size));
  return take(reshape(repeated, blocks.dims.with(axis, blocks.dims[axis]! * size)), axis, 0, extent);
}

/** Scales and zero points, in a form that broadcasts to the tensor that they are for. */
function parametersOf(node: Node): (x: Value, given: Value | undefined) => PerChannel {
  const [axis, blockSize] = [node.int('axis', 1), node.int('block_size', 0)];
  return (x, given) => {
    if (!given || given.count === 1) return given ? reshape(given, []).operand : 0;
    if (blockSize === 0) return reshape(given, along(axis, x.rank)).tensor;
    return perElement(given, axisOf(axis, x.rank), blockSize, x.dims.at(axis)!).tensor;
  };
}

const RANGES_OF_NIBBLES: Partial<Record<ElementType, [number, number]>> = { int4: [-8, 7], uint4: [0, 15] };

export function quantize(x: Tensor, scale: PerChannel, zeroPoint: PerChannel, type: ElementType): Tensor {
  const dtype = dtypeOf(type);
  if (dtype === 'u8' || dtype === 'i8') {
    const [codes, range] = [core.quantize(x, { scale, zeroPoint, dtype }), RANGES_OF_NIBBLES[type]];
    return range ? core.clamp(codes, ...range) : codes;
  }
  const zero = typeof zeroPoint === 'number' ? zeroPoint : core.cast(zeroPoint, 'f32');
  return core.cast(add(core.round(div(core.cast(x, 'f32'), scale)), zero), dtype);
}

export const QuantizeLinear = operator([2, 3], (node) => {
  const [parameter, stated] = [parametersOf(node), node.type('output_dtype')];
  const type = node.has(2) ? node.typeOf(2) : (stated ?? 'uint8');
  // The first is for 8-bit floats, and the division is always in f32.
  node.ignore('saturate', 'precision');
  node.gives(type);
  return (x, scale, zero?: Value) => quantize(widened(x), parameter(x, scale), parameter(x, zero), type);
});

export const DequantizeLinear = operator([2, 3], (node) => {
  const parameter = parametersOf(node);
  node.gives(node.type('output_dtype') ?? node.typeOf(1));
  return (x, scale, zero?: Value) =>
    core.dequantize(x.tensor, { scale: parameter(x, scale), zeroPoint: parameter(x, zero) });
});

/** The codes, the scale and the zero point that fit the range of `x`, with zero in it, to u8. */
export function quantizeDynamically(x: Tensor): [Tensor, Tensor, Tensor] {
  const least = core.minimum(core.min(x), 0);
  const range = sub(core.relu(core.max(x)), least);
  const scale = core.where(core.equal(range, 0), 1, div(range, 255));
  const zeroPoint = core.quantize(core.neg(least), { scale, dtype: 'u8' });
  return [core.quantize(x, { scale, zeroPoint, dtype: 'u8' }), scale, zeroPoint];
}

const DynamicQuantizeLinear = operator(1, (node) => {
  node.gives('uint8', 'float32', 'uint8');
  return (x) => quantizeDynamically(x.tensor);
});

/** A list of values for a left-hand matrix has one for each row. */
export const byRow = (given: Value | undefined): PerChannel | undefined =>
  given &&
  (given.count === 1 ? reshape(given, []).operand : given.rank === 1 ? unsqueeze(given, 1).tensor : given.tensor);

export const byColumn = (given: Value | undefined): PerChannel | undefined =>
  given && (given.count === 1 ? reshape(given, []).operand : given.tensor);

type IntegerOptions = NonNullable<Parameters<typeof core.matmulInteger>[2]>;

/** An exact product with the inputs at `places`, a matrix and its zero points. Constants are packed once. */
export function integerProductOf(node: Node, places: [number, number], isTransposed = false) {
  const packed = node.packs(places, (resources, b, zero) =>
    packIntegers(resources, b, isTransposed ? 'nk' : 'kn', zero),
  );
  return (a: Tensor, b: Value, bZero: Value | undefined, options: IntegerOptions): Tensor => {
    if (packed.value) return core.matmulInteger(a, packed.value, options);
    return core.matmulInteger(a, isTransposed ? core.transpose(b.tensor) : b.tensor, {
      ...options,
      bZeroPoint: byColumn(bZero),
    });
  };
}

export const toFloats = (scale: PerChannel) => ({ requantize: { mode: 'float', scale }, dtype: 'f32' }) as const;

/** Numbers are combined on the host, rounded as the device would round them. */
function combined(operation: core.Binary, host: (a: number, b: number) => number) {
  return (a: PerChannel, b: PerChannel): PerChannel =>
    typeof a === 'number' && typeof b === 'number' ? Math.fround(host(a, b)) : operation(a, b);
}
export const times = combined(mul, (a, b) => a * b);
const over = combined(div, (a, b) => a / b);

/** From sums in units of `scale` to the codes of the result. */
export function toCodes(scale: PerChannel, resultScale: Value, resultZero: Value) {
  const requantize = { mode: 'float', scale: over(scale, resultScale.item), zeroPoint: resultZero.item } as const;
  return { requantize, dtype: dtypeOf(resultZero.type) as 'u8' | 'i8' };
}

/** A fusion may give it a scale as a fifth input. */
const MatMulInteger = operator([2, 4], (node) => {
  const multiply = integerProductOf(node, [1, 3]);
  node.gives('int32');
  return (a, b, aZero?: Value, bZero?: Value, scale?: Value) =>
    multiply(a.tensor, b, bZero, { aZeroPoint: byRow(aZero), ...(scale && toFloats(byColumn(scale)!)) });
});

const asF32 = (scale: PerChannel): PerChannel => (typeof scale === 'number' ? scale : core.cast(scale, 'f32'));

const QLinearMatMul = operator(8, (node) => {
  const multiply = integerProductOf(node, [3, 5]);
  node.gives(node.typeOf(7));
  node.needsOnHost(6, 7);
  return (a, aScale, aZero, b, bScale, bZero, scale, zero) => {
    const result = toCodes(times(asF32(byRow(aScale)!), asF32(byColumn(bScale)!)), scale, zero);
    return multiply(a.tensor, b, bZero, { aZeroPoint: byRow(aZero), ...result });
  };
});

type ConvolutionOptions = NonNullable<Parameters<typeof core.conv2dInteger>[2]>;

function integerConvolutionOf(node: Node) {
  const [motion, groups] = [new Motion(node), node.int('group', 1)];
  if (motion.kernelShape?.length === 3) node.refuse('three dimensions');
  return (
    x: Value,
    filter: Value,
    xZero: Value | undefined,
    filterZero: Value | undefined,
    more: ConvolutionOptions,
  ) => {
    const slides = motion.slides(x.dims, filter.dims.slice(2));
    const isLine = slides.length === 1;
    const asImage = (each: Value) => (isLine ? unsqueeze(each, 2) : each).tensor;
    const zeroPoints = { xZeroPoint: byColumn(xZero), filterZeroPoint: byColumn(filterZero) };
    const options = { groups, ...zeroPoints, ...overImage(isLine ? STILL : slides[0]!, slides.at(-1)!), ...more };
    const result = core.conv2dInteger(asImage(x), asImage(filter), options);
    return isLine ? entryOf(result, 2, 0) : result;
  };
}

/** A fusion may give it a scale as a fifth input. */
const ConvInteger = operator([2, 4], (node) => {
  const convolve = integerConvolutionOf(node);
  node.gives('int32');
  return (x, filter, xZero?: Value, filterZero?: Value, scale?: Value) =>
    convolve(x, filter, xZero, filterZero, scale ? toFloats(byColumn(scale)!) : {});
});

const QLinearConv = operator([8, 9], (node) => {
  const convolve = integerConvolutionOf(node);
  node.gives(node.typeOf(7));
  node.needsOnHost(6, 7);
  return (x, xScale, xZero, filter, filterScale, filterZero, scale, zero, bias?: Value) => {
    const result = toCodes(times(byColumn(xScale)!, byColumn(filterScale)!), scale, zero);
    return convolve(x, filter, xZero, filterZero, { bias: bias?.tensor, ...result });
  };
});

export const QUANTIZED = {
  QuantizeLinear,
  DequantizeLinear,
  DynamicQuantizeLinear,
  MatMulInteger,
  QLinearMatMul,
  ConvInteger,
  QLinearConv,
};
