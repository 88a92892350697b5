import assert from 'node:assert/strict';
import { ctx, floats, numbersOf, open } from '../host.js';
import { tensor } from '../writer.js';

export const range = (count) => Array.from({ length: count }, (_, i) => i);
export const sum = (values) => values.reduce((total, value) => total + value, 0);
export const countOf = (dims) => dims.reduce((count, extent) => count * extent, 1);

/** Values from -1 to 1 with no pattern. Each seed gives others. */
export const noise = (dims, seed) => range(countOf(dims)).map((i) => Math.fround(Math.sin(seed * 37 + i * i * 0.71)));
export const input = (dims, seed) => floats(noise(dims, seed), dims);
export const weights = (dims, seed) => tensor('float32', dims, noise(dims, seed));
export const number = (value) => tensor('float32', [], [value]);
export const longList = (...values) => tensor('int64', [values.length], values);

export const rowsOf = (values, width) =>
  range(values.length / width).map((i) => values.slice(i * width, (i + 1) * width));

export function assertClose(actual, expected, tolerance = 1e-5) {
  const got = actual.data ? numbersOf(actual) : actual;
  assert.equal(got.length, expected.length);
  const worst = Math.max(...expected.map((value, i) => Math.abs(value - got[i]) / Math.max(1, Math.abs(value))));
  assert.ok(worst <= tolerance, `the error is ${worst}`);
}

/** The outputs of a model, and the names of the operations that a replay of it ran. */
export async function profiled(parts, feeds) {
  const session = await open(parts);
  try {
    const outputs = await session.run(feeds);
    const rows = await ctx.profile(() => session.run(feeds));
    return { ...outputs, ran: rows.map(({ name }) => name) };
  } finally {
    await session.release();
  }
}

/** The shared context, and how many functions were compiled on it. */
export function countingContext() {
  const counter = { recordings: 0 };
  const compile = (body) => (counter.recordings++, ctx.compile(body));
  return Object.assign(counter, { context: { ...ctx, compile } });
}
