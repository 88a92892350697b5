// Reference convolutions and pooling, as naive loops.
import { matmulInteger } from './integer.js';
import { reshape, spread } from './layout.js';
import { addsExactly, grainOf, largest, plain, Plain, sizeOf, sumError, vector } from './plain.js';
import { finish } from './products.js';

const pair = (value) => (typeof value === 'number' ? [value, value] : value);
/** [before, after] for y and for x. */
const marginsOf = (padding = 0) =>
  padding.length === 4 ? [padding.slice(0, 2), padding.slice(2)] : pair(padding).map(pair);

/** For each output along an axis, the position of each tap, which may lie outside the image. */
function tapsAlong(axis, x, window, { padding, strides = 1, dilations = 1, ceil }) {
  const [extent, [before, after]] = [x.shape[2 + axis], marginsOf(padding)[axis]];
  const [stride, gap] = [pair(strides)[axis], pair(dilations)[axis]];
  const moves = (extent + before + after - gap * (window[axis] - 1) - 1) / stride;
  const starts = Array.from(
    { length: (ceil ? Math.ceil(moves) : Math.floor(moves)) + 1 },
    (_, i) => i * stride - before,
  );
  if (ceil && starts.at(-1) >= extent) starts.pop();
  return starts.map((start) => Array.from({ length: window[axis] }, (_, tap) => start + tap * gap));
}

/**
 * Slides a window over images of `x`. For each output, `places` lists the pixels covered, with their taps, and `areas`
 * counts those and the padding that is covered.
 */
function slide(x, window, options) {
  const [[, , height, width], [[, bottom], [, right]]] = [x.shape, marginsOf(options.padding)];
  const [down, across] = [0, 1].map((axis) => tapsAlong(axis, x, window, options));
  const covered = down.flatMap((rows) =>
    across.map((columns) => rows.flatMap((row) => columns.map((column) => [row, column]))),
  );
  const places = covered.map((taps) =>
    taps.flatMap(([row, column], tap) =>
      row >= 0 && row < height && column >= 0 && column < width ? [{ pixel: row * width + column, tap }] : [],
    ),
  );
  const areas = covered.map(
    (taps) => taps.filter(([row, column]) => row < height + bottom && column < width + right).length,
  );
  return { extents: [down.length, across.length], places, areas, imageSize: height * width };
}

/** For each output, `visit` gets the pairs of an element of x and a weight that meet there, and the output's channel. */
function mapOutputs(x, filter, options, visit) {
  const [[batch, channels], [outputs, groupChannels, ...window]] = [x.shape, filter.shape];
  const { extents, places, imageSize } = slide(x, window, options);
  const shape = [batch, outputs, ...extents];
  const results = Array.from({ length: sizeOf(shape) }, (_, i) => {
    const plane = Math.floor(i / places.length);
    const output = plane % outputs;
    const group = Math.floor(output / (outputs / (options.groups ?? 1)));
    const [values, weights] = [[], []];
    for (let channel = 0; channel < groupChannels; channel++) {
      const image = (Math.floor(plane / outputs) * channels + group * groupChannels + channel) * imageSize;
      const first = (output * groupChannels + channel) * window[0] * window[1];
      for (const { pixel, tap } of places[i % places.length]) {
        values.push(x.data[image + pixel]);
        weights.push(filter.data[first + tap]);
      }
    }
    return visit(values, weights, output);
  });
  return { shape, results };
}

/** Takes the sums of a convolution through its epilogue. */
function finishSums(shape, data, x, filter, k, options) {
  const bound = k * largest(x.data) * largest(filter.data);
  const exact = addsExactly(bound, grainOf(x.data) * grainOf(filter.data));
  const slack = exact ? undefined : data.map(() => bound * sumError(k));
  const terms = options.bias ? [spread(reshape(options.bias, [shape[1], 1, 1]), shape)] : [];
  if (options.c) terms.push(spread(options.c, shape));
  return finish({ shape, dtype: x.dtype, data, slack }, terms, options.activation);
}

export function conv2d(x, filter, options = {}) {
  const dot = (values, weights) => values.reduce((sum, value, i) => sum + value * weights[i], 0);
  const { shape, results } = mapOutputs(x, filter, options, dot);
  return finishSums(shape, Float64Array.from(results), x, filter, sizeOf(filter.shape.slice(1)), options);
}

export function conv2dInteger(x, filter, options = {}) {
  const { xZeroPoint = 0, filterZeroPoint = 0, bias = 0, requantize, dtype = 'i32' } = options;
  const { shape, results } = mapOutputs(x, filter, options, (values, weights, channel) => {
    const own = (value) => value?.data?.[channel % value.data.length] ?? value;
    return matmulInteger(vector(values, x.dtype), vector(weights, filter.dtype), {
      aZeroPoint: own(xZeroPoint),
      bZeroPoint: own(filterZeroPoint),
      bias: own(bias),
      requantize: requantize && { ...requantize, scale: own(requantize.scale) },
      dtype,
    });
  });
  return new Plain(shape, dtype, ...['data', 'slack'].map((key) => Float64Array.from(results, (one) => one[key][0])));
}

/** It adds each input's share to the outputs, wherever a convolution of those would have read them. */
export function convTranspose2d(x, filter, options = {}) {
  const { padding, strides = 1, dilations = 1, outputPadding = 0, groups = 1 } = options;
  const [[batch, channels, ...image], [, groupOutputs, ...window]] = [x.shape, filter.shape];
  const extents = image.map((extent, axis) => {
    const [before, after] = marginsOf(padding)[axis];
    const whole = (extent - 1) * pair(strides)[axis] + (window[axis] - 1) * pair(dilations)[axis] + 1;
    return whole + pair(outputPadding)[axis] - before - after;
  });
  const shape = [batch, groups * groupOutputs, ...extents];
  const { places, imageSize, extents: read } = slide({ shape }, window, options);
  const data = new Float64Array(sizeOf(shape));
  x.data.forEach((value, i) => {
    const plane = Math.floor(i / sizeOf(image));
    const [channel, row, column] = [plane % channels, Math.floor(i / image[1]) % image[0], i % image[1]];
    const firstPlane = Math.floor(plane / (channels / groups)) * groupOutputs;
    for (let output = 0; output < groupOutputs; output++) {
      const first = (channel * groupOutputs + output) * window[0] * window[1];
      for (const { pixel, tap } of places[row * read[1] + column])
        data[(firstPlane + output) * imageSize + pixel] += value * filter.data[first + tap];
    }
  });
  return finishSums(shape, data, x, filter, (channels / groups) * sizeOf(window), options);
}

function pool(x, { window, strides = window, ...options }, reduce) {
  const { extents, places, areas, imageSize } = slide(x, pair(window), { strides, ...options });
  const shape = [...x.shape.slice(0, 2), ...extents];
  const data = new Float64Array(sizeOf(shape)).map((_, i) => {
    const [image, place] = [Math.floor(i / places.length) * imageSize, i % places.length];
    return reduce(
      places[place].map(({ pixel }) => x.data[image + pixel]),
      areas[place],
    );
  });
  return new Plain(shape, x.dtype, data);
}

export const maxPool2d = (x, options) => pool(x, options, (values) => Math.max(...values));

export function avgPool2d(x, options) {
  const mean = (values, area) =>
    values.reduce((sum, value) => sum + value, 0) / ((options.countPadding ? area : values.length) || 1);
  const magnitudes = pool(plain(x.shape, x.dtype, x.data.map(Math.abs)), options, mean).data;
  const error = sumError(3 + sizeOf(pair(options.window)));
  return Object.assign(pool(x, options, mean), { slack: magnitudes.map((magnitude) => magnitude * error) });
}

/** An operation on signals, from that on images of one row. */
function alongSignals(operation) {
  const lift = (x) => reshape(x, x.shape.length > 1 ? x.shape.toSpliced(-1, 0, 1) : x.shape);
  return (...args) => {
    const options = { ...args.find((arg) => !(arg instanceof Plain)) };
    for (const [key, still] of Object.entries({ window: 1, strides: 1, dilations: 1, outputPadding: 0 }))
      options[key] &&= [still, options[key]];
    options.padding = [0, 0, ...pair(options.padding ?? 0)];
    options.c &&= lift(options.c);
    const { shape, dtype, data, slack } = operation(...args.filter((arg) => arg instanceof Plain).map(lift), options);
    return new Plain(shape.toSpliced(2, 1), dtype, data, slack);
  };
}

export const conv1d = alongSignals(conv2d);
export const convTranspose1d = alongSignals(convTranspose2d);
export const maxPool1d = alongSignals(maxPool2d);
export const avgPool1d = alongSignals(avgPool2d);

/** Packing changes no value. */
export const packFilter = (filter) => filter;
