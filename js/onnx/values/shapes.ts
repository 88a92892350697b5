// The arithmetic of axes and shapes.
import { type Shape, WebGemmError } from 'webgemm';
import { show } from '../../check.js';

export const mismatch = (message: string): WebGemmError => new WebGemmError('shape-mismatch', message);

/** An empty tensor or a view may have any extent, so a count is checked before the host goes through it. */
const MAX_COUNT = 1 << 20;

export function limitedCount(count: number): number {
  if (count <= MAX_COUNT) return count;
  throw new WebGemmError('too-large', `it would go through ${count} parts or steps, over the limit of ${MAX_COUNT}`);
}

/** From 0 up to `end`, or from `start` up to it. */
export const indicesTo = (end: number, start = 0): number[] =>
  Array.from({ length: limitedCount(end - start) }, (_, i) => start + i);

export const ones = (count: number): number[] => indicesTo(count).fill(1);

/** An axis that may count from the end. */
export function axisOf(axis: number, rank: number): number {
  if (axis >= -rank && axis < rank) return axis < 0 ? axis + rank : axis;
  throw mismatch(`axis ${axis} is out of range for rank ${rank}`);
}

export function requireRank(name: string, dims: Shape, ...ranks: number[]): void {
  if (!ranks.includes(dims.length))
    throw mismatch(`${name} has shape ${show(dims)}, but needs ${ranks.join(' or ')} axes`);
}

type Extents<Rank, Found extends number[] = []> = Found['length'] extends Rank
  ? Found
  : Extents<Rank, [...Found, number]>;

/** The extents of a shape that must have this rank. */
export function extentsOf<Rank extends number>(name: string, dims: Shape, rank: Rank): Extents<Rank> {
  requireRank(name, dims, rank);
  return dims as Extents<Rank>;
}

/** The shape that all broadcast to. */
export function commonShape(...shapes: Shape[]): number[] {
  const common = ones(Math.max(...shapes.map((shape) => shape.length)));
  for (const shape of shapes) {
    for (const [i, extent] of shape.entries()) {
      const axis = common.length - shape.length + i;
      if (common[axis] === 1) common[axis] = extent;
      if (extent !== 1 && extent !== common[axis]) throw mismatch(`shapes ${show(shapes)} do not broadcast`);
    }
  }
  return common;
}

export function rowMajor(dims: Shape): number[] {
  const strides = ones(dims.length);
  for (let axis = dims.length - 2; axis >= 0; axis--) strides[axis] = strides[axis + 1]! * dims[axis + 1]!;
  return strides;
}

/** The shape in which one value for each entry of `axis` broadcasts against a tensor of `rank`. */
export const along = (axis: number, rank: number): number[] => [-1, ...ones(rank - 1 - axisOf(axis, rank))];
