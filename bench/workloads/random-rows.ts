// The random set: shapes that nobody tuned for. Every seed gives the same kinds of row, with other extents.
import { drawnRow } from './drawn-row.ts';
import { sizeOf } from './extents.ts';
import { seededExtents, type DrawExtent } from './random.ts';
import { Q4_BLOCK, type Workload } from './workloads.ts';

function floatProducts(extent: DrawExtent): Workload[] {
  const product = (low: number, high: number) =>
    ({ op: 'matmul', m: extent(low, high), k: extent(low, high), n: extent(low, high) }) as const;
  const general = ['m', 'n', 'k'].flatMap((thin, turn) => [
    drawnRow(product(65, 900), 'ragged'),
    drawnRow({ ...product(256, 2048), [thin]: extent(1, 16) }, 'skinny'),
    drawnRow({ ...product(12, 200), batch: extent(2, 64) }, 'batched'),
    drawnRow({ ...product(65, 900), transposeA: turn !== 0, transposeB: turn !== 1 }, 'transposed'),
  ]);
  return [
    ...general,
    drawnRow({ ...product(2, 4), batch: extent(4000, 40_000) }, 'tiny'),
    drawnRow({ ...product(3, 12), batch: extent(500, 5000) }, 'tiny'),
    drawnRow({ op: 'matmul', m: 1, k: extent(200, 600), n: extent(20_000, 52_000), weights: true }, 'vocabulary'),
  ];
}

function quantizedProducts(extent: DrawExtent): Workload[] {
  return (['int8', 'q4'] as const).flatMap((op) => {
    const step = op === 'q4' ? Q4_BLOCK : 1;
    const depth = (low: number, high: number) => step * extent(low / step, high / step);
    return [
      // Large, since one row takes turns over as many copies of its weights as overflow the cache.
      drawnRow({ op, m: 1, k: depth(2048, 4096), n: extent(3000, 8000) }),
      drawnRow({ op, m: extent(2, 12), k: depth(512, 2048), n: extent(500, 2000) }),
      drawnRow({ op, m: extent(100, 400), k: depth(256, 1024), n: extent(250, 1000) }),
    ];
  });
}

/** The extent that, beside `others`, makes a tensor large enough to be worth timing. */
const rest = (extent: DrawExtent, ...others: number[]) => Math.ceil(extent(250_000, 2_000_000) / sizeOf(others));

function reductions(extent: DrawExtent): Workload[] {
  /** The first or the last axis of a matrix, or any axis of three. */
  const around = (place: 'first' | 'middle' | 'last', length: number) => {
    const outer = place === 'middle' || extent(1, 3) > 1 ? [extent(2, 40)] : [];
    const others = [...outer, rest(extent, length, ...outer)];
    const axis = { first: 0, middle: 1, last: others.length }[place];
    return { shape: others.toSpliced(axis, 0, length), axis };
  };
  // Each place gets two short axes and two long ones, and the seed says which operation meets which.
  const shift = extent(1, 1000);
  return (['sum', 'mean', 'max', 'argmax'] as const).flatMap((op, i) =>
    (['last', 'middle', 'first'] as const).map((place, j) => {
      const length = (shift + i + j) % 2 ? extent(2, 48) : extent(100, 5000);
      return drawnRow({ op, ...around(place, length) });
    }),
  );
}

function normalizations(extent: DrawExtent): Workload[] {
  const rowsOf = (low: number, high: number) => {
    const length = extent(low, high);
    return { shape: [rest(extent, length), length], axis: 1 };
  };
  return [
    drawnRow({ op: 'softmax', ...rowsOf(3, 48) }),
    drawnRow({ op: 'softmax', ...rowsOf(65, 1000) }),
    drawnRow({ op: 'logSumExp', ...rowsOf(3, 1000) }),
    drawnRow({ op: 'layerNorm', ...rowsOf(8, 64), affine: true }),
    drawnRow({ op: 'layerNorm', ...rowsOf(65, 1500), affine: true }),
  ];
}

function layouts(extent: DrawExtent): Workload[] {
  const matrix = (low: number, high: number): [number, number] => {
    const columns = extent(low, high);
    return [rest(extent, columns), columns];
  };
  const [channels, width] = [extent(3, 64), extent(28, 224)];
  const image = [1, rest(extent, width, channels), width, channels];
  const parts = extent(2, 4);
  const [byRow, byColumn, table, thin] = [matrix(2, 12), matrix(2, 12), matrix(4, 400), matrix(8, 200)];
  return [
    drawnRow({ op: 'transpose', shape: matrix(30, 3000), permutation: [1, 0] }, 'transposed copy'),
    drawnRow({ op: 'transpose', shape: image, permutation: [0, 3, 1, 2] }, 'channels first'),
    drawnRow({ op: 'concat', shape: matrix(parts, 4 * parts), axis: 1, parts }),
    drawnRow({ op: 'add', shape: byRow, addend: [byRow[1]] }, 'broadcast'),
    drawnRow({ op: 'add', shape: byColumn, addend: [byColumn[0], 1] }, 'broadcast'),
    drawnRow({ op: 'gather', shape: table, axis: 0, count: rest(extent, table[1]) }),
    drawnRow({ op: 'gather', shape: thin, axis: 1, count: extent(2, thin[1]) }),
  ];
}

export function randomRows(seed: number): Workload[] {
  const extent = seededExtents(seed);
  return [floatProducts, quantizedProducts, reductions, normalizations, layouts].flatMap((draw) => draw(extent));
}
