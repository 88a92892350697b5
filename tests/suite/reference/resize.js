// Reference resizing, and pictures.
import { gather, reshape, transpose } from './layout.js';
import { clamp, isFloat, largest, plain, Plain, range, sumError } from './plain.js';
import { rowsAlong } from './reductions.js';

/** Without a scale of the caller's, a whole place comes out exactly. */
const unscaled = (at, { from, to, scale }) => (scale === to / from ? (at * from) / to : at / scale);
const halfPixel = (at, axis) => unscaled(at + 0.5, axis) - 0.5;
const COORDINATES = {
  'half-pixel': halfPixel,
  'half-pixel-symmetric': (at, axis) => (axis.from - unscaled(axis.to, axis)) / 2 + halfPixel(at, axis),
  'pytorch-half-pixel': (at, axis) => (axis.to > 1 ? halfPixel(at, axis) : 0),
  'align-corners': (at, { from, to }) => (to > 1 ? (at * (from - 1)) / (to - 1) : 0),
  asymmetric: unscaled,
};
const ROUNDINGS = { 'half-down': (at) => -Math.round(-at), 'half-up': Math.round, floor: Math.floor, ceil: Math.ceil };
export const COORDINATE_NAMES = Object.keys(COORDINATES);
export const ROUNDING_NAMES = Object.keys(ROUNDINGS);

const FILTERS = {
  linear: (t) => Math.max(1 - t, 0),
  // Keys's.
  cubic: (t, a) =>
    t <= 1 ? (a + 2) * t ** 3 - (a + 3) * t ** 2 + 1 : t < 2 ? a * (t ** 3 - 5 * t ** 2 + 8 * t - 4) : 0,
};

function interpolate(row, centre, width, { mode = 'linear', cubicA = -0.75, excludeOutside }) {
  let [sum, total] = [0, 0];
  for (let at = Math.floor(centre - 2 * width); at <= centre + 2 * width; at++) {
    const nearest = clamp(at, 0, row.length - 1);
    const weight = excludeOutside && nearest !== at ? 0 : FILTERS[mode](Math.abs(at - centre) / width, cubicA);
    if (weight !== 0) [sum, total] = [sum + weight * row[nearest], total + weight];
  }
  return sum / total;
}

export function resize(x, shape, options = {}) {
  const { mode, coordinates = 'half-pixel', rounding = 'half-down', scales, antialias } = options;
  const dtype = mode === 'nearest' || isFloat(x.dtype) ? x.dtype : 'f32';
  let taps = 16;
  const { data } = shape.reduce((so, to, axis) => {
    const from = x.shape[axis];
    const scale = scales?.[axis] ?? to / from;
    const centres = range(to).map((at) => COORDINATES[coordinates](at, { from, to, scale }));
    if (mode === 'nearest')
      return gather(
        so,
        centres.map((at) => clamp(ROUNDINGS[rounding](at), 0, from - 1)),
        { axis },
      );
    const [along, width] = [rowsAlong(so.shape, axis), antialias && scale < 1 ? 1 / scale : 1];
    taps += 4 * width;
    const rows = along.split(so.data).map((row) => centres.map((centre) => interpolate(row, centre, width, options)));
    return along.join(rows, dtype, [to]);
  }, x);
  const error = 2 * largest(x.data.filter(Number.isFinite)) * sumError(taps);
  return new Plain(shape, dtype, data, mode === 'nearest' ? undefined : data.map(() => error));
}

export function fromImage({ data, width, height }, options = {}) {
  const { size = [height, width], mode = 'linear', antialias = mode !== 'nearest', mean = 0, std = 1 } = options;
  const order = [...(options.channels ?? 'rgb')].map((name) => 'rgba'.indexOf(name));
  const planes = gather(transpose(plain([height, width, 4], 'u8', data), [2, 0, 1]), order);
  const resizing = {
    mode,
    antialias,
    rounding: 'half-up',
    excludeOutside: antialias,
    cubicA: antialias ? -0.5 : -0.75,
  };
  const resized = resize(reshape(planes, [1, ...planes.shape]), [1, order.length, ...size], resizing);
  const own = (value, i) => value[Math.floor(i / size[0] / size[1])] ?? value;
  const values = resized.data.map((value, i) => (value / 255 - own(mean, i)) / own(std, i));
  return new Plain(
    resized.shape,
    options.dtype ?? 'f32',
    values,
    values.map((_, i) => 4e-6 / own(std, i)),
  );
}
