// Pictures: their pixels are uploaded as they are, and the back end resizes and normalises them.
import { INTERPOLATIONS } from '#codes';
import { bytesOf } from './arrays.js';
import * as check from './check.js';
import { WebGemmError } from './error.js';
import { reasonOf } from './platform.js';
import type { Runtime } from './runtime.js';
import { TensorHandle } from './tensor.js';
import type { Tensor } from './types.js';

interface Pixels {
  bytes: Uint8Array;
  height: number;
  width: number;
}

const EXPECTED = 'ImageData, an ImageBitmap, a canvas, an image, a video or a VideoFrame';
const channelOrder = check.oneOf('rgb', 'bgr', 'rgba');
const floatType = check.oneOf('f32', 'f16');

/** Reads back what a canvas can draw, at its own size. */
function draw(source: Record<string, unknown>): ImageData {
  const extent = (side: string) =>
    source[`natural${side}`] ?? source[`video${side}`] ?? source[`display${side}`] ?? source[side.toLowerCase()];
  const [width, height] = [extent('Width'), extent('Height')];
  if (typeof width !== 'number' || typeof height !== 'number') throw check.invalid('source', source, EXPECTED);
  try {
    const canvas = new OffscreenCanvas(width, height).getContext('2d', { willReadFrequently: true })!;
    canvas.drawImage(source as unknown as CanvasImageSource, 0, 0, width, height);
    return canvas.getImageData(0, 0, width, height);
  } catch (cause) {
    const message = `source is ${check.show(source)} of ${width} × ${height}, which cannot be read: ${reasonOf(cause)}`;
    throw new WebGemmError('invalid-argument', message, { cause });
  }
}

function pixelsOf(source: unknown): Pixels {
  if (typeof source !== 'object' || source === null) throw check.invalid('source', source, EXPECTED);
  const image = 'data' in source ? (source as ImageData) : draw(source as Record<string, unknown>);
  const [{ data }, height, width] = [
    image,
    check.integer('source.height', image.height),
    check.integer('source.width', image.width),
  ];
  if (!/^Uint8(Clamped)?Array$/.test(check.tagOf(data))) throw check.invalid('source.data', data, 'bytes of RGBA');
  const bytes = bytesOf('source.data', data);
  if (height > 0 && width > 0 && bytes.length === 4 * height * width) return { bytes, height, width };
  const message = `source is ${width} × ${height} with ${bytes.length} bytes of data, but must have some pixels, of 4 bytes each`;
  throw new WebGemmError('shape-mismatch', message);
}

function perChannel(name: string, value: unknown, count: number): number[] {
  if (typeof value === 'number') return Array<number>(count).fill(check.single(name, value));
  const expected = `a number, or one for each of ${count} channels`;
  if (!Array.isArray(value) || value.length !== count) throw check.invalid(name, value, expected);
  return [...check.list(name, value, check.single, expected)];
}

export function fromImage(runtime: Runtime, source: unknown, options: unknown): Tensor {
  const given = check.options(options, ['size', 'mode', 'antialias', 'mean', 'std', 'channels', 'dtype']);
  const {
    size,
    mode = 'linear',
    antialias = mode !== 'nearest',
    mean = 0,
    std = 1,
    channels = 'rgb',
    dtype = 'f32',
  } = given;
  const [code, smooths] = [check.codeIn(INTERPOLATIONS, 'mode', mode), check.boolean('antialias', antialias)];
  if (smooths && mode === 'nearest') check.absent('antialias', true, "mode is 'nearest'");
  const [order, stored] = [channelOrder('channels', channels), floatType('dtype', dtype)];
  const [means, deviations] = [perChannel('mean', mean, order.length), perChannel('std', std, order.length)];
  if (deviations.some((deviation) => deviation <= 0)) throw check.invalid('std', std, 'above 0');
  const table = Float64Array.from([...order].flatMap((name, i) => ['rgba'.indexOf(name), means[i]!, deviations[i]!]));
  const wanted = size === undefined ? undefined : check.pair('size', size, '[height, width]');
  // It comes last, since a getter among the options could detach the pixels.
  const { bytes, height, width } = pixelsOf(source);
  const extents = wanted ?? ([height, width] as const);

  const id = runtime.call('fromImage', bytes, height, ...extents, code, smooths, table, stored);
  const tensor = new TensorHandle(runtime, id);
  if (runtime.isLabelling) runtime.label('fromImage', [[height, width, 4]], tensor.shape);
  return tensor;
}
