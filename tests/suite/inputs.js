// Sizes at the edges of tiles, and ways to lay the same values out in memory.
import { concat, lastTwoSwapped, reshape, slice, transpose } from './reference/layout.js';
import { filled, isFloat, Plain, range } from './reference/plain.js';

/** 0, 1, and just under, at and over each edge. */
export const around = (edges) => [...new Set([0, 1, ...edges.flatMap((edge) => [edge - 1, edge, edge + 1])])];

export const TILE_EDGES = around([3, 4, 6, 8, 12, 16, 32, 64, 128, 256, 512]);
/** For K, and for reduced axes. */
export const LONG_EDGES = [...new Set([...TILE_EDGES, ...around([1024, 2048, 4096])])];

/** The item for step `index` of an endless walk through `list`. */
export const cycle = (list, index) => list[index % list.length];

/** [m, k, n] with one size at a time at each edge, while the other two take the `small` pairs in turn. */
export function edgeShapes(small) {
  return [
    ...TILE_EDGES.map((m, i) => cycle(small, i).toSpliced(0, 0, m)),
    ...LONG_EDGES.map((k, i) => cycle(small, i).toSpliced(1, 0, k)),
    ...TILE_EDGES.map((n, i) => cycle(small, i).toSpliced(2, 0, n)),
  ];
}

const stored = (x) => new Plain(x.shape, x.dtype, x.data);

function permuted(x, order) {
  return transpose(
    stored(transpose(x, order)),
    order.map((_, axis) => order.indexOf(axis)),
  );
}

/** `x` as a slice of longer rows, whose other values spoil any result that reads them. */
function padded(x, before, after) {
  if (x.shape.length === 0) return reshape(padded(reshape(x, [1]), before, after), []);
  const poison = (count) => filled(x.shape.with(-1, count), isFloat(x.dtype) ? NaN : 113, x.dtype);
  const rows = concat([poison(before), x, poison(after)], { axis: -1 });
  return slice(rows, { axis: -1, start: before, end: before + x.shape.at(-1) });
}

/** [batch, heads, tokens, d] as a view of rows that each hold a token's heads, among other values, as a product gives them. */
export function tokenMajor(x) {
  const [batch, heads, tokens, d] = x.shape;
  const rows = padded(stored(reshape(transpose(x, [0, 2, 1, 3]), [batch, tokens, heads * d])), d, 2 * d);
  return transpose(reshape(rows, [batch, tokens, heads, d]), [0, 2, 1, 3]);
}

const swapped = (x) => transpose(x, lastTwoSwapped(x.shape.length));

/** Each gives a view with the shape and values of `x`. */
export const LAYOUTS = {
  rows: (x) => x,
  columns: (x) => swapped(stored(swapped(x))),
  /** Contiguous, from an odd offset. */
  shifted: (x) => reshape(padded(reshape(x, [x.data.length]), 1, 2), x.shape),
  /** Rows with gaps, from an odd offset. */
  gaps: (x) => padded(x, 1, 2),
  /** Rows with gaps, each starting on a multiple of 4 elements whatever its length. */
  aligned: (x) => padded(x, 4, 4 - ((x.shape.at(-1) ?? 0) % 4)),
  columnGaps: (x) => swapped(padded(swapped(x), 3, 2)),
  reversed: (x) => permuted(x, range(x.shape.length).toReversed()),
  /** No axis is contiguous. */
  spaced: (x) => reshape(padded(reshape(x, [...x.shape, 1]), 1, 1), x.shape),
};
export const LAYOUT_NAMES = Object.keys(LAYOUTS);

/** `x` in the layout for step `index` of a walk through all of them. */
export const laidOut = (x, index) => LAYOUTS[cycle(LAYOUT_NAMES, index)](x);

export const fromBase64 = (text) => Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0));
