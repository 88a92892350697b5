// Arithmetic on row-major shapes, and the shapes of a row's operands.
import type { Workload } from './workloads.ts';

export const sizeOf = (shape: number[]) => shape.reduce((product, extent) => product * extent, 1);

export function coordinatesOf(index: number, shape: number[]): number[] {
  return shape.map((extent, axis) => Math.floor(index / sizeOf(shape.slice(axis + 1))) % extent);
}

export function indexOf(coordinates: number[], shape: number[]): number {
  return coordinates.reduce((index, position, axis) => index * shape[axis]! + position, 0);
}

/** A lane is the values that differ only along one axis. Lanes are numbered as a reduction's outputs are. */
export interface Lanes {
  count: number;
  length: number;
  stride: number;
  startOf(lane: number): number;
  laneOf(index: number): number;
}

/** Without an axis, the whole tensor is one lane. */
export function lanesOf(shape: number[], axis: number | undefined): Lanes {
  if (axis === undefined) return lanesOf([sizeOf(shape)], 0);
  const [length, stride] = [shape[axis]!, sizeOf(shape.slice(axis + 1))];
  return {
    count: sizeOf(shape) / length,
    length,
    stride,
    startOf: (lane) => Math.floor(lane / stride) * length * stride + (lane % stride),
    laneOf: (index) => Math.floor(index / (length * stride)) * stride + (index % stride),
  };
}

/** The shapes of the f32 operands, in the order of the operation's arguments. */
export function operandShapes(w: Extract<Workload, { shape: number[] }>): number[][] {
  if (w.op === 'add') return [w.shape, w.addend];
  if (w.op === 'layerNorm' && w.affine) return [w.shape, w.shape.slice(-1), w.shape.slice(-1)];
  if (w.op !== 'concat') return [w.shape];
  const extentOf = (part: number) => Math.floor((w.shape[w.axis]! + part) / w.parts);
  return Array.from({ length: w.parts }, (_, part) => w.shape.with(w.axis, extentOf(part)));
}
