// How far one library's outputs lie from another's.
import type { RealModel } from './catalog.ts';

const FRAME = 512;
const BAND_BINS = 8;

/** The amplitude in each band of each frame, under a Hann window. */
function spectrum(sound: Float32Array): Float32Array {
  const cosines = Float32Array.from({ length: FRAME }, (_, i) => Math.cos((2 * Math.PI * i) / FRAME));
  const power = (frame: Float32Array, bin: number) => {
    let [real, imaginary] = [0, 0];
    for (let i = 0; i < FRAME; i++) {
      real += frame[i]! * cosines[(bin * i) % FRAME]!;
      imaginary += frame[i]! * cosines[(bin * i + FRAME / 4) % FRAME]!;
    }
    return real ** 2 + imaginary ** 2;
  };
  const bands: number[] = [];
  for (let start = 0; start + FRAME <= sound.length; start += FRAME / 2) {
    const frame = cosines.map((cosine, i) => sound[start + i]! * (1 - cosine));
    for (let first = 0; first < FRAME / 2; first += BAND_BINS)
      bands.push(
        Math.sqrt(Array.from({ length: BAND_BINS }, (_, i) => power(frame, first + i)).reduce((a, b) => a + b)),
      );
  }
  return Float32Array.from(bands);
}

/** What is compared of one of a model's outputs. */
export const comparable = (model: RealModel, output: Float32Array) => (model.bySpectrum ? spectrum(output) : output);

function relativeError(found: ArrayLike<number>, expected: ArrayLike<number>): number {
  if (found.length !== expected.length) return Infinity;
  let [error, magnitude] = [0, 0];
  for (let i = 0; i < found.length; i++) {
    error = Math.max(error, Math.abs(found[i]! - expected[i]!));
    magnitude = Math.max(magnitude, Math.abs(expected[i]!));
  }
  return error / magnitude;
}

/** The greatest error of any output, as a share of that output's greatest magnitude. It is NaN if any value is. */
export function worstError(found: ArrayLike<number>[], expected: ArrayLike<number>[]): number {
  if (found.length !== expected.length) return Infinity;
  return Math.max(...found.map((output, i) => relativeError(output, expected[i]!)));
}
