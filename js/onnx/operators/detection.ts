// Non-maximum suppression. The device ranks the boxes and compares them, and the host reads which to pass over.
import * as core from 'webgemm';
import type { Tensor } from 'webgemm';
import { show } from '../../check.js';
import { operator } from '../graph/node.js';
import { widened } from '../values/arithmetic.js';
import { mismatch } from '../values/shapes.js';
import { Value } from '../values/value.js';

const { add, maximum, minimum, mul, sub } = core;

/** How many candidates are compared with the boxes before them at once. Most searches end within the first. */
const CANDIDATES_AT_ONCE = 1024;

const entry = (x: Tensor, index: number, axis = 0): Tensor =>
  core.reshape(core.slice(x, { axis, start: index, end: index + 1 }), x.shape.toSpliced(axis, 1));

/** For each of the two axes, the least and the greatest coordinate of each box. */
function edgesOf(boxes: Tensor, isCentred: boolean): [Tensor, Tensor][] {
  return [0, 1].map((axis) => {
    const [a, b] = [entry(boxes, axis, 1), entry(boxes, axis + 2, 1)];
    return isCentred ? [sub(a, mul(b, 0.5)), add(a, mul(b, 0.5))] : [minimum(a, b), maximum(a, b)];
  });
}

/** [rows, columns]: whether the intersection over the union of two boxes is over the threshold. */
function overlaps(rows: Tensor, columns: Tensor, isCentred: boolean, threshold: number): Tensor {
  const down = edgesOf(rows, isCentred).map((edges) => edges.map((edge) => core.reshape(edge, [-1, 1])));
  const across = edgesOf(columns, isCentred);
  const areaOf = (edges: Tensor[][]) => mul(sub(edges[0]![1]!, edges[0]![0]!), sub(edges[1]![1]!, edges[1]![0]!));
  const shared = (axis: number) =>
    core.relu(sub(minimum(down[axis]![1]!, across[axis]![1]), maximum(down[axis]![0]!, across[axis]![0])));
  const intersection = mul(shared(0), shared(1));
  const union = sub(add(areaOf(down), areaOf(across)), intersection);
  return core.greater(core.div(intersection, maximum(union, 2 ** -126)), threshold);
}

interface Search {
  boxes: Value;
  isCentred: boolean;
  threshold: number;
  limit: number;
}

async function readScoped(ctx: core.Context, compute: () => Tensor): Promise<ArrayLike<number>> {
  const tensor = ctx.scope(compute);
  return tensor.data().finally(() => tensor.dispose());
}

/** Of `ranked`, best first, those that overlap no better one that was itself chosen. */
async function choose({ boxes, isCentred, threshold, limit }: Search, image: number, ranked: number[]) {
  const chosen: number[] = [];
  for (let start = 0; start < ranked.length && chosen.length < limit; start += CANDIDATES_AT_ONCE) {
    const candidates = ranked.slice(start, start + CANDIDATES_AT_ONCE);
    const rivals = [...chosen, ...candidates];
    const hits = await readScoped(boxes.ctx, () => {
      const all = entry(widened(boxes), image);
      return overlaps(core.gather(all, candidates), core.gather(all, rivals), isCentred, threshold);
    });
    const [columns, earlier] = [chosen.map((_, column) => column), chosen.length];
    for (const [row, box] of candidates.entries()) {
      if (chosen.length === limit || columns.some((column) => hits[row * rivals.length + column])) continue;
      columns.push(earlier + row);
      chosen.push(box);
    }
  }
  return chosen;
}

const NonMaxSuppression = operator([2, 5], (node) => {
  const isCentred = node.flag('center_point_box');
  node.gives('int64');
  node.needsOnHost(2, 3, 4);
  async function waiting(boxes: Value, scores: Value, limit?: Value, threshold?: Value, leastScore?: Value) {
    const [{ ctx }, [images, classes, count]] = [boxes, scores.dims as [number, number, number]];
    if (scores.rank !== 3 || `${boxes.dims}` !== `${[images, count, 4]}`) {
      throw mismatch(`boxes has shape ${show(boxes.dims)}, but scores has ${show(scores.dims)}`);
    }
    const search = { boxes, isCentred, threshold: threshold?.item ?? 0, limit: limit?.item ?? 0 };
    const counts = await readScoped(ctx, () =>
      core.sum(core.greater(scores.tensor, leastScore?.item ?? -Infinity), { axis: 2 }),
    );
    const most = Array.from(counts).reduce((a, b) => Math.max(a, b), 0);
    const ranks = most > 0 ? Array.from(await readScoped(ctx, () => core.topK(scores.tensor, most).indices)) : [];
    const numbers: number[] = [];
    for (let row = 0; row < images * classes; row++) {
      const image = Math.floor(row / classes);
      const ranked = ranks.slice(row * most, row * most + counts[row]!);
      for (const box of await choose(search, image, ranked)) numbers.push(image, row % classes, box);
    }
    return [new Value(ctx, 'int64', [numbers.length / 3, 3], { numbers }).uploaded()];
  }
  return { waiting };
});

export const DETECTION = { NonMaxSuppression };
