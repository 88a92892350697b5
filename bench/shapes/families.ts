// The cases of `--shapes`: families of operations, each on awkward shapes, and how slow each family may be.
import type { Backend } from '../libraries/library.ts';
import { drawnRow, type Drawable } from '../workloads/drawn-row.ts';
import { seededExtents, type DrawExtent } from '../workloads/random.ts';
import type { SingleWorkload } from '../workloads/workloads.ts';

/** 'add' is `add(x, 1)` on as many values. 'loop' is the same work in plain JavaScript. */
export type Yardstick = 'add' | 'loop';

export interface ShapeCase {
  /** The cases of one operation share a line of the table. */
  operation: string;
  workload: SingleWorkload;
  against: Yardstick;
  /** The largest multiple of the yardstick's time that is acceptable. */
  bound: number;
}

/** How many values each case against an add has. */
export const VALUES: Record<Backend, number> = { wasm: 2 ** 22, webgpu: 2 ** 26 };

const BOUNDS = {
  wasm: { reductions: 2.5, normalizations: 10, layouts: 4 },
  webgpu: { reductions: 2.5, normalizations: 6, layouts: 4 },
};

/** The third extent, where the short or the long axis is in the middle. */
const FEW = 4;
const MAX_PARTS = 4;

type Named = [operation: string, drawn: Drawable];

/** A short axis in each place, and a long one that makes up the values. */
function placings(short: number, values: number) {
  const [long, shared] = [Math.floor(values / short), Math.floor(values / short / FEW)];
  return {
    first: [short, long],
    last: [long, short],
    beforeLong: [FEW, short, shared],
    afterLong: [shared, short, FEW],
    channelsLast: [FEW, shared, short],
  };
}

type Placings = ReturnType<typeof placings>;

function alongAxes({ first, last, beforeLong, afterLong, channelsLast }: Placings) {
  const alongBoth = [first, last, afterLong].flatMap((shape) => [0, 1].map((axis) => ({ shape, axis })));
  return [...alongBoth, { shape: beforeLong, axis: 1 }, { shape: channelsLast, axis: 1 }];
}

function layouts({ first, last, afterLong, channelsLast }: Placings): Named[] {
  const [long, short] = last as [number, number];
  const parts = Math.min(short, MAX_PARTS);
  return [
    ['transposed copy', { op: 'transpose', shape: first, permutation: [1, 0] }],
    ['transposed copy', { op: 'transpose', shape: last, permutation: [1, 0] }],
    ['channels first', { op: 'transpose', shape: channelsLast, permutation: [0, 2, 1] }],
    ['concat', { op: 'concat', shape: first, axis: 0, parts }],
    ['concat', { op: 'concat', shape: afterLong, axis: 1, parts }],
    ['concat', { op: 'concat', shape: last, axis: 1, parts }],
    ['broadcast', { op: 'add', shape: last, addend: [short] }],
    ['broadcast', { op: 'add', shape: last, addend: [long, 1] }],
  ];
}

/** The work that a user might otherwise write as a loop. */
function loopWork(extent: DrawExtent, values: number): Named[] {
  const count = (each: number) => Math.floor(values / each);
  const gathers = [2, 3, extent(4, 64)].flatMap((width): Named[] => [
    ['gather', { op: 'gather', shape: [count(width), width], axis: 0, count: count(width) }],
    ['gather', { op: 'gather', shape: [count(2 * width), 2 * width], axis: 1, count: width }],
  ]);
  const scattered: Named = ['gather', { op: 'gather', shape: [values], axis: 0, count: values }];
  const pools = [2, 7, extent(8, 64)].map((side): Named => [
    'global maxPool2d',
    { op: 'globalMaxPool', shape: [1, count(side * side), side, side] },
  ]);
  const tops = [3, 8, extent(9, 64)].map((length): Named => [
    'topK',
    { op: 'topK', shape: [count(length), length], k: extent(2, Math.min(length, 8)) },
  ]);
  const products = [2, 3, 4, extent(5, 12)].map((side): Named => [
    'tiny products',
    { op: 'matmul', batch: count(side ** 3), m: side, k: side, n: side },
  ]);
  return [scattered, ...gathers, ...pools, ...tops, ...products];
}

function family(members: Named[], against: Yardstick, bound: number): ShapeCase[] {
  return members.map(([operation, drawn]) => ({ operation, workload: drawnRow(drawn, operation), against, bound }));
}

export function shapeCases(backend: Backend, values: number, seed: number): ShapeCase[] {
  const extent = seededExtents(seed);
  const lengths = [2, 3, extent(4, 15), extent(16, 127), extent(128, 4095), 4096];
  const placed = lengths.map((length) => placings(length, values));
  const along = (op: 'sum' | 'mean' | 'max' | 'argmax' | 'softmax' | 'logSumExp' | 'layerNorm' | 'rmsNorm') =>
    placed.flatMap(alongAxes).map((where): Named => [op, { op, ...where }]);
  const bounds = BOUNDS[backend];
  return [
    ...family((['sum', 'mean', 'max', 'argmax'] as const).flatMap(along), 'add', bounds.reductions),
    ...family((['softmax', 'logSumExp', 'layerNorm', 'rmsNorm'] as const).flatMap(along), 'add', bounds.normalizations),
    ...family(placed.flatMap(layouts), 'add', bounds.layouts),
    // A quarter of the values, since their operands are made anew for each case.
    ...family(backend === 'wasm' ? loopWork(extent, values / 4) : [], 'loop', 1),
  ];
}
