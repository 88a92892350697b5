// The loops that a user would write in place of some operations. Each fills arrays that were made beforehand.
import { outputSize } from '../workloads/cost.ts';
import type { Operand } from '../workloads/operands.ts';
import type { SingleWorkload, WorkloadOf } from '../workloads/workloads.ts';

type Values = Operand['data'];

function gatherValues(x: Values, columns: number, indices: Values, out: Float32Array) {
  let at = 0;
  for (let start = 0; start < x.length; start += columns) {
    for (let i = 0; i < indices.length; i++) out[at++] = x[start + indices[i]!]!;
  }
  return out;
}

function gatherRows(x: Values, columns: number, indices: Values, out: Float32Array) {
  for (let row = 0; row < indices.length; row++) {
    const start = indices[row]! * columns;
    for (let column = 0; column < columns; column++) out[row * columns + column] = x[start + column]!;
  }
  return out;
}

function globalMaxPool(x: Values, out: Float32Array) {
  const pixels = x.length / out.length;
  for (let plane = 0; plane < out.length; plane++) {
    let largest = -Infinity;
    for (let i = plane * pixels; i < (plane + 1) * pixels; i++) if (x[i]! > largest) largest = x[i]!;
    out[plane] = largest;
  }
  return out;
}

/** By insertion into each row's best so far. */
function topK({ shape: [rows, columns], k }: WorkloadOf<'topK'>, x: Values, best: Float32Array, indices: Int32Array) {
  best.fill(-Infinity);
  for (let row = 0; row < rows; row++) {
    const first = row * k;
    for (let column = 0; column < columns; column++) {
      const value = x[row * columns + column]!;
      let at = first + k - 1;
      if (value <= best[at]!) continue;
      for (; at > first && best[at - 1]! < value; at--) {
        best[at] = best[at - 1]!;
        indices[at] = indices[at - 1]!;
      }
      best[at] = value;
      indices[at] = column;
    }
  }
  return indices;
}

function products({ batch = 1, m, k, n }: WorkloadOf<'matmul'>, a: Values, b: Values, out: Float32Array) {
  for (let matrix = 0; matrix < batch; matrix++) {
    for (let row = matrix * m; row < (matrix + 1) * m; row++) {
      for (let column = 0; column < n; column++) {
        let sum = 0;
        for (let p = 0; p < k; p++) sum += a[row * k + p]! * b[(matrix * k + p) * n + column]!;
        out[row * n + column] = sum;
      }
    }
  }
  return out;
}

/** A call gives the outputs, which for top-k are the indices. */
export function plainLoop(w: SingleWorkload, operands: Operand[]): () => ArrayLike<number> {
  const [a, b] = operands.map(({ data }) => data) as [Values, Values];
  const out = new Float32Array(outputSize(w));
  switch (w.op) {
    case 'gather': {
      // The cases have one axis or two.
      const columns = w.shape.at(-1)!;
      const gather = w.axis === w.shape.length - 1 ? gatherValues : gatherRows;
      return () => gather(a, columns, b, out);
    }
    case 'globalMaxPool':
      return () => globalMaxPool(a, out);
    case 'topK': {
      const indices = new Int32Array(out.length);
      return () => topK(w, a, out, indices);
    }
    case 'matmul':
      return () => products(w, a, b, out);
    default:
      throw new Error(`${w.id} has no plain loop`);
  }
}
