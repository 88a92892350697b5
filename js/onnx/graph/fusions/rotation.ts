// Rotary embedding as exporters spell it: x * cos + concat(-x2, x1) * sin. Without the copy, it is one pass.
import { add, broadcastTo, mul, neg, reshape, type Tensor, where } from 'webgemm';
import { haveSameItems, type Value } from '../../values/value.js';
import { fused, type Fusion, op, marked, tag, type Tagged } from './patterns.js';

function rotate(tagged: Tagged, axis: number): Tensor | undefined {
  const { x, first, second, cos, sin } = tagged as Record<string, Value> &
    Record<'x' | 'first' | 'second' | 'cos' | 'sin', Value>;
  const [outer, half] = [x.dims.slice(0, -1), x.dims.at(-1)! / 2];
  const isTable = ({ dims, rank }: Value) =>
    dims.at(-1) === 2 * half &&
    rank <= x.rank &&
    dims.every((extent, i) => extent === 1 || extent === x.dims.at(i - rank));
  const areHalves = [first, second].every(({ dims }) => haveSameItems(dims, [...outer, half]));
  if ((axis !== -1 && axis !== x.rank - 1) || x.rank > 6 || !areHalves || !isTable(cos) || !isTable(sin))
    return undefined;

  const inHalves = ({ tensor, dims }: Value) => reshape(tensor, [...dims.slice(0, -1), dims.at(-1)! / half, half]);
  const spread = (part: Value) => broadcastTo(inHalves(part), [...outer, 2, half]);
  const swapped = where(x.ctx.tensor([[1], [0]], undefined, 'u8'), neg(spread(second)), spread(first));
  return reshape(add(mul(swapped, inHalves(sin)), mul(inHalves(x), inHalves(cos))), x.dims);
}

const swappedHalves = marked('joint', op('Concat', op('Neg', tag('second')), tag('first')));

export const ROTATION: Fusion = {
  roots: ['Add'],
  pattern: op('Add', op('Mul', tag('x'), tag('cos')), op('Mul', swappedHalves, tag('sin'))),
  replace(match, view) {
    const { inputs, attributes } = match.marks.joint!;
    const isOfX = view.producers.get(match.names.first!)?.inputs[0] === match.names.x;
    if (inputs.length !== 2 || !isOfX) return undefined;
    return fused('Rotation', match, (tagged) =>
      tagged.x!.count > 0 ? rotate(tagged, attributes.axis as number) : undefined,
    );
  },
};
