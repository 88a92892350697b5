// Reference gathering and scattering by elements.
import { axisOf } from './layout.js';
import { clamp, isFloat, plain, sizeOf, STORE } from './plain.js';

/** For each of `indices`, the flat place in `x` that it names: its own coordinates, with its value on `axis`. */
function placesIn(x, indices, axis) {
  const along = axisOf(axis, x.shape.length);
  const extent = x.shape[along];
  const [steps, strides] = [indices, x].map(({ shape }) => shape.map((_, one) => sizeOf(shape.slice(one + 1))));
  return indices.data.map((index, i) =>
    strides.reduce((place, stride, one) => {
      if (one === along) return place + stride * clamp(index < 0 ? index + extent : index, 0, extent - 1);
      return place + stride * (Math.floor(i / steps[one]) % indices.shape[one]);
    }, 0),
  );
}

export function gatherElements(x, indices, { axis = 0 } = {}) {
  const places = placesIn(x, indices, axis);
  return plain(indices.shape, x.dtype, (i) => x.data[places[i]]);
}

export function scatterElements(x, indices, updates, { axis = 0, reduction = 'none' } = {}) {
  // Each sum is rounded to f32 in its turn, as it is for all but thousands of updates with one index.
  const keep = STORE[isFloat(x.dtype) ? 'f32' : x.dtype];
  const data = Float64Array.from(x.data);
  placesIn(x, indices, axis).forEach((place, i) => {
    data[place] = reduction === 'add' ? keep(data[place] + updates.data[i]) : updates.data[i];
  });
  return plain(x.shape, x.dtype, data);
}
