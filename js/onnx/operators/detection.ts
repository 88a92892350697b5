// Non-maximum suppression. The device ranks the boxes and compares them, and the host reads which to pass over.
import * as core from 'webgemm';
import type { Tensor } from 'webgemm';
import { show } from '../../check.js';
import { operator } from '../graph/node.js';
import { readScoped, widened } from '../values/arithmetic.js';
import { entryOf } from '../values/layout.js';
import { extentsOf, limitedCount, mismatch } from '../values/shapes.js';
import { Value } from '../values/value.js';

const { add, maximum, minimum, mul, sub } = core;

/** How many candidates are compared with the boxes before them at once. Most searches end within the first. */
const CANDIDATES_AT_ONCE = 1024;

/** The least and the greatest coordinate of each box, along one axis. */
interface Span {
  low: Tensor;
  high: Tensor;
}

function spansOf(boxes: Tensor, isCentred: boolean): [Span, Span] {
  function spanAlong(axis: number): Span {
    const [a, b] = [entryOf(boxes, boxes.shape.length - 1, axis), entryOf(boxes, boxes.shape.length - 1, axis + 2)];
    if (isCentred) return { low: sub(a, mul(b, 0.5)), high: add(a, mul(b, 0.5)) };
    return { low: minimum(a, b), high: maximum(a, b) };
  }
  return [spanAlong(0), spanAlong(1)];
}

const areaOf = ([y, x]: [Span, Span]): Tensor => mul(sub(y.high, y.low), sub(x.high, x.low));
const sharedBy = (a: Span, b: Span): Tensor => core.relu(sub(minimum(a.high, b.high), maximum(a.low, b.low)));

/** [rows, columns]: whether the intersection over the union of two boxes is over the threshold. */
function overlaps(rows: Tensor, columns: Tensor, isCentred: boolean, threshold: number): Tensor {
  const [down, across] = [spansOf(core.reshape(rows, [-1, 1, 4]), isCentred), spansOf(columns, isCentred)];
  const intersection = mul(sharedBy(down[0], across[0]), sharedBy(down[1], across[1]));
  const union = sub(add(areaOf(down), areaOf(across)), intersection);
  return core.greater(core.div(intersection, maximum(union, 2 ** -126)), threshold);
}

interface Search {
  boxes: Value;
  isCentred: boolean;
  threshold: number;
  limit: number;
}

/** Of `ranked`, best first, those that overlap no better one that was itself chosen. */
async function choose({ boxes, isCentred, threshold, limit }: Search, image: number, ranked: number[]) {
  const chosen: number[] = [];
  for (let start = 0; start < ranked.length && chosen.length < limit; start += CANDIDATES_AT_ONCE) {
    const candidates = ranked.slice(start, start + CANDIDATES_AT_ONCE);
    const rivals = [...chosen, ...candidates];
    const hits = await readScoped(boxes.ctx, () => {
      const all = entryOf(widened(boxes), 0, image);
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
    const [{ ctx }, [images, classes, count]] = [boxes, extentsOf('scores', scores.dims, 3)];
    if (`${boxes.dims}` !== `${[images, count, 4]}`) {
      throw mismatch(`boxes has shape ${show(boxes.dims)}, but scores has ${show(scores.dims)}`);
    }
    const rows = limitedCount(images * classes);
    const search = { boxes, isCentred, threshold: threshold?.item ?? 0, limit: limit?.item ?? 0 };
    const counts = await readScoped(ctx, () =>
      core.sum(core.greater(scores.tensor, leastScore?.item ?? -Infinity), { axis: 2 }),
    );
    const most = Array.from(counts).reduce((a, b) => Math.max(a, b), 0);
    const ranks = most > 0 ? Array.from(await readScoped(ctx, () => core.topK(scores.tensor, most).indices)) : [];
    const numbers: number[] = [];
    for (let row = 0; row < rows; row++) {
      const image = Math.floor(row / classes);
      const ranked = ranks.slice(row * most, row * most + counts[row]!);
      for (const box of await choose(search, image, ranked)) numbers.push(image, row % classes, box);
    }
    return [new Value(ctx, 'int64', [numbers.length / 3, 3], { numbers }).uploaded()];
  }
  return { waiting };
});

export const DETECTION = { NonMaxSuppression };
