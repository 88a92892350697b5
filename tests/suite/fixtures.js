// Weights in each file format, with the values that other implementations gave (see fixtures/make-formats.py).
import { fromBase64 } from './inputs.js';
import { transpose } from './reference/layout.js';
import { plain, PlainWeights, range } from './reference/plain.js';

const NUMPY_ARRAYS = { uint8: Uint8Array, int8: Int8Array, int32: Int32Array, float32: Float32Array };

export async function loadFixtures(t, format) {
  const revive = (_, value) =>
    value?.base64 === undefined ? value : new NUMPY_ARRAYS[value.array](fromBase64(value.base64).buffer);
  const { fixtures } = JSON.parse(await t.host.load('fixtures/formats.json'), revive);
  return fixtures.filter(({ source }) => format === undefined || source.format === format);
}

export const weightsOf = ({ source, columns }) =>
  new PlainWeights(source, transpose(plain([source.n, source.k], 'f32', columns)));

/** A GGUF fixture of any size, from blocks drawn out of a small one. */
export function resized(random, { source, block, columns }, k, n) {
  const count = columns.length / block;
  const blockBytes = source.data.length / count;
  const picks = range((k * n) / block).map(() => random.int(0, count - 1));
  const draw = (from, size) =>
    new from.constructor(picks.length * size).map((_, i) => from[picks[Math.floor(i / size)] * size + (i % size)]);
  return { source: { ...source, k, n, data: draw(source.data, blockBytes) }, columns: draw(columns, block) };
}

/** Gives a maker of [k, n] weights for each GGUF type, by name. Its `block` is what k must be a multiple of. */
export async function ggufMakers(t) {
  const makerOf = (fixture) =>
    Object.assign((k, n) => weightsOf(resized(t.random, fixture, k, n)), { block: fixture.block });
  return Object.fromEntries((await loadFixtures(t, 'gguf')).map((fixture) => [fixture.source.type, makerOf(fixture)]));
}
