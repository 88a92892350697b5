// Makes a row of a drawn operation, whose id tells its kind and its extents.
import type { Operation, SingleWorkload } from './workloads.ts';

/** The operations whose extents are drawn. */
export type Drawable = Exclude<Operation, { op: 'conv' | 'minilm' }>;

const extents = (shape: number[]) => shape.join('x');

function describe(operation: Drawable): string {
  if ('m' in operation) {
    const size = extents([operation.m, operation.k, operation.n]);
    if (operation.op !== 'matmul') return size;
    const layout = `${operation.transposeA ? ' At' : ''}${operation.transposeB ? ' Bt' : ''}`;
    return `${operation.batch ? `${operation.batch}x(${size})` : size}${layout}`;
  }
  const size = extents(operation.shape);
  switch (operation.op) {
    case 'add':
      return `${size} + ${extents(operation.addend)}`;
    case 'concat':
      return `${operation.parts} into ${size} axis ${operation.axis}`;
    case 'gather':
      return `${operation.count} of ${size} axis ${operation.axis}`;
    case 'topK':
      return `${operation.k} of ${size}`;
    default:
      return 'axis' in operation ? `${size} axis ${operation.axis}` : size;
  }
}

export function drawnRow(operation: Drawable, kind: string = operation.op): SingleWorkload {
  return { ...operation, set: 'random', id: `${kind} ${describe(operation)}` };
}
