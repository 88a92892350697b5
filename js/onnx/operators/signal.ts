// Fourier transforms, as products with a table of sines and cosines.
import * as core from 'webgemm';
import type { Context, Tensor } from 'webgemm';
import { operator } from '../graph/node.js';
import { widened } from '../values/arithmetic.js';
import { take, transpose } from '../values/layout.js';
import { axisOf, extentsOf, indicesTo } from '../values/shapes.js';
import type { Value } from '../values/value.js';

const { mul, reshape } = core;

/** The table grows as the square of the length. */
const MAX_LENGTH = 4096;

/**
 * Stands for a sine of zero. Exporters spell atan2 with `imaginary > 0`, which gives a negative real bin the phase -π,
 * where PyTorch gives π. ONNX Runtime's rounding errors happen to mend that, and so does this far smaller one.
 */
const TILT = 2 ** -40;

interface Transform {
  length: number;
  /** The entries that it takes, and the parts of each: 1 if they are real, and 2 if complex. */
  inputs: number;
  parts: number;
  outputs: number;
  isInverse: boolean;
}

/** [inputs, parts, outputs, 2]: what each part of each entry adds to the parts of each result. */
function tableOf(ctx: Context, { length, inputs, parts, outputs, isInverse }: Transform): Tensor {
  if (length > MAX_LENGTH) {
    throw new core.WebGemmError('too-large', `the transform has length ${length}, over the limit of ${MAX_LENGTH}`);
  }
  // Whole turns are taken off in integers, where that is exact.
  const products = mul(reshape(ctx.arange(0, inputs), [-1, 1, 1, 1]), reshape(ctx.arange(0, outputs), [-1, 1]));
  const steps = core.mod(products, length);
  const angles = mul(core.cast(steps, 'f32'), ((isInverse ? 2 : -2) * Math.PI) / length);
  const cos = core.cos(angles);
  const sin = core.where(core.mod(mul(steps, 2), length), core.sin(angles), mul(cos, -TILT));
  const rows = [core.concat([cos, sin], { axis: 3 }), core.concat([core.neg(sin), cos], { axis: 3 })];
  return core.concat(rows.slice(0, parts), { axis: 1 });
}

const halfOf = (length: number): number => Math.floor(length / 2) + 1;

/** A real signal from half of its spectrum, each entry of which but the ends stands for two. */
function realInverseTable(ctx: Context, transform: Transform): Tensor {
  const { length, inputs } = transform;
  const counts = indicesTo(inputs).map((k) => (k === 0 || 2 * k === length ? 1 : 2));
  return mul(core.slice(tableOf(ctx, transform), { axis: 3, end: 1 }), ctx.tensor(counts, [inputs, 1, 1, 1]));
}

/** Multiplies the signals along `axis`, whose parts are the last axis, by a table. */
function transformed(x: Value, axis: number, table: Tensor, alpha: number): Tensor {
  const [inputs, parts, ...spectrum] = extentsOf('the table', table.shape, 4);
  const order = indicesTo(x.rank).toSpliced(axis, 1).toSpliced(-1, 0, axis);
  const signals = widened(transpose(x, order));
  const [batch, depth] = [signals.shape.slice(0, -2), inputs * parts];
  const spectra = core.matmul(reshape(signals, [...batch, depth]), reshape(table, [depth, -1]), { alpha });
  const back = indicesTo(x.rank).map((each) => order.indexOf(each));
  return core.transpose(reshape(spectra, [...batch, ...spectrum]), back);
}

const DFT = operator([1, 3], (node) => {
  const [isInverse, isOneSided] = [node.flag('inverse'), node.flag('onesided')];
  const fixedAxis = node.int('axis', node.opset < 20 ? 1 : -2);
  node.needsOnHost(1, 2);
  return (x, givenLength?: Value, givenAxis?: Value) => {
    const axis = axisOf(givenAxis?.item ?? fixedAxis, x.rank);
    const [extent, givesReal] = [x.dims[axis]!, isInverse && isOneSided];
    const length = givenLength?.item ?? (givesReal ? 2 * (extent - 1) : extent);
    const inputs = Math.min(extent, givesReal ? halfOf(length) : length);
    const outputs = isOneSided && !isInverse ? halfOf(length) : length;
    const transform = { length, inputs, parts: x.dims.at(-1)!, outputs, isInverse };
    const table = (givesReal ? realInverseTable : tableOf)(x.ctx, transform);

    return transformed(take(x, axis, 0, inputs), axis, table, isInverse ? 1 / length : 1);
  };
});

const STFT = operator([2, 4], (node) => {
  const isOneSided = node.flag('onesided', true);
  node.needsOnHost(1, 3);
  return (signal, step, window?: Value, givenLength?: Value) => {
    const [batch, samples, parts] = extentsOf('the signal', signal.rank === 2 ? [...signal.dims, 1] : signal.dims, 3);
    const length = givenLength?.item ?? window?.count ?? samples;
    const outputs = isOneSided ? halfOf(length) : length;
    const table = tableOf(signal.ctx, { length, inputs: length, parts, outputs, isInverse: false });
    const windowed = window ? mul(table, reshape(window.tensor, [length, 1, 1, 1])) : table;
    // The frames are the patches of a convolution, whose channels are the parts.
    const filter = core.transpose(reshape(windowed, [length, parts, 2 * outputs]), [2, 1, 0]);
    const channels = core.transpose(reshape(widened(signal), [batch, samples, parts]), [0, 2, 1]);
    const spectra = core.transpose(core.conv1d(channels, filter, { strides: step.item }), [0, 2, 1]);
    return reshape(spectra, [...spectra.shape.slice(0, 2), outputs, 2]);
  };
});

export const SIGNAL = { DFT, STFT };
