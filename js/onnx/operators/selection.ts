// The operators whose shapes depend on their data. Each reads one count from the device.
import * as core from 'webgemm';
import type { Context, Shape, Tensor } from 'webgemm';
import { operator } from '../graph/node.js';
import { scoped } from '../run/evaluate.js';
import { entryOf, gather, reshape, shifted, transpose } from '../values/layout.js';
import { axisOf, indicesTo, rowMajor } from '../values/shapes.js';
import { countOf, type Value } from '../values/value.js';

/** `prepare` gives a list of flags, and any other tensors. `use` takes the places of the set flags, and those others. */
async function selecting(
  ctx: Context,
  prepare: () => [flags: Tensor, ...others: Tensor[]],
  use: (places: Tensor, ...others: Tensor[]) => Value[],
): Promise<Value[]> {
  const held = ctx.scope((): [Tensor, Tensor, ...Tensor[]] => {
    const [flags, ...others] = prepare();
    return [core.sum(flags), core.where(flags, core.cumsum(flags), 0), ...others];
  });
  const [sum, slots, ...others] = held;
  try {
    const count = await sum.item();
    return scoped(ctx, () => {
      // Those that are not set all land in a first slot, which is then left out.
      const places = core.scatterElements(ctx.full([count + 1], 0, 'i32'), slots, ctx.arange(0, slots.shape[0]!));
      return use(core.slice(places, { start: 1 }), ...others);
    });
  } finally {
    for (const tensor of held) tensor.dispose();
  }
}

const flattened = (x: Value): Value => reshape(x, [x.count]);

const withNonZero = (x: Value, use: (places: Tensor) => Value): Promise<Value[]> =>
  selecting(
    x.ctx,
    () => [core.notEqual(flattened(x).tensor, 0)],
    (places) => [use(places)],
  );

/** [rank, count]: the coordinates of row-major places. */
function coordinatesOf(ctx: Context, places: Tensor, dims: Shape): Tensor {
  const column = (list: Shape) => ctx.tensor(list, [list.length, 1], 'i32');
  return core.mod(core.div(places, column(rowMajor(dims))), column(dims));
}

const NonZero = operator(1, (node) => {
  node.gives('int64');
  return { waiting: (x) => withNonZero(x, (places) => x.onDevice(coordinatesOf(x.ctx, places, x.dims), 'int64')) };
});

const Compress = operator(2, (node) => {
  const axis = node.int('axis');
  const pick = (x: Value, places: Tensor) =>
    gather(axis === undefined ? flattened(x) : x, x.onDevice(places, 'int64'), axis ?? 0);
  return { waiting: (x, condition) => withNonZero(condition, (places) => pick(x, places)) };
});

/** The order that sorts a list. Equal values keep theirs. */
const argsort = (list: Tensor): Tensor =>
  list.shape[0] === 0 ? core.cast(list, 'i32') : core.topK(list, list.shape[0]!, { largest: false }).indices;

/** The order that sorts the entries of an axis, and for each in that order whether it differs from the one before. */
function sortedEntries(x: Value, axis: number): [isFirst: Tensor, order: Tensor] {
  const [count, width] = [x.dims[axis]!, countOf(x.dims.toSpliced(axis, 1))];
  const rows = reshape(transpose(x, [axis, ...indicesTo(x.rank).toSpliced(axis, 1)]), [count, width]).tensor;
  const places = x.ctx.arange(0, count);
  const byColumn = (order: Tensor, i: number) => core.gather(order, argsort(core.gather(entryOf(rows, 1, i), order)));
  const order = indicesTo(width).reduceRight(byColumn, places);
  const sorted = core.gather(rows, order);
  const differs = core.any(core.notEqual(sorted, shifted(sorted, 0, 1)), { axis: 1 });
  return [core.logicalOr(differs, core.equal(places, 0)), order];
}

const Unique = operator(1, (node) => {
  const [{ ctx }, at, isSorted] = [node, node.int('axis'), node.flag('sorted', true)];
  node.gives(node.typeOf(0), 'int64', 'int64', 'int64');
  function waiting(given: Value): Promise<Value[]> {
    const axis = at === undefined ? 0 : axisOf(at, given.rank);
    const source = () => (at === undefined ? flattened(given) : given);
    function prepare(): [Tensor, Tensor, Tensor] {
      const [isFirst, order] = sortedEntries(source(), axis);
      return [isFirst, order, core.sub(core.cast(core.cumsum(isFirst), 'i32'), 1)];
    }
    // Equal entries make a run in the sorted order. `starts` has where each begins, and `runs` that of each entry.
    return selecting(ctx, prepare, (starts, order, runs) => {
      const ends = core.slice(core.concat([starts, ctx.full([1], order.shape[0]!, 'i32')]), { start: 1 });
      const listed = argsort(isSorted ? starts : core.gather(order, starts));
      const firsts = core.gather(order, core.gather(starts, listed));
      const inverse = core.scatterElements(order, order, core.gather(argsort(listed), runs));
      const lists = [firsts, inverse, core.gather(core.sub(ends, starts), listed)].map((list) =>
        given.onDevice(list, 'int64'),
      );
      return [gather(source(), lists[0]!, axis), ...lists];
    });
  }
  return { waiting };
});

export const SELECTION = { NonZero, Compress, Unique };
