// Attention that exporters spell out: two products with a softmax between them.
import { add, attention, reshape, type Tensor, transpose, where } from 'webgemm';
import { MAX_HEAD_SIZE } from '../../operators/heads.js';
import { widened } from '../../values/arithmetic.js';
import { commonShape } from '../../values/shapes.js';
import { haveSameItems, type Value } from '../../values/value.js';
import {
  either,
  fused,
  type Fusion,
  known,
  maybe,
  near,
  op,
  type Pattern,
  stepOf,
  tag,
  type Tagged,
  type View,
  when,
} from './patterns.js';

/** A score is lost beside so low a number, so putting it in the score's place is the same as adding it. */
const HIDING = -1e30;

const SCALED = ['q', 'k', 'scores'];
const scaled = (key: string, inner: Pattern): Pattern =>
  either(op('Mul', inner, known(`${key} factor`)), op('Div', inner, known(`${key} divisor`)), inner);

/** Exporters copy each head of keys or values once for every query head that shares it. */
const heads = (key: string): Pattern =>
  either(
    op('Reshape', op('Expand', op('Unsqueeze', tag(key), near(2)), known(`${key} repeats`)), known(`${key} shape`)),
    tag(key),
  );

const swapsLastTwo = (name: string, { producers }: View) => `${producers.get(name)?.attributes.perm}` === '0,1,3,2';
const keys = either(
  (name, match, view) => (swapsLastTwo(name, view) ? op('Transpose', heads('k'))(name, match, view) : []),
  tag('transposed k'),
);

const product = scaled('scores', op('MatMul', scaled('q', tag('q')), scaled('k', keys)));
const filled = (inner: Pattern) =>
  either(op('Where', tag('hidden'), known('fill'), inner), op('Where', tag('shown'), inner, known('fill')));
const masked = (key: string) => (inner: Pattern) => op('Add', inner, tag(key));
const isFloatCast = when((name, { producers }) => producers.get(name)?.types[0]!.startsWith('float'));
const cast =
  (inner: Pattern): Pattern =>
  (name, match, view) =>
    isFloatCast(name, match, view).flatMap((each) => op('Cast', inner)(name, each, view));

const scores = maybe(cast, maybe(masked('mask'), maybe(masked('bias'), maybe(filled, product))));
const softmax = tag('softmax', op('Softmax', scores));
/** PyTorch gives zeros for a query that sees no key, as the core does. */
const withoutNan = op('Where', op('IsNaN', tag('softmax')), near(0), softmax);
const weights = maybe(cast, either(withoutNan, softmax));

/** [batch, heads, length, size], if the heads were repeated in the usual way, or not at all. */
function headsOf(tagged: Tagged, key: string, queryHeads: number): Tensor | undefined {
  const [x, repeats, shape] = [tagged[key]!, tagged[`${key} repeats`], tagged[`${key} shape`]];
  if (!repeats) return x.tensor;
  if (x.rank !== 4) return undefined;
  const expanded = x.dims.toSpliced(2, 0, queryHeads / x.dims[1]!);
  const merged = x.dims.with(1, queryHeads);
  const isUsual =
    haveSameItems(commonShape(x.dims.toSpliced(2, 0, 1), repeats.list), expanded) &&
    shape!.count === 4 &&
    shape!.list.every((extent, axis) => extent === -1 || extent === merged[axis]);
  return isUsual ? x.tensor : undefined;
}

function scaleOf(tagged: Tagged, rank: number): number {
  const numberOf = (value: Value | undefined) => (!value ? 1 : value.rank <= rank ? (value.scalar ?? NaN) : NaN);
  return SCALED.reduce(
    (scale, key) => (scale * numberOf(tagged[`${key} factor`])) / numberOf(tagged[`${key} divisor`]),
    1,
  );
}

/** All that is added to the scores. */
function maskOf({ mask, bias, hidden, shown, fill }: Tagged): Tensor | undefined {
  const terms = [bias, mask].flatMap((term) => (term ? (bias && mask ? widened(term) : term.tensor) : []));
  if (hidden) terms.push(where(hidden.tensor, fill!.item, 0));
  if (shown) terms.push(where(shown.tensor, 0, fill!.item));
  return terms.length > 0 ? terms.reduce((sum, term) => add(sum, term)) : undefined;
}

function attend(tagged: Tagged, softmaxAxis: number): Tensor | undefined {
  const { q, fill, mask, bias, hidden, shown } = tagged as Tagged & { q: Value };
  const [scale, transposed] = [scaleOf(tagged, q.rank), tagged['transposed k']];
  const isPlain = (q.rank === 3 || q.rank === 4) && (softmaxAxis === -1 || softmaxAxis === q.rank - 1);
  if (!isPlain || !Number.isFinite(scale) || (fill && !(fill.scalar! <= HIDING))) return undefined;
  if ([transposed ?? tagged.k!, tagged.v!].some(({ rank }) => rank !== q.rank)) return undefined;

  const queryHeads = q.dims.at(-3)!;
  const swapped = q.rank === 4 ? [0, 1, 3, 2] : [0, 2, 1];
  const given = [q.tensor, transposed ? transpose(transposed.tensor, swapped) : headsOf(tagged, 'k', queryHeads)];
  const all = [...given, headsOf(tagged, 'v', queryHeads)];
  if (all.includes(undefined)) return undefined;
  const [queries, k, v] = all.map((x) => (q.rank === 4 ? x! : reshape(x!, [1, ...x!.shape]))) as [
    Tensor,
    Tensor,
    Tensor,
  ];

  const scoresShape = [...q.dims.slice(0, -1), k.shape[2]!];
  const terms = [mask, bias, hidden, shown].flatMap((term) => (term ? [term.dims] : []));
  const suitsKernel =
    k.shape[0] === queries.shape[0] &&
    haveSameItems(k.shape.slice(0, 3), v.shape.slice(0, 3)) &&
    (k.shape[1] === queryHeads || k.shape[1] === 1 || tagged['k repeats'] !== undefined) &&
    [k, v].every(({ shape }) => shape[3]! <= MAX_HEAD_SIZE && !shape.includes(0)) &&
    haveSameItems(commonShape(scoresShape, ...terms), scoresShape);
  if (!suitsKernel) return undefined;
  const result = attention(queries, k, v, { scale, mask: maskOf(tagged) });
  return q.rank === 4 ? result : reshape(result, result.shape.slice(1));
}

export const ATTENTION: Fusion = {
  roots: ['MatMul'],
  pattern: op('MatMul', weights, heads('v')),
  replace(match, view) {
    const { attributes, outputs } = stepOf(match, 'softmax', view);
    const readers = match.steps.filter((step) => step.inputs.includes(outputs[0]!));
    // If something else reads the weights, they have to be in memory anyway.
    if (view.uses.get(outputs[0]!)! > readers.length) return undefined;
    return fused('Attention', match, (tagged) => attend(tagged, attributes.axis as number));
  },
};
